package luahost

import (
	"github.com/tidwall/gjson"
	glua "github.com/yuin/gopher-lua"
)

// maxPlans bounds the decoded plans that are kept, since a cost taken from requests makes ever new ones.
const maxPlans = 1024

// decode is cjson.decode. Run hands the script its arguments already decoded.
func (h *Host) decode(state *glua.LState) int {
	state.Push(state.CheckTable(1))
	return 1
}

// plan returns a plan as a table, which the script only reads.
func (h *Host) plan(text string) glua.LValue {
	table, found := h.plans[text]
	if !found {
		if len(h.plans) == maxPlans {
			clear(h.plans)
		}
		table = h.fromJSON(text)
		h.plans[text] = table
	}
	return table
}

// fromJSON reads a flat array.
func (h *Host) fromJSON(text string) *glua.LTable {
	fields := gjson.Parse(text).Array()
	table := h.state.CreateTable(len(fields), 0)
	for _, field := range fields {
		switch field.Type {
		case gjson.Number:
			table.Append(glua.LNumber(field.Num))
		case gjson.String:
			table.Append(glua.LString(field.Str))
		default:
			table.Append(glua.LBool(field.Bool()))
		}
	}
	return table
}

package luahost

import (
	"github.com/tidwall/gjson"
	glua "github.com/yuin/gopher-lua"
)

// maxPlans bounds the decoded plans that are kept, since a cost taken from requests makes ever new ones.
const maxPlans = 1024

// plan returns a plan as a table, which the script only reads. The plan's array is still open.
func (h *Host) plan(text []byte) glua.LValue {
	table, found := h.decoded[string(text)]
	if !found {
		if len(h.decoded) == maxPlans {
			clear(h.decoded)
		}
		table = h.fromJSON(string(text) + "]")
		h.decoded[string(text)] = table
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

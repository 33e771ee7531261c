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
		table = h.fromJSON(gjson.Parse(text))
		h.plans[text] = table
	}
	return table
}

func (h *Host) fromJSON(value gjson.Result) glua.LValue {
	switch value.Type {
	case gjson.Number:
		return glua.LNumber(value.Num)
	case gjson.String:
		return glua.LString(value.Str)
	case gjson.JSON:
		table := h.state.CreateTable(1, 1)
		value.ForEach(func(key, item gjson.Result) bool {
			if key.Type == gjson.String {
				table.RawSetString(key.Str, h.fromJSON(item))
			} else {
				table.Append(h.fromJSON(item))
			}
			return true
		})
		return table
	default:
		return glua.LBool(value.Bool())
	}
}

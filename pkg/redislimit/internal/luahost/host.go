// Package luahost runs the limiter's script in this process, giving it the few parts of Redis that it uses.
package luahost

import (
	"fmt"
	"strconv"
	"strings"

	glua "github.com/yuin/gopher-lua"

	"extauthz/lua"
)

// batchHeading starts the script's last part. The host makes that part a function, so that all
// before it is built once and not for every batch.
const batchHeading = "-- The batch --"

// A Host runs one batch at a time. The script sees each key as its index in the batch.
type Host struct {
	get func(key int) (value string, found bool)
	set func(key int, value string, ttl int64)

	state *glua.LState
	main  glua.LValue
	plans map[string]glua.LValue
	time  *glua.LTable // TIME's reply

	keys, jobs, arguments, values arrays
}

// arrays keeps a table of each small length, for a caller that overwrites it whole. Making them
// anew was over a third of a lone job's garbage.
type arrays [16]*glua.LTable

func (a *arrays) of(state *glua.LState, length int) *glua.LTable {
	if length >= len(a) {
		return state.CreateTable(length, 0)
	}
	if a[length] == nil {
		a[length] = state.CreateTable(length, 0)
	}
	return a[length]
}

// New returns a Host whose script reads and writes keys through get and set. A TTL is in milliseconds.
func New(get func(key int) (string, bool), set func(key int, value string, ttl int64)) *Host {
	h := &Host{get: get, set: set, plans: map[string]glua.LValue{}}
	h.state = glua.NewState(glua.Options{RegistrySize: 8192})
	h.time = h.state.NewTable()
	for name, functions := range map[string]map[string]glua.LGFunction{
		"redis":  {"call": h.call},
		"cjson":  {"decode": h.decode},
		"struct": {"pack": pack, "unpack": unpack},
	} {
		h.state.SetGlobal(name, h.state.SetFuncs(h.state.NewTable(), functions))
	}
	h.state.SetField(h.state.GetGlobal("string"), "format", h.state.NewFunction(formatInteger))
	if err := h.state.DoString(strings.Replace(lua.Script, batchHeading, "return function(KEYS, ARGV) --", 1) + "\nend"); err != nil {
		panic(fmt.Sprintf("the embedded script does not load: %v", err))
	}
	h.main = h.state.Get(-1)
	h.state.Pop(1)
	return h
}

// Run runs jobs over that many keys at a time in Unix milliseconds, and returns the script's reply.
func (h *Host) Run(now int64, keys int, jobs []int64, plans []string) ([]int64, error) {
	h.time.RawSetInt(1, glua.LNumber(now/1000))
	h.time.RawSetInt(2, glua.LNumber(now%1000*1000))
	keyTable := h.keys.of(h.state, keys)
	for k := range keys {
		keyTable.RawSetInt(k+1, number(int64(k)))
	}
	jobTable := h.jobs.of(h.state, len(jobs))
	for i, n := range jobs {
		jobTable.RawSetInt(i+1, number(n))
	}
	arguments := h.arguments.of(h.state, 2+len(plans))
	arguments.RawSetInt(1, glua.LString("now"))
	arguments.RawSetInt(2, jobTable)
	for i, plan := range plans {
		arguments.RawSetInt(3+i, h.plan(plan))
	}
	if err := h.state.CallByParam(glua.P{Fn: h.main, NRet: 1, Protect: true}, keyTable, arguments); err != nil {
		return nil, fmt.Errorf("running the script in-process: %w", err)
	}
	table := h.state.CheckTable(-1)
	h.state.Pop(1)
	reply := make([]int64, table.Len())
	for i := range reply {
		reply[i] = int64(table.RawGetInt(i + 1).(glua.LNumber))
	}
	return reply, nil
}

// call is redis.call.
func (h *Host) call(state *glua.LState) int {
	switch command := state.CheckString(1); command {
	case "TIME":
		state.Push(h.time)
	case "MGET":
		count := state.GetTop() - 1
		reply := h.values.of(state, count)
		for i := 1; i <= count; i++ {
			if value, found := h.get(state.CheckInt(i + 1)); found {
				reply.RawSetInt(i, glua.LString(value))
			} else {
				reply.RawSetInt(i, glua.LFalse)
			}
		}
		state.Push(reply)
	case "PSETEX":
		ttl, err := strconv.ParseInt(state.CheckString(3), 10, 64)
		if err != nil || ttl <= 0 {
			state.ArgError(3, "invalid expire time")
		}
		h.set(state.CheckInt(2), state.CheckString(4), ttl)
		return 0
	default:
		state.ArgError(1, "unknown command "+command)
	}
	return 1
}

// formatInteger is string.format for the script's formats, which are '%d' after any plain text.
// The general one goes through fmt twice.
func formatInteger(state *glua.LState) int {
	before, known := strings.CutSuffix(state.CheckString(1), "%d")
	if !known {
		state.ArgError(1, "unknown format")
	}
	state.Push(glua.LString(before + strconv.FormatInt(state.CheckInt64(2), 10)))
	return 1
}

// Package luahost runs the limiter's script in this process, giving it the few parts of Redis's Lua that it uses.
package luahost

import (
	"fmt"
	"strconv"
	"strings"
	"sync"

	glua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"

	"extauthz/lua"
)

var compiled = sync.OnceValue(func() *glua.FunctionProto {
	const name = "limit.lua"
	chunk, err := parse.Parse(strings.NewReader(lua.Script), name)
	var proto *glua.FunctionProto
	if err == nil {
		proto, err = glua.Compile(chunk, name)
	}
	if err != nil {
		panic(fmt.Sprintf("the embedded script does not load: %v", err))
	}
	return proto
})

// A Cell is one key, as a job finds and leaves it.
type Cell struct {
	// Value is empty if the key is absent.
	Value string
	// TTL is in milliseconds. It is zero unless the job has changed the key.
	TTL int64
}

// A Host runs one job at a time.
type Host struct {
	state   *glua.LState
	decide  glua.LValue
	decoded map[string]glua.LValue

	// These are decide's arguments, which serve for every job.
	jobs, plans, values, ttls, undo, reply *glua.LTable
}

// New returns a Host.
func New() *Host {
	state := glua.NewState(glua.Options{RegistrySize: 1024, CallStackSize: 32})
	state.SetGlobal("struct", state.SetFuncs(state.NewTable(), map[string]glua.LGFunction{"pack": pack, "unpack": unpack}))
	state.SetField(state.GetGlobal("string"), "format", state.NewFunction(formatInteger))
	state.Push(state.NewFunctionFromProto(compiled()))
	state.Call(0, 1)
	defer state.Pop(1)
	return &Host{
		state: state, decide: state.Get(-1), decoded: map[string]glua.LValue{},
		jobs: state.NewTable(), plans: state.NewTable(), values: state.NewTable(),
		ttls: state.NewTable(), undo: state.NewTable(), reply: state.NewTable(),
	}
}

// Run runs a job at a time in Unix milliseconds, and appends its reply. The job's operands are the
// cells' keys and then the numbers.
func (h *Host) Run(now int64, plan []byte, cells []Cell, numbers, reply []int64) ([]int64, error) {
	h.plans.RawSetInt(1, h.plan(plan))
	h.jobs.RawSetInt(1, number(1))
	for i, n := range numbers {
		h.jobs.RawSetInt(2+len(cells)+i, number(n))
	}
	for h.jobs.Len() > 1+len(cells)+len(numbers) {
		h.jobs.Remove(-1)
	}
	for i, c := range cells {
		h.jobs.RawSetInt(i+2, number(int64(i+1)))
		value := glua.LValue(glua.LFalse)
		if c.Value != "" {
			value = glua.LString(c.Value)
		}
		h.values.RawSetInt(i+1, value)
		h.ttls.RawSetInt(i+1, glua.LFalse)
	}

	call := glua.P{Fn: h.decide, NRet: 1, Protect: true}
	if err := h.state.CallByParam(call, glua.LNumber(now), h.jobs, h.plans, h.values, h.ttls, h.undo, h.reply); err != nil {
		return nil, fmt.Errorf("running the script in-process: %w", err)
	}
	for i := range h.state.ToInt(-1) {
		reply = append(reply, int64(h.reply.RawGetInt(i+1).(glua.LNumber)))
	}
	h.state.Pop(1)
	for i := range cells {
		if ttl, changed := h.ttls.RawGetInt(i + 1).(glua.LNumber); changed {
			cells[i] = Cell{string(h.values.RawGetInt(i + 1).(glua.LString)), int64(ttl)}
		}
	}
	return reply, nil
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

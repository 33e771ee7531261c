package luahost

import (
	"iter"

	glua "github.com/yuin/gopher-lua"
)

// widths yields the size of each number in a struct format. The script's formats are '>' for
// big-endian, then any of B (one byte) and I1 to I8.
func widths(format string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 1; i < len(format); i++ {
			width := 1
			if format[i] == 'I' {
				i++
				width = int(format[i] - '0')
			}
			if !yield(width) {
				return
			}
		}
	}
}

// pack is struct.pack.
func pack(state *glua.LState) int {
	packed, argument := make([]byte, 0, 32), 2
	for width := range widths(state.CheckString(1)) {
		n := state.CheckInt64(argument)
		argument++
		for shift := 8 * (width - 1); shift >= 0; shift -= 8 {
			packed = append(packed, byte(n>>shift))
		}
	}
	state.Push(glua.LString(packed))
	return 1
}

// unpack is struct.unpack, less the next position, which the script does not use.
func unpack(state *glua.LState) int {
	packed, at, count := state.CheckString(2), state.OptInt(3, 1)-1, 0
	for width := range widths(state.CheckString(1)) {
		if at+width > len(packed) {
			state.ArgError(2, "data string too short")
		}
		var n int64
		for end := at + width; at < end; at++ {
			n = n<<8 | int64(packed[at])
		}
		state.Push(glua.LNumber(n))
		count++
	}
	return count
}

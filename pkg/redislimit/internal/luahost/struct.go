package luahost

import (
	"strings"

	glua "github.com/yuin/gopher-lua"
)

// smallNumbers holds the values that most counts and places have, since boxing a number allocates.
var smallNumbers = func() (numbers [1024]glua.LValue) {
	for n := range numbers {
		numbers[n] = glua.LNumber(n)
	}
	return numbers
}()

func number(n int64) glua.LValue {
	if 0 <= n && n < int64(len(smallNumbers)) {
		return smallNumbers[n]
	}
	return glua.LNumber(n)
}

// nextWidth takes the size of one field off a struct format. The script's formats are '>' for
// big-endian, then any of B (one byte), I1 to I8, and for packing c0 (a whole string), whose width is 0.
func nextWidth(format string) (width int, rest string) {
	if format = strings.TrimPrefix(format, ">"); format[0] != 'B' {
		return int(format[1] - '0'), format[2:]
	}
	return 1, format[1:]
}

// pack is struct.pack.
func pack(state *glua.LState) int {
	packed := make([]byte, 0, 128)
	for format, argument := state.CheckString(1), 2; format != ""; argument++ {
		var width int
		if width, format = nextWidth(format); width == 0 {
			packed = append(packed, state.CheckString(argument)...)
			continue
		}
		for n := state.CheckInt64(argument); width > 0; width-- {
			packed = append(packed, byte(n>>(8*(width-1))))
		}
	}
	state.Push(glua.LString(packed))
	return 1
}

// unpack is struct.unpack, less the next position, which the script does not use.
func unpack(state *glua.LState) (count int) {
	packed, at := state.CheckString(2), state.OptInt(3, 1)-1
	for format := state.CheckString(1); format != ""; count++ {
		var width int
		if width, format = nextWidth(format); at+width > len(packed) {
			state.ArgError(2, "data string too short")
		}
		var n int64
		for end := at + width; at < end; at++ {
			n = n<<8 | int64(packed[at])
		}
		state.Push(number(n))
	}
	return count
}

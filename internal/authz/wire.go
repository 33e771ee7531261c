package authz

import (
	"iter"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"
)

// fields yields a protobuf message's fields by number: the content of a length-delimited one, and
// the encoded value of any other. It ends quietly at damage, so that odd input still gets a decision.
func fields(msg string) iter.Seq2[protowire.Number, string] {
	return func(yield func(protowire.Number, string) bool) {
		for msg != "" {
			var number protowire.Number
			var value string
			if number, value, msg = nextField(msg); number == 0 || !yield(number, value) {
				return
			}
		}
	}
}

// nextField returns the number 0 for damage.
func nextField(msg string) (number protowire.Number, value, rest string) {
	// Nearly every field has a small number and a length of one or two bytes.
	if len(msg) >= 3 && msg[0]&0x87 == byte(protowire.BytesType) {
		start, size := 2, int(msg[1])
		if size >= 0x80 {
			start, size = 3, size&0x7f|int(msg[2])<<7
		}
		if end := start + size; size < 1<<14 && end <= len(msg) {
			return protowire.Number(msg[0] >> 3), msg[start:end], msg[end:]
		}
	}
	b := bytesOf(msg)
	number, kind, start := protowire.ConsumeTag(b)
	if start < 0 {
		return 0, "", ""
	}
	size := protowire.ConsumeFieldValue(number, kind, b[start:])
	if size < 0 {
		return 0, "", ""
	}
	end := start + size
	if kind == protowire.BytesType {
		_, prefix := protowire.ConsumeVarint(b[start:])
		start += prefix
	}
	return number, msg[start:end], msg[end:]
}

// field follows field numbers down through nested messages. It gives "" if one is absent.
func field(msg string, path ...protowire.Number) string {
	for _, want := range path {
		inner := ""
		for number, value := range fields(msg) {
			if number == want {
				inner = value
			}
		}
		msg = inner
	}
	return msg
}

// mapEntry reads an entry of a map with string keys.
func mapEntry(entry string) (key, value string) {
	// Every header comes through here, and nearly all are a short name and then a short value.
	if len(entry) >= 4 && entry[0] == 1<<3|2 && entry[1] < 0x80 {
		if end := 2 + int(entry[1]); end+2 <= len(entry) && entry[end] == 2<<3|2 && entry[end+1] < 0x80 && end+2+int(entry[end+1]) == len(entry) {
			return entry[2:end], entry[end+2:]
		}
	}
	for number, text := range fields(entry) {
		switch number {
		case 1:
			key = text
		case 2:
			value = text
		}
	}
	return key, value
}

// mapValue looks up a key in the map that is msg's field of that number.
func mapValue(msg string, want protowire.Number, key string) (found string) {
	for number, entry := range fields(msg) {
		if number == want {
			if k, v := mapEntry(entry); k == key {
				found = v
			}
		}
	}
	return found
}

func varint(value string) uint64 {
	n, _ := protowire.ConsumeVarint(bytesOf(value))
	return n
}

// bytesOf views a string as bytes, which must not be changed.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// fieldSize is the size of a length-delimited field, numbered below 16, that holds size bytes.
func fieldSize(size int) int { return 1 + protowire.SizeBytes(size) }

// openField appends the start of a length-delimited field, numbered below 16.
func openField(b []byte, number byte, size int) []byte {
	return protowire.AppendVarint(append(b, number<<3|byte(protowire.BytesType)), uint64(size))
}

func appendText(b []byte, number byte, text string) []byte {
	return append(openField(b, number, len(text)), text...)
}

func appendNumber(b []byte, number byte, n uint64) []byte {
	return protowire.AppendVarint(append(b, number<<3|byte(protowire.VarintType)), n)
}

func numberSize(n uint64) int { return 1 + protowire.SizeVarint(n) }

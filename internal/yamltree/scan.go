package yamltree

import (
	"bytes"
	"fmt"
	"regexp"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// toText returns UTF-8 with plain newlines.
func toText(data []byte) ([]byte, []problem) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, []problem{{1, 1, "the file is not text; save it as UTF-8"}}
	}
	if bytes.Contains(data, []byte("\r")) {
		data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	for i := 0; i < len(data); {
		r, size := utf8.DecodeRune(data[i:])
		switch {
		case r == 0 || r == utf8.RuneError && size == 1:
			return nil, []problem{problemAtOffset(data, i, fmt.Sprintf("byte 0x%02X is not UTF-8 text; save the file as UTF-8", data[i]))}
		case isControl(r):
			return nil, []problem{problemAtOffset(data, i, fmt.Sprintf("control character %U; delete it", r))}
		}
		i += size
	}
	if bytes.Contains(data, []byte("\t")) {
		data = idleTabs.ReplaceAll(data, []byte(" $1"))
	}
	return data, nil
}

// idleTabs finds tabs that start a blank line or a comment. They mean nothing, but yaml.v3 refuses them.
var idleTabs = regexp.MustCompile(`(?m)^\t[ \t]*(#|$)`)

func isControl(r rune) bool {
	if r == '\n' || r == '\t' {
		return false
	}
	return r < ' ' || 0x7f <= r && r <= 0x9f
}

// isBreak reports whether yaml.v3 ends a line at r, in text that has passed [toText].
func isBreak(r rune) bool { return r == '\n' || r == '\u2028' || r == '\u2029' }

// countEntries returns no fewer than the text's fields, list items and comments, without parsing it.
// Comments count because yaml.v3 keeps as much for each as for a field.
func countEntries(data []byte) (entries int) {
	var previous rune
	commented := false
	for _, r := range string(data) {
		switch {
		case r == ',' || r == '[' || r == '{':
			entries++
		case r == '#' && !commented:
			entries++
			commented = true
		case r == ' ' || r == '\t' || isBreak(r):
			if previous == ':' || previous == '-' || previous == '?' {
				entries++
			}
		}
		previous, commented = r, commented && !isBreak(r)
	}
	return entries
}

// findTagDirective returns the offset of the first %TAG line, or -1. yaml.v3 copies such
// a line's prefix into every value that uses it, so a small file could take any amount of memory.
func findTagDirective(data []byte) int {
	const directive = "%TAG"
	for at := 0; ; at += len(directive) {
		next := bytes.Index(data[at:], []byte(directive))
		if next < 0 {
			return -1
		}
		at += next
		if before, _ := utf8.DecodeLastRune(data[:at]); at == 0 || isBreak(before) || before == '\uFEFF' {
			return at
		}
	}
}

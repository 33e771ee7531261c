// Package yamltree reads a YAML file into a tree of scalars, lists and maps, with aliases
// and merge keys resolved. It bounds the work that a file can cause, and locates every problem.
package yamltree

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/yaml.v3"
)

// The bounds. All but MaxDepth hold for a [Reader]'s files together.
const (
	// MaxDepth bounds nesting, aliases included.
	MaxDepth = 64
	// MaxEntries bounds the fields and list items written out. Each takes hundreds of bytes while it is read.
	MaxEntries = 1_500_000
	// MaxExpansion bounds the bytes that aliases add, where each value weighs its text and 16 more.
	MaxExpansion = 32 << 20
)

// A Problem is a mistake at a place. Line and Column count from 1.
type Problem struct {
	Line, Column int
	Message      string
}

func problemAt(n *yaml.Node, format string, args ...any) Problem {
	return Problem{n.Line, n.Column, fmt.Sprintf(format, args...)}
}

func problemAtOffset(data []byte, offset int, message string) Problem {
	before := data[:offset]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return Problem{bytes.Count(before, []byte("\n")) + 1, utf8.RuneCount(line) + 1, message}
}

// A Reader reads files under one budget. The zero value is ready to use.
type Reader struct {
	// IfEmpty is the advice for a file that holds nothing. By default it is for a rules file.
	IfEmpty string

	entries, expansion int
}

// Read returns a file's one document. Every key in its maps is a scalar.
// It returns no tree if a problem makes the file unreadable.
func (r *Reader) Read(data []byte) (*yaml.Node, []Problem) {
	data, problems := toText(data)
	if problems != nil {
		return nil, problems
	}
	for _, mark := range []string{",", "[", "{", ": ", ":\n", "- ", "-\n", "? ", "?\n"} {
		r.entries += bytes.Count(data, []byte(mark))
	}
	if r.entries > MaxEntries {
		return nil, []Problem{{1, 1, fmt.Sprintf("the rules have more than %d fields and list items; use ranges and patterns in place of long lists", MaxEntries)}}
	}
	documents, err := decode(data)
	switch {
	case err != nil:
		return nil, []Problem{syntaxProblem(data, err)}
	case len(documents) == 0:
		return nil, []Problem{{1, 1, "the file is empty; " + cmp.Or(r.IfEmpty, "write `rules: []` if there are to be no rules")}}
	case len(documents) > 1:
		problems = append(problems, problemAt(documents[1], "a second YAML document starts here; put its rules in the first one's list, or in a file of their own"))
	}
	res := resolver{reader: r, anchors: map[*yaml.Node]extent{}, problems: problems}
	if _, ok := res.resolve(&documents[0], 1); !ok {
		return nil, res.problems
	}
	return documents[0], res.problems
}

// toText returns UTF-8 with plain newlines.
func toText(data []byte) ([]byte, []Problem) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, []Problem{{1, 1, "the file is not text; save it as UTF-8"}}
	}
	data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	for i := 0; i < len(data); {
		r, size := utf8.DecodeRune(data[i:])
		switch {
		case r == 0 || r == utf8.RuneError && size == 1:
			return nil, []Problem{problemAtOffset(data, i, fmt.Sprintf("byte 0x%02X is not UTF-8 text; save the file as UTF-8", data[i]))}
		case r < ' ' && r != '\n' && r != '\t' || 0x7f <= r && r <= 0x9f:
			return nil, []Problem{problemAtOffset(data, i, fmt.Sprintf("control character %U; delete it", r))}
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

// decode returns the first two documents that hold anything.
func decode(data []byte) (documents []*yaml.Node, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			documents, err = nil, fmt.Errorf("%v", cause)
		}
	}()
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for len(documents) < 2 {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if root := document.Content[0]; !IsEmpty(root) {
			documents = append(documents, root)
		}
	}
	return documents, nil
}

// IsEmpty reports whether n is YAML's null: nothing, "~" or "null".
func IsEmpty(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

// Package yamltree reads a YAML file into a tree of scalars, lists and maps, with aliases
// and merge keys resolved. It bounds the work that a file can cause, and locates every problem.
//
// A [Checker] gives the tree, reads known fields and typed values from it, and collects the mistakes
// with their places and advice. Rules and rule tests both go through it, and so are read alike.
package yamltree

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

// The bounds. All but maxDepth hold for a [Checker]'s files together.
const (
	// maxDepth bounds nesting, aliases included.
	maxDepth = 64
	// maxEntries bounds the fields, list items and comments written out. Each takes hundreds of bytes while it is read.
	maxEntries = 1_500_000
	// maxExpansion bounds the bytes that aliases add, where each value weighs its text and 16 more.
	maxExpansion = 32 << 20
)

// A problem is a mistake in the file in hand. Its line and column count from 1.
type problem struct {
	line, column int
	message      string
}

func problemAt(n *yaml.Node, format string, args ...any) problem {
	return problem{n.Line, n.Column, fmt.Sprintf(format, args...)}
}

func problemAtOffset(data []byte, offset int, message string) problem {
	before := data[:offset]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return problem{bytes.Count(before, []byte("\n")) + 1, utf8.RuneCount(line) + 1, message}
}

// A reader reads files under one budget. The zero value is ready to use.
type reader struct{ entries, expansion int }

// read returns a file's one document. Every key in its maps is a scalar.
// It returns no tree if a problem makes the file unreadable. ifEmpty is the advice for a file that holds nothing.
func (r *reader) read(data []byte, ifEmpty string) (*yaml.Node, []problem) {
	data, problems := toText(data)
	if problems != nil {
		return nil, problems
	}
	if r.entries += countEntries(data); r.entries > maxEntries {
		return nil, []problem{{1, 1, fmt.Sprintf("the rules have more than %d fields and list items, counting comments; use ranges and patterns in place of long lists", maxEntries)}}
	}
	if at := findTagDirective(data); at >= 0 {
		return nil, []problem{problemAtOffset(data, at, "YAML tags have no use here; delete the `%TAG` line")}
	}
	documents, err := decode(data)
	switch {
	case err != nil:
		return nil, []problem{syntaxProblem(data, err)}
	case len(documents) == 0:
		return nil, []problem{{1, 1, "the file is empty; " + ifEmpty}}
	case len(documents) > 1:
		problems = append(problems, problemAt(documents[1], "a second YAML document starts here; put its rules in the first one's list, or in a file of their own"))
	}
	res := resolver{reader: r, anchors: map[*yaml.Node]extent{}, problems: problems}
	if _, ok := res.resolve(&documents[0], 1); !ok {
		return nil, res.problems
	}
	return documents[0], res.problems
}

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

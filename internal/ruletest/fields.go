package ruletest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
	"gopkg.in/yaml.v3"

	"extauthz/internal/text"
	"extauthz/internal/yamltree"
	"extauthz/pkg/rules"
)

// mostMistakes bounds the mistakes that are listed.
const mostMistakes = 100

// A parser goes on after a mistake, to find the others. Its methods take nil for a field
// that is left out or already reported, and return a zero value.
type parser struct {
	file     string
	set      *rules.Set // nil if the rules did not load
	mistakes rules.Errors
	requests int
}

func (p *parser) errorf(n *yaml.Node, format string, args ...any) {
	mistake := rules.Error{File: p.file, Line: n.Line, Column: n.Column, Message: fmt.Sprintf(format, args...)}
	// An alias repeats its anchor's mistakes.
	if len(p.mistakes) < mostMistakes && !slices.ContainsFunc(p.mistakes, func(e *rules.Error) bool { return *e == mistake }) {
		p.mistakes = append(p.mistakes, &mistake)
	}
}

// A field has a nil value if that is empty or has been reported.
type field struct{ name, value *yaml.Node }

type fields map[string]field

func (f fields) get(name string) *yaml.Node { return f[name].value }
func (f fields) has(name string) bool       { return f[name].name != nil }

// fields reports a map's unknown, repeated and empty fields. Letter case, and a dash for an
// underscore, make no difference. Fields that start with "x-" are for holding anchors.
func (p *parser) fields(n *yaml.Node, what string, known ...string) fields {
	if n == nil {
		return nil
	}
	if n.Kind != yaml.MappingNode || len(n.Content) == 0 {
		p.errorf(n, "%s needs fields, each as `name: value` on a line of its own; write %s", what, text.Choices(known))
		return nil
	}
	found := fields{}
	for pair := range slices.Chunk(n.Content, 2) {
		f := field{pair[0], pair[1]}
		switch name := strings.ReplaceAll(strings.ToLower(f.name.Value), "-", "_"); {
		case strings.HasPrefix(name, "x_") && what == topLevel:
		case !slices.Contains(known, name):
			p.errorf(f.name, "unknown field %s in %s; %s", text.Quote(f.name.Value), what, text.Advise(name, known))
			if meant := text.Closest(name, known); !found.has(meant) {
				found[meant] = field{name: f.name} // and so is not reported as missing too
			}
		case found.get(name) != nil:
			p.errorf(f.name, "%s is already set on line %d; keep one, or start the next item with a dash", text.Quote(name), found[name].name.Line)
		case yamltree.IsEmpty(f.value):
			p.errorf(f.name, "%s is empty; give it a value, indented if on the next line, or remove it", text.Quote(name))
			found[name] = field{name: f.name}
		default:
			found[name] = f
		}
	}
	return found
}

// require reports each of the named fields that a map lacks.
func (p *parser) require(n *yaml.Node, f fields, what string, names ...string) {
	for _, name := range names {
		if f != nil && !f.has(name) {
			p.errorf(n, "%s has no %s; add it", what, text.Quote(name))
		}
	}
}

func (p *parser) list(n *yaml.Node, what string) []*yaml.Node {
	if n == nil {
		return nil
	}
	if n.Kind != yaml.SequenceNode || len(n.Content) == 0 {
		p.errorf(n, "%s needs a list of one item or more, each starting with a dash", what)
		return nil
	}
	return n.Content
}

// scalar returns a value's text as typed.
func (p *parser) scalar(n *yaml.Node, what string) (string, bool) {
	if n == nil {
		return "", false
	}
	if n.Kind != yaml.ScalarNode {
		p.errorf(n, "%s takes one value, not a list or a map; put text that starts with `{` or `[`, or that has `: `, in single quotes", what)
		return "", false
	}
	return n.Value, true
}

func (p *parser) number(n *yaml.Node, what string, least, most int) int {
	s, ok := p.scalar(n, what)
	number, err := strconv.Atoi(strings.TrimSpace(s))
	if ok && (err != nil || number < least || number > most) {
		p.errorf(n, "%s is %s; write a whole number from %d to %d", what, text.Quote(s), least, most)
		return least
	}
	return number
}

func (p *parser) status(n *yaml.Node) int { return p.number(n, "`status`", 100, 599) }

// A header is a name in lower case and a value, with the value's place.
type header struct {
	rules.Header
	at *yaml.Node
}

// headers reads a map of names, each to a value or a list of them.
func (p *parser) headers(n *yaml.Node) (headers []header) {
	if n == nil {
		return nil
	}
	if n.Kind != yaml.MappingNode {
		p.errorf(n, "`headers` needs a `name: value` on each line, with no dash")
		return nil
	}
	for pair := range slices.Chunk(n.Content, 2) {
		name, values := pair[0], pair[1:]
		if !httpguts.ValidHeaderFieldName(name.Value) {
			p.errorf(name, "%s is not a header's name; write one such as `x-api-key`", text.Quote(name.Value))
			continue
		}
		if values[0].Kind == yaml.SequenceNode {
			values = p.list(values[0], text.Quote(name.Value))
		}
		for _, at := range values {
			if value, ok := p.scalar(at, "a header"); value == "" && yamltree.IsEmpty(at) {
				p.errorf(name, "%s is empty; give it a value, or write `\"\"`", text.Quote(name.Value))
			} else if ok {
				headers = append(headers, header{rules.Header{Name: strings.ToLower(name.Value), Value: strings.TrimSpace(value)}, at})
			}
		}
	}
	return headers
}

// object reads a map as JSON-like values.
func (p *parser) object(n *yaml.Node, what string) map[string]any {
	if n == nil {
		return nil
	}
	object, isMap := p.data(n).(map[string]any)
	if !isMap {
		p.errorf(n, "%s needs a `name: value` on each line", what)
	}
	return object
}

// data takes for a number or a boolean only what JSON spells so: 0044 and +234 stay text.
func (p *parser) data(n *yaml.Node) any {
	switch {
	case n.Kind == yaml.MappingNode:
		object := map[string]any{}
		for pair := range slices.Chunk(n.Content, 2) {
			if _, repeated := object[pair[0].Value]; repeated {
				p.errorf(pair[0], "%s is already set; keep one", text.Quote(pair[0].Value))
			}
			object[pair[0].Value] = p.data(pair[1])
		}
		return object
	case n.Kind == yaml.SequenceNode:
		list := make([]any, len(n.Content))
		for i, item := range n.Content {
			list[i] = p.data(item)
		}
		return list
	case yamltree.IsEmpty(n):
		return nil
	case n.Tag == "!!str" || !json.Valid([]byte(n.Value)):
		return n.Value
	case n.Tag == "!!bool":
		return n.Value == "true"
	}
	return json.Number(n.Value)
}

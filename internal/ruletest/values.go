package ruletest

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
	"gopkg.in/yaml.v3"

	"extauthz/internal/text"
	"extauthz/internal/yamltree"
	"extauthz/pkg/rules"
)

// trimmed is [yamltree.Checker.Word] for a value that may be "".
func (p *parser) trimmed(n *yaml.Node, what string) (string, bool) {
	s, ok := p.Scalar(n, what)
	return strings.TrimSpace(s), ok
}

func (p *parser) number(n *yaml.Node, what string, least, most int) int {
	s, ok := p.Word(n, what)
	number, err := strconv.Atoi(s)
	if ok && (err != nil || number < least || number > most) {
		p.Errorf(n, "%s is %s; write a whole number from %d to %d", what, text.Quote(s), least, most)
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
		p.Errorf(n, "`headers` needs a `name: value` on each line, with no dash")
		return nil
	}
	for pair := range slices.Chunk(n.Content, 2) {
		switch name, values := pair[0], pair[1]; {
		case !httpguts.ValidHeaderFieldName(name.Value):
			p.Errorf(name, "%s is not a header's name; write one such as `x-api-key`", text.Quote(name.Value))
		case yamltree.IsEmpty(values) && values.Value == "":
			p.Errorf(name, "%s is empty; give it a value, or write `\"\"`", text.Quote(name.Value))
		case p.HasValue(name, values):
			for _, at := range p.Items(values, text.Quote(name.Value)) {
				if value, ok := p.trimmed(at, "a header"); ok {
					headers = append(headers, header{rules.Header{Name: strings.ToLower(name.Value), Value: value}, at})
				}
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
		p.Errorf(n, "%s needs a `name: value` on each line", what)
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
				p.Errorf(pair[0], "%s is already set; keep one", text.Quote(pair[0].Value))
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
		s, _ := p.Scalar(n, "a value")
		return s
	case n.Tag == "!!bool":
		return n.Value == "true"
	}
	return json.Number(n.Value)
}

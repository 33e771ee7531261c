package cond

import (
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"extauthz/internal/text"
	"extauthz/internal/yamltree"
	"extauthz/pkg/rules/internal/attr"
)

// Operators are the fields of a condition that is a map.
var Operators = &yamltree.Section{What: "a condition", Fields: []string{"prefix", "suffix", "contains", "regex", "present", "not"}}

var textOperators = map[string]operator{"prefix": opPrefix, "suffix": opSuffix, "contains": opContains, "regex": opRegex}

// maxLiterals bounds the values of all conditions, with aliases written out. A value counts once for each of its
// subject's alternatives, and a path pattern once more for each segment. Each takes about 1 KB while it is indexed.
const maxLiterals = 700_000

// countLiterals reports whether there is room for more literals. Only the first place to lack it is listed.
func (p *Parser) countLiterals(n *yaml.Node, more int) bool {
	p.literals += more
	if p.literals <= maxLiterals {
		return true
	}
	if p.firstExcess == nil {
		p.firstExcess = new(p.PlaceOf(n))
	}
	p.ErrorAt(*p.firstExcess, fmt.Sprintf("the conditions have more than %d values and path segments in all; use ranges and patterns in place of long lists, and put a shared `unless` in `defaults`", maxLiterals))
	return false
}

// parseTests fills in c's literals and negation, and returns its text for display.
func (p *Parser) parseTests(c *condition, n *yaml.Node) string {
	if n.Kind != yaml.MappingNode {
		return p.parseValues(c, opEqual, n)
	}
	switch f := p.parseOperator(n); f.Word {
	case "":
		return ""
	case "not":
		c.negated = !c.negated
		return "not " + p.parseTests(c, f.Value)
	case "present":
		p.countLiterals(n, len(c.tests))
		for i := range c.tests {
			c.tests[i].literals = []literal{{op: opPresent}}
		}
		if p.Boolean(f.Value, "`present`", true) {
			return "present"
		}
		c.negated = !c.negated
		return "absent"
	default:
		return f.Word + " " + p.parseValues(c, textOperators[f.Word], f.Value)
	}
}

// parseOperator returns a condition's one field, or the zero value after a mistake.
func (p *Parser) parseOperator(n *yaml.Node) yamltree.Field {
	f := p.Fields(n, Operators)
	if f.Several() {
		p.Errorf(f[1].Name, "a condition has both `%s` and `%s`; keep one, and put an exception in `unless` or use `regex`", f[0].Word, f[1].Word)
	}
	if len(f) == 0 || f[0].Value == nil {
		return yamltree.Field{}
	}
	return f[0]
}

// parseValues adds a value or a list of them.
func (p *Parser) parseValues(c *condition, op operator, n *yaml.Node) string {
	var shown []string
	items := p.Items(n, "a condition")
	if !p.countLiterals(n, len(items)*len(c.tests)) {
		return ""
	}
	for i := range c.tests {
		c.tests[i].literals = slices.Grow(c.tests[i].literals, len(items))
	}
	for _, item := range items {
		if p.literals > maxLiterals {
			break
		}
		s := p.parseItem(c, op, item)
		if len(shown) < text.MaxListed {
			shown = append(shown, s)
		}
	}
	return text.List(shown, len(items))
}

// parseItem adds one of a list's items. In a plain list, that may be an operator.
func (p *Parser) parseItem(c *condition, op operator, n *yaml.Node) string {
	if n.Kind != yaml.MappingNode || op != opEqual {
		return p.addLiteral(c, op, n)
	}
	f := p.parseOperator(n)
	if op, ok := textOperators[f.Word]; ok {
		return f.Word + " " + p.parseValues(c, op, f.Value)
	}
	if f.Word != "" {
		p.Errorf(f.Name, "`%s` cannot be one of a list's values; write it straight under the attribute", f.Word)
	}
	return ""
}

func (p *Parser) addLiteral(c *condition, op operator, n *yaml.Node) string {
	s, ok := p.Scalar(n, "a condition's value")
	if ok && strings.TrimSpace(s) == "" && (s == "" || op == opEqual) {
		p.Errorf(n, "an empty value counts as absent; write `present: false` under the attribute")
		return s
	}
	for i := 0; ok && i < len(c.tests); i++ {
		t := &c.tests[i]
		if t.attribute.Source == attr.FromJWT && op == opEqual && n.Style == 0 && strings.Contains(s, ", ") {
			p.Errorf(n, "%s looks like several values; write them as a list in `[ ]`, or put it in quotes if it is one", text.Quote(s))
		}
		l, err := p.newLiteral(t.attribute, op, s)
		ok = p.Check(n, err)
		t.literals = append(t.literals, l)
		if l.pattern != nil {
			p.countLiterals(n, len(l.pattern.Exact))
		}
	}
	return s
}

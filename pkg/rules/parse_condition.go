package rules

import (
	"cmp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"extauthz/internal/text"
)

// maxConditions bounds the conditions of one map.
const maxConditions = 64

// maxLiterals bounds the values of all conditions, with aliases written out. A value counts once for each of its
// subject's alternatives, and a path pattern once more for each segment. Each takes about 1 KB while it is indexed.
const maxLiterals = 700_000

// countLiterals reports whether there is room for more literals. Only the first to lack it is a mistake of its own.
func (p *parser) countLiterals(n *yaml.Node, more int) bool {
	before := p.literals
	if p.literals += more; p.literals <= maxLiterals {
		return true
	}
	if p.reports++; before <= maxLiterals {
		p.errorf(n, "the conditions have more than %d values and path segments in all; use ranges and patterns in place of long lists, and put a shared `unless` in `defaults`", maxLiterals)
	}
	return false
}

// parseSelector reads match or unless. scope is the rule's match, or nil if this is it.
func (p *parser) parseSelector(n *yaml.Node, what string, scope selector) (s selector) {
	for _, item := range p.items(n, what) {
		switch {
		case p.full():
		case item.Kind != yaml.MappingNode || len(item.Content) == 0:
			p.errorf(item, "%s needs attributes with their conditions, such as `path: /login`, each on a line of its own under it", what)
		case len(item.Content) > 2*maxConditions:
			p.errorf(item, "more than %d conditions must hold at once; write fewer", maxConditions)
		default:
			s = append(s, p.parseClause(item, scope))
		}
	}
	return s
}

func (p *parser) parseClause(n *yaml.Node, scope selector) (c clause) {
	before, wasBroken := p.reports, p.brokenMatch
	names := map[string]*yaml.Node{}
	// Conditions on route and path.NAME come second, because they may refer to this clause's path.
	var routed []int
	for i := 0; i < len(n.Content); i += 2 {
		if p.mentionsRoute(n.Content[i].Value) {
			routed = append(routed, i)
		} else {
			c = p.appendCondition(c, n.Content[i], n.Content[i+1], patternScope{}, names)
		}
	}
	p.brokenMatch = wasBroken || p.reports > before
	in := patternScope{scope, slices.Clone(c)}
	for _, i := range routed {
		c = p.appendCondition(c, n.Content[i], n.Content[i+1], in, names)
	}
	p.brokenMatch = wasBroken
	slices.SortStableFunc(c, func(a, b *condition) int { return cmp.Compare(a.subject.dearest(), b.subject.dearest()) })
	return c
}

func (p *parser) mentionsRoute(name string) bool {
	if _, known := p.expressions[name]; known {
		return false
	}
	e, _ := parseAlternatives(name)
	return slices.ContainsFunc(e, (*attribute).isRouted)
}

// appendCondition adds one line of a clause, unless it has a mistake. names has the attributes so far.
func (p *parser) appendCondition(to clause, name, value *yaml.Node, in patternScope, names map[string]*yaml.Node) clause {
	if _, known := p.expressions[name.Value]; !known && misplaced(name.Value) != "" {
		if _, err := parseAttribute(name.Value); err != nil && !slices.Contains(sourceNames[:], strings.ToLower(name.Value)+".") {
			p.errorf(name, "%s is not an attribute; %s", text.Quote(name.Value), misplaced(name.Value))
			return to
		}
	}
	before := p.reports
	c := &condition{subject: p.parseExpression(name, name.Value, in)}
	if len(c.subject) == 0 || !p.hasValue(name, value) {
		return to
	}
	if first := names[c.subject.String()]; first != nil {
		p.repeated(name, first)
		return to
	}
	names[c.subject.String()] = name
	for _, a := range c.subject {
		if a.source == fromIP && (a.masked() || len(c.subject) > 1) {
			p.errorf(name, "a condition takes `ip` alone; write it with a range, as in `ip: 10.0.0.0/8`")
			return to
		}
		c.tests = append(c.tests, test{attribute: a})
	}
	if c.text = p.parseCondition(c, value); p.reports > before {
		return to
	}
	for i := range c.tests {
		c.tests[i].index()
	}
	return append(to, c)
}

// parseCondition fills in c's literals and negation, and returns its text for display.
func (p *parser) parseCondition(c *condition, n *yaml.Node) string {
	if n.Kind != yaml.MappingNode {
		return p.parseValues(c, opEqual, n)
	}
	switch f := p.parseOperator(n); f.word {
	case "":
		return ""
	case "not":
		c.negated = !c.negated
		return "not " + p.parseCondition(c, f.value)
	case "present":
		p.countLiterals(n, len(c.tests))
		for i := range c.tests {
			c.tests[i].literals = []literal{{op: opPresent}}
		}
		if p.boolean(f.value, "`present`", true) {
			return "present"
		}
		c.negated = !c.negated
		return "absent"
	default:
		return f.word + " " + p.parseValues(c, textOperators[f.word], f.value)
	}
}

var textOperators = map[string]operator{"prefix": opPrefix, "suffix": opSuffix, "contains": opContains, "regex": opRegex}

// parseOperator returns a condition's one field, or the zero value after a mistake.
func (p *parser) parseOperator(n *yaml.Node) field {
	f := p.fields(n, conditionFields)
	if len(f) > 1 && f[1].value != nil {
		p.errorf(f[1].name, "a condition has both `%s` and `%s`; keep one, and put an exception in `unless` or use `regex`", f[0].word, f[1].word)
	}
	if len(f) == 0 || f[0].value == nil {
		return field{}
	}
	return f[0]
}

// shownValues is how many of a list's values are displayed.
const shownValues = 8

// parseValues adds a value or a list of them. A plain list may hold operators too.
func (p *parser) parseValues(c *condition, op operator, n *yaml.Node) string {
	var shown []string
	items := p.items(n, "a condition")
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
		var s string
		if item.Kind != yaml.MappingNode || op != opEqual {
			s = p.addLiteral(c, op, item)
		} else if f := p.parseOperator(item); textOperators[f.word] != opEqual {
			s = f.word + " " + p.parseValues(c, textOperators[f.word], f.value)
		} else if f.word != "" {
			p.errorf(f.name, "`%s` cannot be one of a list's values; write it straight under the attribute", f.word)
		}
		if len(shown) < shownValues {
			shown = append(shown, s)
		}
	}
	return showList(shown, len(items))
}

func (p *parser) addLiteral(c *condition, op operator, n *yaml.Node) string {
	s, ok := p.scalar(n, "a condition's value")
	if ok && strings.TrimSpace(s) == "" && (s == "" || op == opEqual) {
		p.errorf(n, "an empty value counts as absent; write `present: false` under the attribute")
		return s
	}
	for i := 0; ok && i < len(c.tests); i++ {
		t := &c.tests[i]
		if t.attribute.source == fromJWT && op == opEqual && n.Style == 0 && strings.Contains(s, ", ") {
			p.errorf(n, "%s looks like several values; write them as a list in `[ ]`, or put it in quotes if it is one", text.Quote(s))
		}
		l, err := p.newLiteral(t.attribute, op, s)
		ok, t.literals = p.check(n, err), append(t.literals, l)
		if l.pattern != nil {
			p.countLiterals(n, len(l.pattern.Exact))
		}
	}
	return s
}

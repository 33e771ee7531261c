package cond

import (
	"cmp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"extauthz/internal/text"
	"extauthz/internal/yamltree"
	"extauthz/pkg/rules/internal/attr"
	"extauthz/pkg/rules/internal/regex"
)

// maxConditions bounds the conditions of one map.
const maxConditions = 64

// A Parser reads the selectors and expressions of one rule set. It reports mistakes
// to its checker, and what it builds after one is fit only to be thrown away.
type Parser struct {
	*yamltree.Checker
	// FirstIP is where the ip attribute is first used, or nil.
	FirstIP *yamltree.Place

	// Equal things are built once, and found again by their text.
	attributes  map[string]*attr.Attribute
	expressions map[string]attr.Expression
	regexes     regex.Compiler

	literals    int             // counted towards maxLiterals
	firstExcess *yamltree.Place // where they passed it
}

// NewParser returns a parser that reads through c.
func NewParser(c *yamltree.Checker) *Parser {
	return &Parser{Checker: c, attributes: map[string]*attr.Attribute{}, expressions: map[string]attr.Expression{}}
}

// Expression reads "a or b" from s, which is some or all of n's text. The result is empty after a mistake.
func (p *Parser) Expression(n *yaml.Node, s string, in *Scope) attr.Expression {
	if e, ok := p.expressions[s]; ok {
		return e
	}
	e, err := attr.ParseExpression(s)
	if !p.Check(n, err) {
		return nil
	}
	for i, a := range e {
		if a.Source == attr.FromIP && p.FirstIP == nil {
			p.FirstIP = new(p.PlaceOf(n))
		}
		if !a.Source.Routed() {
			e[i] = p.intern(a)
		} else if e[i], err = in.bind(a); err != nil {
			if !in.Broken {
				p.Check(n, err)
			}
			return nil
		}
	}
	if !e.Routed() {
		p.expressions[s] = e
	}
	return e
}

func (p *Parser) intern(a *attr.Attribute) *attr.Attribute {
	name := a.String()
	if p.attributes[name] == nil {
		p.attributes[name] = a
	}
	return p.attributes[name]
}

// Selector reads match or unless. A rule's own match takes an empty scope.
func (p *Parser) Selector(n *yaml.Node, what string, in *Scope) (s Selector) {
	for _, item := range p.Items(n, what) {
		switch {
		case p.Full():
		case item.Kind != yaml.MappingNode || len(item.Content) == 0:
			p.Errorf(item, "%s needs attributes with their conditions, such as `path: /login`, each on a line of its own under it", what)
		case len(item.Content) > 2*maxConditions:
			p.Errorf(item, "more than %d conditions must hold at once; write fewer", maxConditions)
		default:
			s = append(s, p.parseClause(item, in))
		}
	}
	return s
}

func (p *Parser) parseClause(n *yaml.Node, in *Scope) (c clause) {
	before := p.Reports()
	names := map[string]*yaml.Node{}
	// Conditions on route and path.NAME come second, because they may refer to this clause's path.
	var routed [][]*yaml.Node
	for line := range slices.Chunk(n.Content, 2) {
		if p.mentionsRoute(line[0].Value) {
			routed = append(routed, line)
		} else if one := p.parseCondition(line[0], line[1], in, names); one != nil {
			c = append(c, one)
		}
	}
	if len(routed) > 0 {
		beside := &Scope{Match: Selector{slices.Clone(c)}, Broken: in.Broken || p.Reports() > before, rule: in}
		for _, line := range routed {
			if one := p.parseCondition(line[0], line[1], beside, names); one != nil {
				c = append(c, one)
			}
		}
	}
	slices.SortStableFunc(c, func(a, b *condition) int { return cmp.Compare(a.subject.Dearest(), b.subject.Dearest()) })
	return c
}

func (p *Parser) mentionsRoute(name string) bool {
	if _, known := p.expressions[name]; known {
		return false
	}
	e, _ := attr.ParseExpression(name) // the mistake is reported when the condition is read
	return e.Routed()
}

// parseCondition reads one line of a clause, or returns nil after a mistake. names has the clause's subjects so far.
func (p *Parser) parseCondition(name, value *yaml.Node, in *Scope, names map[string]*yaml.Node) *condition {
	if advice := p.misplacedField(name.Value); advice != "" {
		p.Errorf(name, "%s is not an attribute; %s", text.Quote(name.Value), advice)
		return nil
	}
	before := p.Reports()
	c := &condition{subject: p.Expression(name, name.Value, in)}
	if len(c.subject) == 0 || !p.HasValue(name, value) {
		return nil
	}
	subject := c.subject.String()
	if first := names[subject]; first != nil {
		p.Repeated(name, first)
		return nil
	}
	names[subject] = name
	for _, a := range c.subject {
		if a.Source == attr.FromIP && (a.Masked() || len(c.subject) > 1) {
			p.Errorf(name, "a condition takes `ip` alone; write it with a range, as in `ip: 10.0.0.0/8`")
			return nil
		}
		c.tests = append(c.tests, test{attribute: a})
	}
	c.text = p.parseTests(c, value)
	if p.Reports() > before {
		return nil
	}
	for i, t := range c.tests {
		c.tests[i].lookup = newLookup(t.attribute, t.literals)
	}
	return c
}

// misplacedField advises on a field of some section that stands where an attribute should, and otherwise returns "".
func (p *Parser) misplacedField(name string) string {
	if _, known := p.expressions[name]; known {
		return ""
	}
	// "header", "body" and "jwt" are fields too, but here they are attributes that lack their names.
	if slices.Contains(attr.SourceNames[:], strings.ToLower(name)+".") {
		return ""
	}
	return p.Misplaced(name)
}

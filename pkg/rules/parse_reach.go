package rules

import (
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// reachBudget bounds the comparisons spent on finding overrides that can never hold,
// since there can be one for each pair of values. Beyond it, an override is taken to be reachable.
const reachBudget = 10_000_000

// checkOverrides reports the overrides that can never hold. It proves what it reports, and may miss some.
func (p *parser) checkOverrides(r *Rule, nodes []*yaml.Node) {
	p.reachBudget = max(p.reachBudget, 200*len(r.overrides)) // a huge rule leaves the next ones a share
	for i, o := range r.overrides {
		earlier := slices.IndexFunc(r.overrides[:i], func(e override) bool { return p.reachBudget < 0 || p.covers(e.match, o.match) })
		switch {
		case p.reachBudget < 0:
			return
		case earlier >= 0:
			p.errorf(nodes[i], "this override can never hold, because the one on line %d takes all its requests first; move it above that one, or remove it", nodes[earlier].Line)
		case p.covers(r.unless, o.match):
			p.errorf(nodes[i], "this override can never hold, because `unless` exempts all its requests; narrow one of them, or remove it")
		case len(r.match) > 0 && p.excludes(r.match, o.match):
			p.errorf(nodes[i], "this override can never hold, because none of its requests fit the rule's `match`; widen that, or make it a rule of its own")
		}
	}
}

// every and some give up, with false, once the budget is spent.
func every[T any](p *parser, items []T, holds func(*T) bool) bool {
	for i := range items {
		if p.reachBudget--; p.reachBudget < 0 || !holds(&items[i]) {
			return false
		}
	}
	return true
}

func some[T any](p *parser, items []T, holds func(*T) bool) bool {
	return !every(p, items, func(item *T) bool { return !holds(item) }) && p.reachBudget >= 0
}

// covers reports whether wide holds whenever narrow does.
func (p *parser) covers(wide, narrow selector) bool {
	return every(p, narrow, func(n *clause) bool {
		return some(p, wide, func(w *clause) bool {
			return every(p, *w, func(want **condition) bool {
				return some(p, *n, func(have **condition) bool { return p.implies(*have, *want) })
			})
		})
	})
}

// excludes reports whether a and b never hold together.
func (p *parser) excludes(a, b selector) bool {
	return every(p, a, func(x *clause) bool {
		return every(p, b, func(y *clause) bool {
			return some(p, *x, func(c **condition) bool {
				return some(p, *y, func(d **condition) bool { return p.contradicts(*c, *d) || p.contradicts(*d, *c) })
			})
		})
	})
}

func sameSubject(c, d *condition) bool {
	return len(c.subject) == 1 && slices.Equal(c.subject, d.subject)
}

func (p *parser) implies(c, d *condition) bool {
	if c.negated {
		c, d = d, c
	}
	return sameSubject(c, d) && c.negated == d.negated && p.within(c, d)
}

// within reports whether each of c's literals is covered by one of d's.
func (p *parser) within(c, d *condition) bool {
	return every(p, c.tests[0].literals, func(narrow *literal) bool {
		return some(p, d.tests[0].literals, func(wide *literal) bool { return wide.covers(narrow) })
	})
}

func (p *parser) contradicts(c, d *condition) bool {
	switch {
	case !sameSubject(c, d) || c.negated:
		return false
	case d.negated:
		return p.within(c, d)
	}
	a := c.subject[0]
	if a.source == fromJWT || a.source == fromMetadata || a.source == fromBody || a.source == fromQuery || a.hasScheme() {
		return false // these can rightly have several values at once
	}
	return every(p, c.tests[0].literals, func(x *literal) bool {
		return every(p, d.tests[0].literals, func(y *literal) bool { return x.excludes(y, a) || y.excludes(x, a) })
	})
}

// covers reports whether every value that fits m fits l.
func (l *literal) covers(m *literal) bool {
	switch {
	case l.op == opPresent:
		return true
	case l.op == opNetwork && m.op == opNetwork:
		return l.network.Bits() <= m.network.Bits() && l.network.Contains(m.network.Addr())
	case l.op == opPattern && m.op == opPattern:
		return l.pattern.Covers(m.pattern)
	case l.op == opRegex && m.op == opRegex:
		return l.cased == m.cased
	}
	return l.op <= opContains && (m.op == opEqual || m.op == l.op) && l.compare(m.cased, l.cased, nil)
}

// excludes reports whether no value of a fits both l and m.
func (l *literal) excludes(m *literal, a *attribute) bool {
	switch {
	case l.op == opNetwork && m.op == opNetwork:
		return !l.network.Overlaps(m.network)
	case l.op == opPattern && m.op == opPattern:
		return !l.pattern.Overlaps(m.pattern)
	case a.source == fromMethod && strings.EqualFold(l.canonical+m.canonical, "GETHEAD"),
		a.source == fromMethod && strings.EqualFold(l.canonical+m.canonical, "HEADGET"):
		return false
	case a.source == fromHeader && m.op != opEqual || a.source == fromHeader && l.op != opEqual:
		return false // a list of values can start with one and end with another
	}
	return l.op <= opContains && m.op == opEqual && !l.compare(m.canonical, l.canonical, nil)
}

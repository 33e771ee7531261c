package cond

import (
	"slices"
	"strings"

	"extauthz/pkg/rules/internal/attr"
)

// A Prover shows, from selectors alone, that one can never hold. It proves what it reports, and may miss some.
// There can be a comparison for each pair of values, so it has a budget, and proves nothing once that is spent.
type Prover struct{ budget int }

// Allow raises the comparisons that are left to at least n.
func (p *Prover) Allow(n int) { p.budget = max(p.budget, n) }

// Spent reports whether the budget has run out.
func (p *Prover) Spent() bool { return p.budget < 0 }

// every and some give up, with false, once the budget is spent.
func every[T any](p *Prover, items []T, holds func(T) bool) bool {
	for _, item := range items {
		p.budget--
		if p.Spent() || !holds(item) {
			return false
		}
	}
	return true
}

func some[T any](p *Prover, items []T, holds func(T) bool) bool {
	return !every(p, items, func(item T) bool { return !holds(item) }) && !p.Spent()
}

// Covers reports whether wide holds whenever narrow does.
func (p *Prover) Covers(wide, narrow Selector) bool {
	return every(p, narrow, func(n clause) bool {
		return some(p, wide, func(w clause) bool { return p.clauseCovers(w, n) })
	})
}

func (p *Prover) clauseCovers(wide, narrow clause) bool {
	return every(p, wide, func(want *condition) bool {
		return some(p, narrow, func(have *condition) bool { return p.implies(have, want) })
	})
}

// Excludes reports whether a and b never hold together.
func (p *Prover) Excludes(a, b Selector) bool {
	return every(p, a, func(x clause) bool {
		return every(p, b, func(y clause) bool { return p.clauseExcludes(x, y) })
	})
}

func (p *Prover) clauseExcludes(x, y clause) bool {
	return some(p, x, func(c *condition) bool {
		return some(p, y, func(d *condition) bool { return p.contradicts(c, d) || p.contradicts(d, c) })
	})
}

func sameSubject(c, d *condition) bool {
	return len(c.subject) == 1 && slices.Equal(c.subject, d.subject)
}

func (p *Prover) implies(c, d *condition) bool {
	if c.negated {
		c, d = d, c
	}
	return sameSubject(c, d) && c.negated == d.negated && p.within(c, d)
}

// within reports whether each of c's literals is covered by one of d's.
func (p *Prover) within(c, d *condition) bool {
	return every(p, c.tests[0].literals, func(narrow literal) bool {
		return some(p, d.tests[0].literals, func(wide literal) bool { return wide.covers(&narrow) })
	})
}

func (p *Prover) contradicts(c, d *condition) bool {
	switch {
	case !sameSubject(c, d) || c.negated:
		return false
	case d.negated:
		return p.within(c, d)
	}
	a := c.subject[0]
	if a.Source.MayBeList() || a.HasScheme() {
		return false // these can rightly have several values at once
	}
	return every(p, c.tests[0].literals, func(x literal) bool {
		return every(p, d.tests[0].literals, func(y literal) bool { return x.excludes(&y, a) || y.excludes(&x, a) })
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
	return l.op.isPlainText() && (m.op == opEqual || m.op == l.op) && l.compare(m.cased, l.cased, nil)
}

// excludes reports whether no value of a fits both l and m.
func (l *literal) excludes(m *literal, a *attr.Attribute) bool {
	switch {
	case l.op == opNetwork && m.op == opNetwork:
		return !l.network.Overlaps(m.network)
	case l.op == opPattern && m.op == opPattern:
		return !l.pattern.Overlaps(m.pattern)
	case a.Source == attr.FromMethod && (isGetAndHead(l, m) || isGetAndHead(m, l)):
		return false // HEAD is GET too
	case a.Source == attr.FromHeader && (l.op != opEqual || m.op != opEqual):
		return false // a list of values can start with one and end with another
	}
	return l.op.isPlainText() && m.op == opEqual && !l.compare(m.canonical, l.canonical, nil)
}

func isGetAndHead(l, m *literal) bool {
	return strings.EqualFold(l.canonical, "GET") && strings.EqualFold(m.canonical, "HEAD")
}

func (op operator) isPlainText() bool {
	return op == opEqual || op == opPrefix || op == opSuffix || op == opContains
}

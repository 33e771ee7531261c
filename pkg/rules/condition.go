package rules

import (
	"slices"
	"strings"
)

// A truth says under which of a request's readings something holds: none, some or all.
type truth uint8

const (
	no truth = iota
	maybe
	yes
)

// A verdict is a range of truths. Its ends differ only if a problem hides an attribute.
type verdict struct {
	least, most truth
	problem     *problem
}

func (v verdict) blame(w verdict) *problem {
	// The client's fault comes first, or a client could have a rule skipped by adding another.
	if v.least == v.most || w.least != w.most && w.problem.invalid {
		return w.problem
	}
	return v.problem
}

func (v verdict) and(w verdict) verdict {
	return verdict{min(v.least, w.least), min(v.most, w.most), v.blame(w)}
}

func (v verdict) or(w verdict) verdict {
	return verdict{max(v.least, w.least), max(v.most, w.most), v.blame(w)}
}

// A selector holds if any of its clauses does.
type selector []clause

// A clause holds if all its conditions do. They are in order of cost, so
// that a body is not parsed for a request whose path already rules it out.
type clause []*condition

// A condition holds if its subject fits one of its literals or, if negated, none.
type condition struct {
	subject expression
	negated bool
	// tests has the literals once for each of the subject's attributes, since each spells them in its own way.
	tests []test
	text  string // for display
}

// A test is a list of literals for one attribute.
type test struct {
	attribute *attribute
	literals  []literal
	// With many literals, table finds those worth trying. bySlot has them for each of its slots.
	table     *table
	bySlot    [][]int32
	unindexed []int32
}

func (r *reader) judgeSelector(s selector) (v verdict) {
	for _, c := range s {
		if v = v.or(r.judgeClause(c)); v.least == yes {
			break
		}
	}
	return v
}

func (r *reader) judgeClause(c clause) verdict {
	v := verdict{least: yes, most: yes}
	for _, one := range c {
		if v = v.and(r.judgeCondition(one)); v.most == no {
			break
		}
	}
	return v
}

// truths is a set of truths.
type truths uint8

func (r *reader) judgeCondition(c *condition) verdict {
	var seen, extras truths
	absent, p := r.each(c.subject, extra, func(term int, v *reading) bool {
		if t := r.judgeReading(&c.tests[term], v); v.role == extra {
			extras |= 1 << t
		} else {
			seen |= 1 << t
		}
		return true
	})
	if p != nil {
		return verdict{no, yes, p}
	}
	if absent {
		seen |= 1 << no
	}
	t := maybe
	switch {
	case seen == 1<<no && extras&^seen == 0:
		t = no
	case seen == 1<<yes && (!c.negated || extras&^seen == 0):
		t = yes
	}
	if c.negated {
		t = yes - t
	}
	return verdict{least: t, most: t}
}

// judgeReading is maybe for a value that fits only if letter case is ignored.
func (r *reader) judgeReading(t *test, v *reading) (best truth) {
	for _, member := range v.members {
		if r.judgeReading(t, &reading{cased: member, canonical: member}) == yes {
			return yes
		}
	}
	if v.members == nil {
		r.eachLiteral(t, v, func(l *literal) bool {
			best = max(best, r.fits(t.attribute, l, v))
			return best != yes
		})
	}
	return best
}

// eachLiteral visits in order the literals that v might fit, until visit reports false.
func (r *reader) eachLiteral(t *test, v *reading, visit func(*literal) bool) {
	if t.table == nil {
		for i := 0; i < len(t.literals) && visit(&t.literals[i]); i++ {
		}
		return
	}
	start := len(r.slots)
	r.slots = t.table.find(r.slots, v)
	found := len(r.slots)
	for _, slot := range r.slots[start:found] {
		r.slots = append(r.slots, t.bySlot[slot]...)
	}
	r.slots = append(r.slots, t.unindexed...)
	slices.Sort(r.slots[found:])
	for _, i := range r.slots[found:] {
		if !visit(&t.literals[i]) {
			break
		}
	}
	r.slots = r.slots[:start]
}

// index gives a long list of literals its table.
func (t *test) index() {
	if len(t.literals) <= fewItems {
		return
	}
	t.table = &table{}
	for i := range t.literals {
		token, ok := t.literals[i].token(t.attribute)
		if !ok {
			t.unindexed = append(t.unindexed, int32(i))
			continue
		}
		slot := t.table.add(token)
		if int(slot) == len(t.bySlot) {
			t.bySlot = append(t.bySlot, nil)
		}
		t.bySlot[slot] = append(t.bySlot[slot], int32(i))
	}
}

// routes returns the test that has the clause's path patterns, or nil.
func (c clause) routes() *test {
	for _, one := range c {
		if !one.negated && len(one.tests) == 1 && one.subject[0].source == fromPath {
			return &one.tests[0]
		}
	}
	return nil
}

func (c *condition) String() string { return c.subject.String() + ": " + c.text }
func (c clause) String() string     { return join(c, ", ") }

func (s selector) String() string {
	if len(s) <= 1 {
		return join(s, "")
	}
	return "(" + strings.Join(stringsOf(s), ") or (") + ")"
}

package cond

import (
	"slices"

	"extauthz/internal/text"
	"extauthz/pkg/rules/internal/attr"
)

// A Selector holds if any of its clauses does.
type Selector []clause

// A clause holds if all its conditions do. They are in order of cost, so
// that a body is not parsed for a request whose path already rules it out.
type clause []*condition

// A condition holds if its subject fits one of its literals or, if negated, none.
type condition struct {
	subject attr.Expression
	negated bool
	// tests has the literals once for each of the subject's attributes, since each spells them in its own way.
	tests []test
	text  string // for display
}

// A test is a list of literals for one attribute.
type test struct {
	attribute *attr.Attribute
	literals  []literal
	lookup    *lookup // nil if there are few literals
}

// Attributes returns the attributes that the selector reads, with repeats.
func (s Selector) Attributes() (all []*attr.Attribute) {
	for _, c := range s {
		for _, one := range c {
			all = append(all, one.subject...)
		}
	}
	return all
}

// Costly reports whether judging the selector may need something parsed or verified.
func (s Selector) Costly() bool {
	return slices.ContainsFunc(s, func(c clause) bool {
		return len(c) > 0 && c[len(c)-1].subject.Dearest().Costly()
	})
}

func (s Selector) String() string {
	if len(s) <= 1 {
		return text.Join(s, "")
	}
	return "(" + text.Join(s, ") or (") + ")"
}

func (c clause) String() string     { return text.Join(c, ", ") }
func (c *condition) String() string { return c.subject.String() + ": " + c.text }

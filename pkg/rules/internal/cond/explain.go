package cond

import (
	"slices"
	"strings"

	"extauthz/internal/text"
	"extauthz/pkg/rules/internal/attr"
)

// Holding spells the first clause that must hold for a request, or returns "".
func (s Selector) Holding(r *attr.Reader) string {
	for _, c := range s {
		if c.judge(r).Least == Yes {
			return c.String()
		}
	}
	return ""
}

// A Failure is a condition that does not hold. Package rules describes its fields, as FailedCondition.
type Failure struct {
	Attribute, Condition string
	Seen                 []string
	NearMiss             bool
}

// ClosestFailure picks, from a selector that does not hold, the clause with the fewest failed conditions.
func (s Selector) ClosestFailure(r *attr.Reader) (closest *Failure) {
	fewest := 0
	for _, c := range s {
		f, failed := c.failure(r)
		if closest == nil || failed < fewest || f.NearMiss && !closest.NearMiss {
			closest, fewest = f, failed
		}
	}
	return closest
}

// failure describes the clause's first failed condition, and counts them all.
func (c clause) failure(r *attr.Reader) (*Failure, int) {
	var failed clause
	telling := false // something other than the method holds
	for _, one := range c {
		if one.judge(r).Most == No {
			failed = append(failed, one)
		} else if one.subject.Dearest() != attr.FromMethod {
			telling = true
		}
	}
	first := failed[0]
	seen := firstValues(r, first.subject)
	nearMiss := len(failed) == 1 && (telling || slices.ContainsFunc(seen, first.nearly))
	return &Failure{first.subject.String(), first.text, seen, nearMiss}, len(failed)
}

func firstValues(r *attr.Reader, e attr.Expression) []string {
	values := []string{}
	_, _ = r.Each(e, attr.Full, func(_ int, v *attr.Reading) bool { // a condition that failed had no problem
		value := v.Canonical
		if v.Addr.IsValid() {
			value = v.Addr.String()
		}
		if len(values) < text.MaxListed {
			values = append(values, strings.Clone(value))
		}
		return true
	})
	return values
}

// nearly reports whether a value looks like a slip for one of the condition's.
func (c *condition) nearly(value string) bool {
	return !c.negated && slices.ContainsFunc(c.tests[0].literals, func(l literal) bool {
		if l.op == opPattern {
			return l.pattern.Near(value)
		}
		return l.op == opEqual && text.Closest(value, []string{l.canonical}) != ""
	})
}

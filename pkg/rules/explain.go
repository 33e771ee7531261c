package rules

import (
	"slices"
	"strings"

	"extauthz/internal/text"
	"extauthz/pkg/limit"
)

// Explain says what every rule makes of a request. It judges each as [Set.Match] does. h may be nil.
func (s *Set) Explain(r *Request, h *limit.Hasher) *Explanation {
	m := &Match{Hasher: h} // used once, so its strings last
	m.start(s, r)
	e := &Explanation{Request: m.canonicalRequest(), Rules: make([]RuleExplanation, len(s.rules))}
	for i, rule := range s.rules {
		e.Rules[i] = m.explain(rule)
	}
	return e
}

func (m *Match) canonicalRequest() CanonicalRequest {
	first := func(from source) *reading {
		if v := m.read(&attribute{source: from}); v.problem == nil {
			return &v.readings[0]
		}
		return &reading{}
	}
	return CanonicalRequest{
		Method: strings.Clone(first(fromMethod).canonical),
		Host:   strings.Clone(first(fromHost).canonical),
		Path:   strings.Clone(first(fromPath).canonical),
		IP:     string(first(fromIP).addr.AppendTo(nil)),
	}
}

func (m *Match) explain(r *Rule) RuleExplanation {
	first := len(m.Charges)
	e := RuleExplanation{Rule: r, Name: r.Name, Outcome: m.judge(r)}
	if e.Outcome == Exempt && len(r.match) > 0 && m.judgeSelector(r.match).most == no {
		e.Outcome = NoMatch // unless came first only to save work
	}
	switch e.Outcome {
	case Applies:
		for i, c := range m.Charges[first:] {
			e.Charges = append(e.Charges, ChargeExplanation{m.Key(first + i), c.ID.String(), m.Hits[first+i].Missing, stringsOf(c.Limits), c.Cost})
		}
		for _, i := range m.overrides {
			e.Overrides = append(e.Overrides, r.describeOverride(int(i)))
		}
	case NoMatch:
		e.Failed = m.closestFailure(r.match)
	case Exempt:
		e.Reason = "a CORS preflight that lacks the key"
		if i := slices.IndexFunc(r.unless, func(c clause) bool { return m.judgeClause(c).least == yes }); i >= 0 {
			e.Reason = "unless " + r.unless[i].String()
		}
	case Invalid, Unjudged:
		e.Reason = m.Faults[len(m.Faults)-1].Reason
	}
	return e
}

// closestFailure picks, from a selector that does not hold, the clause with the fewest failed conditions.
func (m *Match) closestFailure(s selector) (closest *FailedCondition) {
	fewest := 0
	for _, c := range s {
		failed := slices.DeleteFunc(slices.Clone(c), func(one *condition) bool { return m.judgeCondition(one).most != no })
		f := &FailedCondition{Attribute: failed[0].subject.String(), Condition: failed[0].text, Seen: m.seen(failed[0].subject)}
		telling := slices.ContainsFunc(c, func(one *condition) bool { return one != failed[0] && one.subject.dearest() != fromMethod })
		f.NearMiss = len(failed) == 1 && (telling || failed[0].nearly(f.Seen))
		if closest == nil || len(failed) < fewest || f.NearMiss && !closest.NearMiss {
			closest, fewest = f, len(failed)
		}
	}
	return closest
}

// seen returns the first few values of an expression.
func (m *Match) seen(e expression) []string {
	values := []string{}
	_, _ = m.each(e, full, func(_ int, v *reading) bool { // a condition that failed had no problem
		value := v.canonical
		if v.addr.IsValid() {
			value = v.addr.String()
		}
		if len(values) < shownValues {
			values = append(values, strings.Clone(value))
		}
		return true
	})
	return values
}

// nearly reports whether a value looks like a slip for one of the condition's.
func (c *condition) nearly(values []string) bool {
	for _, l := range c.tests[0].literals {
		for _, value := range values {
			if !c.negated && (l.op == opPattern && l.pattern.Near(value) || l.op == opEqual && text.Closest(value, []string{l.canonical}) != "") {
				return true
			}
		}
	}
	return false
}

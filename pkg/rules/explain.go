package rules

import (
	"strings"

	"extauthz/internal/text"
	"extauthz/pkg/limit"
	"extauthz/pkg/rules/internal/attr"
	"extauthz/pkg/rules/internal/cond"
)

// An Explanation says what every rule makes of one request. It holds the request's values in clear.
type Explanation struct {
	Request CanonicalRequest `json:"request"`
	// Rules has an entry for each rule, in the order of [Set.Rules].
	Rules []RuleExplanation `json:"rules"`
}

// A CanonicalRequest is a request as rules see it.
type CanonicalRequest struct {
	Method string `json:"method"`
	Host   string `json:"host"`
	Path   string `json:"path"`
	// IP is the client's address by client_ip, or empty if there is none.
	IP string `json:"ip,omitempty"`
}

// A RuleExplanation says what one rule makes of a request.
type RuleExplanation struct {
	Rule    *Rule   `json:"-"`
	Name    string  `json:"name"`
	Outcome Outcome `json:"outcome"`
	// Charges is set when the rule [Applies].
	Charges []ChargeExplanation `json:"charges,omitempty"`
	// Overrides describes the overrides that hold or may hold, when the rule [Applies].
	Overrides []string `json:"overrides,omitempty"`
	// Reason is the exemption for [Exempt], and the fault for [Invalid] and [Unjudged].
	Reason string `json:"reason,omitempty"`
	// Failed is set for [NoMatch].
	Failed *FailedCondition `json:"failed,omitempty"`
}

// A ChargeExplanation is one charge in words.
type ChargeExplanation struct {
	// Key has the key's parts, with "" for a missing one.
	Key     []string `json:"key"`
	ID      string   `json:"id"`
	Missing bool     `json:"missing,omitempty"`
	// Limits is empty for an unlimited caller.
	Limits []string `json:"limits"`
	Cost   int64    `json:"cost"`
}

// A FailedCondition is why a rule did not match. Where match lists several
// choices, it comes from the one that came closest.
type FailedCondition struct {
	// Attribute and Condition are as in the rules file: "path" and "/login".
	Attribute string `json:"attribute"`
	Condition string `json:"condition"`
	// Seen has the attribute's values in the request. It is empty if there are none.
	Seen []string `json:"seen"`
	// NearMiss means that only this condition failed, and that either one on something
	// other than the method held, or the value seen is nearly the one wanted.
	NearMiss bool `json:"near_miss"`
}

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
	first := func(from attr.Source) *attr.Reading {
		if v := m.reader.Read(&attr.Attribute{Source: from}); v.Problem == nil {
			return &v.Readings[0]
		}
		return &attr.Reading{}
	}
	return CanonicalRequest{
		Method: strings.Clone(first(attr.FromMethod).Canonical),
		Host:   strings.Clone(first(attr.FromHost).Canonical),
		Path:   strings.Clone(first(attr.FromPath).Canonical),
		IP:     string(first(attr.FromIP).Addr.AppendTo(nil)),
	}
}

func (m *Match) explain(r *Rule) RuleExplanation {
	first := len(m.Charges)
	e := RuleExplanation{Rule: r, Name: r.Name, Outcome: m.judge(r)}
	if e.Outcome == Exempt && len(r.match) > 0 && r.match.Judge(&m.reader).Most == cond.No {
		e.Outcome = NoMatch // unless came first only to save work
	}
	switch e.Outcome {
	case Applies:
		for i, c := range m.Charges[first:] {
			e.Charges = append(e.Charges, ChargeExplanation{
				Key: m.Key(first + i), ID: c.ID.String(), Missing: m.Hits[first+i].Missing,
				Limits: text.Strings(c.Limits), Cost: c.Cost,
			})
		}
		for _, i := range m.overrides {
			e.Overrides = append(e.Overrides, r.describeOverride(int(i)))
		}
	case NoMatch:
		e.Failed = (*FailedCondition)(r.match.ClosestFailure(&m.reader))
	case Exempt:
		e.Reason = "a CORS preflight that lacks the key"
		if clause := r.unless.Holding(&m.reader); clause != "" {
			e.Reason = "unless " + clause
		}
	case Invalid, Unjudged:
		e.Reason = m.Faults[len(m.Faults)-1].Reason
	}
	return e
}

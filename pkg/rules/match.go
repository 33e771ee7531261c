package rules

import "extauthz/pkg/limit"

// A Match holds what one request owes, and the scratch space to work that out. The zero value is
// ready to use. Reusing one saves allocating; each use overwrites all that the last one left.
// It must not be copied, nor used by two goroutines at once.
type Match struct {
	// Hasher turns keys into ids. The caller sets it, or leaves it nil.
	Hasher *limit.Hasher
	// Charges has a charge for each rule and distinct key, in the order of the rules.
	// An unlimited caller's charge has no limits, and is there so that a ban holds.
	// The limits may be shared with the rule, and must not be changed.
	Charges []limit.Charge
	// Hits has an entry for each charge.
	Hits []Hit
	// Faults lists the rules that could not charge the request, shadow rules too.
	Faults []Fault

	reader
	candidates []int32
	overrides  []int32 // those of the last rule judged that may hold
	limits     []limit.Limit
	keys       keyBuilder
	sentBytes  int // of the last request's path and body
}

// A Hit says where a charge comes from.
type Hit struct {
	Rule *Rule
	// Missing means that the request lacks a part of the key.
	Missing bool

	key limit.Key
}

// Match finds what the request owes. It is safe to call concurrently, each call with its own m.
func (s *Set) Match(r *Request, m *Match) {
	m.start(s, r)
	m.candidates = m.search(s.index, m.candidates)
	for _, i := range m.candidates {
		m.judge(s.rules[i])
	}
}

func (m *Match) start(s *Set, r *Request) {
	// Stale strings all through the scratch space point into a huge request's text, so all of it goes.
	if max(m.arena.Cap(), cap(m.keys.bytes), m.sentBytes) > keptBytes {
		*m = Match{Hasher: m.Hasher}
	}
	m.sentBytes = len(r.Path) + len(r.Body)
	m.reset(s, r)
	m.Charges, m.Hits, m.Faults = m.Charges[:0], m.Hits[:0], m.Faults[:0]
	m.candidates, m.limits = m.candidates[:0], reuse(m.limits)
	m.keys.reset()
}

// judge adds the rule's charges, or its fault.
func (m *Match) judge(r *Rule) Outcome {
	outcome, p := m.applies(r)
	if outcome == Applies {
		outcome, p = m.charge(r)
	}
	if p == nil {
		return outcome
	}
	m.Faults = append(m.Faults, Fault{r, p.invalid, p.reason})
	if p.invalid {
		return Invalid
	}
	return Unjudged
}

// applies judges match and unless. A problem counts only if the answer hangs on it.
func (m *Match) applies(r *Rule) (Outcome, *problem) {
	match := verdict{least: yes, most: yes}
	if len(r.match) > 0 {
		if r.exemptFirst && m.judgeSelector(r.unless).least == yes {
			return Exempt, nil
		}
		match = m.judgeSelector(r.match)
	}
	if match.most == no {
		return NoMatch, nil
	}
	switch unless := m.judgeSelector(r.unless); {
	case unless.least == yes:
		return Exempt, nil
	case match.least == no:
		return Unjudged, match.problem
	case unless.most == yes:
		return Unjudged, unless.problem
	}
	return Applies, nil
}

func (m *Match) charge(r *Rule) (Outcome, *problem) {
	callers, p := m.callers(r.key)
	if p != nil {
		return Unjudged, p
	}
	first := len(m.Charges)
	for _, c := range callers {
		// A preflight cannot carry credentials, so all of them would share one counter.
		if !c.missing || !m.request.isPreflight() {
			m.Charges = append(m.Charges, limit.Charge{Policy: &r.Policy, ID: c.id})
			m.Hits = append(m.Hits, Hit{r, c.missing, c.key})
		}
	}
	if len(m.Charges) == first {
		return Exempt, nil
	}
	limits, cost, p := m.price(r)
	if p != nil {
		m.Charges, m.Hits = m.Charges[:first], m.Hits[:first]
		return Unjudged, p
	}
	for i := first; i < len(m.Charges); i++ {
		m.Charges[i].Limits, m.Charges[i].Cost = limits, cost
	}
	return Applies, nil
}

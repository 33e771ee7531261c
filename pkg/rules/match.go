package rules

import (
	"extauthz/pkg/limit"
	"extauthz/pkg/rules/internal/attr"
	"extauthz/pkg/rules/internal/cond"
)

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

	reader     attr.Reader
	candidates []int32 // the rules that the index found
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

// A Fault is a rule that matches a request, or may, but that cannot charge it.
type Fault struct {
	Rule *Rule
	// Invalid means that the client is at fault, and should get 400. Otherwise the rule cannot be judged.
	Invalid bool
	// Reason is one of a few fixed sentences, which hold nothing of the request and say the fix.
	Reason string
}

// An Outcome is what became of a rule.
type Outcome string

// The outcomes.
const (
	// Applies means that the request owes the rule one charge or more.
	Applies Outcome = "applies"
	// NoMatch means that a condition of match failed.
	NoMatch Outcome = "no_match"
	// Exempt means that unless held, or that the request is a CORS preflight without the rule's key.
	Exempt Outcome = "exempt"
	// Invalid means that the request is at fault, and gets 400.
	Invalid Outcome = "invalid"
	// Unjudged means that the rule cannot be judged, through no fault of the client.
	Unjudged Outcome = "unjudged"
)

// Match finds what the request owes. It is safe to call concurrently, each call with its own m.
func (s *Set) Match(r *Request, m *Match) {
	m.start(s, r)
	m.candidates = s.index.Search(&m.reader, m.candidates[:0])
	for _, i := range m.candidates {
		m.judge(s.rules[i])
	}
}

func (m *Match) start(s *Set, r *Request) {
	// Stale strings all through the scratch space point into a huge request's text, so all of it goes.
	if m.wasHuge() {
		*m = Match{Hasher: m.Hasher}
	}
	m.sentBytes = len(r.Path) + len(r.Body)
	m.reader.Reset(&s.settings, (*attr.Request)(r))
	m.Charges, m.Hits, m.Faults = m.Charges[:0], m.Hits[:0], m.Faults[:0]
	m.limits = m.limits[:0]
	m.keys.reset()
}

// wasHuge reports whether the last request left more than is worth keeping for the next.
func (m *Match) wasHuge() bool {
	const keptBytes, keptItems = 64 << 10, 1024
	return max(m.reader.Arena.Cap(), cap(m.keys.bytes), m.sentBytes) > keptBytes ||
		max(cap(m.limits), cap(m.keys.callers)) > keptItems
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
	m.Faults = append(m.Faults, Fault{r, p.Invalid, p.Reason})
	if p.Invalid {
		return Invalid
	}
	return Unjudged
}

// applies judges match and unless. A problem counts only if the answer hangs on it.
func (m *Match) applies(r *Rule) (Outcome, *attr.Problem) {
	if r.exemptFirst && r.unless.Judge(&m.reader).Least == cond.Yes {
		return Exempt, nil
	}
	match := cond.Verdict{Least: cond.Yes, Most: cond.Yes}
	if len(r.match) > 0 {
		match = r.match.Judge(&m.reader)
	}
	if match.Most == cond.No {
		return NoMatch, nil
	}
	switch unless := r.unless.Judge(&m.reader); {
	case unless.Least == cond.Yes:
		return Exempt, nil
	case match.Least == cond.No: // it may or may not match
		return Unjudged, match.Problem
	case unless.Most == cond.Yes: // it may or may not be exempt
		return Unjudged, unless.Problem
	}
	return Applies, nil
}

// charge adds a charge for each of the request's keys under a rule that applies.
func (m *Match) charge(r *Rule) (Outcome, *attr.Problem) {
	callers, p := m.callers(r.key)
	if p != nil {
		return Unjudged, p
	}
	first := len(m.Charges)
	for _, c := range callers {
		// A preflight cannot carry credentials, so all of them would share one counter.
		if !c.missing || !m.reader.IsPreflight() {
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

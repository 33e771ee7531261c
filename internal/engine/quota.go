package engine

import (
	"cmp"
	"strconv"
	"time"

	"extauthz/pkg/limit"
	"extauthz/pkg/rules"
)

// maxPolicies keeps RateLimit-Policy short, since Envoy answers 500 if headers outgrow its limit.
const maxPolicies = 8

// A quota is one limit of one charge.
type quota struct{ charge, limit int }

// revealed reports whether a charge's limits may appear in headers.
func (a *Answer) revealed(charge int) bool {
	rule := a.Match.Hits[charge].Rule
	return !rule.Shadow && rule.Response.QuotaHeaders
}

// tightest finds the limit to tell the client of. On a denial it is the refusing charge's with
// the longest wait, and otherwise the one with the least remaining.
func (a *Answer) tightest() (tightest quota, found bool) {
	var best *limit.Quota
	for c := range a.Decision.Outcomes {
		if !a.mayTellOf(c) {
			continue
		}
		quotas := a.Decision.Outcomes[c].Quotas
		for l := range quotas {
			if best == nil || tighter(&quotas[l], best) {
				best, tightest = &quotas[l], quota{c, l}
			}
		}
	}
	return tightest, best != nil
}

func (a *Answer) mayTellOf(charge int) bool {
	if a.Refusal != nil {
		return charge == a.Refusal.Charge
	}
	return a.revealed(charge)
}

// tighter goes by the longer wait, then by less remaining, then by the later reset.
func tighter(q, than *limit.Quota) bool {
	return cmp.Or(cmp.Compare(q.Wait, than.Wait), cmp.Compare(than.Remaining, q.Remaining), cmp.Compare(q.Reset, than.Reset)) > 0
}

// addQuotaHeaders adds X-RateLimit-* and the IETF's RateLimit and RateLimit-Policy.
func (a *Answer) addQuotaHeaders() {
	at, found := a.tightest()
	if !found || !a.revealed(at.charge) {
		return
	}
	outcome := &a.Decision.Outcomes[at.charge]
	remaining, reset := max(outcome.Quotas[at.limit].Remaining, 0), outcome.Quotas[at.limit].Reset
	if outcome.Ban > 0 {
		remaining = 0
	}
	if outcome.Wait > 0 && outcome.Wait != limit.Never {
		reset = outcome.Wait
	}

	// The five values are cut from one string.
	var ends [4]int
	b := strconv.AppendInt(a.scratch[:0], a.Match.Charges[at.charge].Limits[at.limit].Capacity(), 10)
	ends[0] = len(b)
	b = strconv.AppendInt(b, remaining, 10)
	ends[1] = len(b)
	b = strconv.AppendInt(b, Seconds(reset), 10)
	ends[2] = len(b)
	// Drafts 8 to 11 of the IETF fields say r and t where draft 12 says a and w. Readers ignore the other pair.
	left, until := b[ends[0]:ends[1]], b[ends[1]:ends[2]]
	b = a.appendPolicyName(b, at)
	b = append(append(append(append(b, ";r="...), left...), ";t="...), until...)
	b = append(append(append(append(b, ";a="...), left...), ";w="...), until...)
	ends[3] = len(b)
	a.scratch = a.appendPolicies(b, at)
	all := string(a.scratch)
	a.Headers = append(a.Headers,
		rules.Header{Name: "x-ratelimit-limit", Value: all[:ends[0]]},
		rules.Header{Name: "x-ratelimit-remaining", Value: all[ends[0]:ends[1]]},
		rules.Header{Name: "x-ratelimit-reset", Value: all[ends[1]:ends[2]]},
		rules.Header{Name: "ratelimit", Value: all[ends[2]:ends[3]]},
		rules.Header{Name: "ratelimit-policy", Value: all[ends[3]:]})
}

// appendPolicies lists the tightest limit, then the others. Of a rule's several keys, one stands for all.
func (a *Answer) appendPolicies(b []byte, tightest quota) []byte {
	b, listed := a.appendPolicy(b, tightest), 1
	for _, r := range a.Results {
		c := r.Charge
		if c < 0 || !a.revealed(c) {
			continue
		}
		if r.Rule == a.Match.Hits[tightest.charge].Rule {
			c = tightest.charge
		}
		for l := range a.Match.Charges[c].Limits {
			if at := (quota{c, l}); at != tightest && listed < maxPolicies {
				b, listed = a.appendPolicy(append(b, ", "...), at), listed+1
			}
		}
	}
	return b
}

func (a *Answer) appendPolicy(b []byte, at quota) []byte {
	l := &a.Match.Charges[at.charge].Limits[at.limit]
	b = strconv.AppendInt(append(a.appendPolicyName(b, at), ";q="...), l.N, 10)
	if l.Window%time.Second == 0 {
		b = strconv.AppendInt(append(b, ";w="...), Seconds(l.Window), 10)
	}
	return b
}

// appendPolicyName appends the rule's name, and the window too if the rule has several limits.
func (a *Answer) appendPolicyName(b []byte, at quota) []byte {
	c := &a.Match.Charges[at.charge]
	b = append(append(b, '"'), c.Policy.Name...)
	if len(c.Limits) > 1 {
		b = limit.AppendDuration(append(b, '/'), c.Limits[at.limit].Window)
	}
	return append(b, '"')
}

// Seconds rounds up, so that a client that waits this long has waited enough.
func Seconds(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }

package engine

import (
	"net/http"
	"time"

	"extauthz/pkg/limit"
	"extauthz/pkg/rules"
)

// A Verdict is what one rule made of a request.
type Verdict uint8

// The verdicts.
const (
	// Allowed means that the rule had no objection, although another may have had.
	Allowed Verdict = iota
	// Denied means over a limit, or banned.
	Denied
	// ShadowDenied means that a shadow rule would have refused the request.
	ShadowDenied
	// Invalid means that the request could not be read as the rule needs: 400.
	Invalid
	// Unavailable means that the rule could not decide, and its on_error is deny: 503.
	Unavailable
	// Skipped means that the rule could not decide, and let the request by uncounted.
	Skipped
)

// VerdictNames lists the verdicts as logs and metrics spell them, indexed by [Verdict].
var VerdictNames = [...]string{"allowed", "denied", "shadow_denied", "invalid", "unavailable", "skipped"}

func (v Verdict) String() string { return VerdictNames[v] }

// Against reports whether the rule refused the request, or would have if it were enforced.
func (v Verdict) Against() bool { return v != Allowed && v != Skipped }

// An Answer is what to tell the client, and why.
type Answer struct {
	// Status is 200 if the request may pass, but a rule may also deny with 200. Headers go to the client either way.
	Status  int
	Headers []rules.Header
	Body    string
	// Ticket is set if an after_response rule charged the request. It is for [Engine.Settle].
	Ticket string

	// Results has one entry for each rule that had a say.
	Results []Result
	// Refusal is the result that refused the request, or nil.
	Refusal *Result

	// Match and Decision are the workings. Decision is zero if a fault refused the request uncharged.
	Match    rules.Match
	Decision limit.Decision

	scratch []byte
}

// A Result is one rule's say.
type Result struct {
	Rule    *rules.Rule
	Verdict Verdict
	// Charge indexes the rule's charge in Match.Charges, Match.Hits and Decision.Outcomes: of
	// several, the one with the longest wait. It is -1 for a fault, which has no charge.
	Charge int
	// Wait is how long until this rule would admit the request, or [limit.Never].
	Wait time.Duration
	// Reason says why the rule could not decide. It holds none of the caller's text.
	Reason string
}

// Allowed reports whether the request may pass.
func (a *Answer) Allowed() bool { return a.Refusal == nil && a.Status == http.StatusOK }

// Objection returns the result to report: the refusal, or else the first shadow denial, or nil.
func (a *Answer) Objection() *Result {
	if a.Refusal != nil {
		return a.Refusal
	}
	for i := range a.Results {
		if a.Results[i].Verdict == ShadowDenied {
			return &a.Results[i]
		}
	}
	return nil
}

// ID returns the id of the caller that a result is about, if there is one.
func (a *Answer) ID(r *Result) (limit.ID, bool) {
	if r.Charge < 0 {
		return limit.ID{}, false
	}
	return a.Match.Charges[r.Charge].ID, true
}

func (a *Answer) reset(hasher *limit.Hasher) {
	a.Status, a.Headers, a.Body, a.Ticket = 0, a.Headers[:0], "", ""
	a.Results, a.Refusal, a.Decision = a.Results[:0], nil, limit.Decision{}
	a.Match.Hasher = hasher
}

// judgeFaults gives a result to each rule that could not be applied.
func (a *Answer) judgeFaults() {
	for _, fault := range a.Match.Faults {
		verdict := Skipped
		if fault.Invalid {
			verdict = Invalid
		} else if fault.Rule.OnError == limit.Deny {
			verdict = Unavailable
		}
		a.addResult(Result{Rule: fault.Rule, Verdict: verdict, Charge: -1, Reason: fault.Reason})
	}
	a.chooseRefusal()
}

// judgeCharges gives a result to each rule that was charged.
func (a *Answer) judgeCharges(d limit.Decision) {
	a.Decision = d
	for i := range d.Outcomes {
		result := resultOf(&d.Outcomes[i])
		result.Rule, result.Charge = a.Match.Hits[i].Rule, i
		// A rule's charges stand together, and the worst of them speaks for it.
		if i > 0 && a.Match.Hits[i-1].Rule == result.Rule {
			last := len(a.Results) - 1
			if !result.worseThan(&a.Results[last]) {
				continue
			}
			a.Results = a.Results[:last]
		}
		a.addResult(result)
	}
	a.chooseRefusal()
}

func resultOf(o *limit.Outcome) Result {
	switch {
	case o.Wait > 0:
		return Result{Verdict: Denied, Wait: o.Wait}
	case o.Unavailable:
		return Result{Verdict: Unavailable, Reason: "the rate limiter's store is out of reach"}
	case o.Fallback && o.Quotas == nil:
		return Result{Verdict: Skipped}
	}
	return Result{Verdict: Allowed}
}

func (r *Result) worseThan(other *Result) bool {
	return r.Wait > other.Wait || other.Verdict == Allowed && r.Verdict != Allowed
}

func (a *Answer) addResult(r Result) {
	if r.Rule.Shadow && r.Verdict.Against() {
		r.Verdict = ShadowDenied
	}
	a.Results = append(a.Results, r)
}

// chooseRefusal prefers what the client can act on: its own mistake, then the longest wait.
func (a *Answer) chooseRefusal() {
	for i := range a.Results {
		r := &a.Results[i]
		if r.Verdict == Invalid {
			a.Refusal = r
			return
		}
		if (r.Verdict == Denied || r.Verdict == Unavailable) && (a.Refusal == nil || r.Wait > a.Refusal.Wait) {
			a.Refusal = r
		}
	}
}

package main

import (
	"fmt"
	"math"
	"time"

	"extauthz/internal/bench/load"
)

// embeddedCallers is how many callers the embedded store must hold before it evicts any.
const embeddedCallers = 500_000

// A quota is how many calls a right limiter admits of a caller who sends enough.
type quota struct{ least, most int }

// quota returns what each caller is due in a run between two times. It is one number, unless quota
// can come back in that time.
func (r run) quota(start, end time.Time) quota {
	limit := r.rates()[0]
	n, window := limit.n, limit.window()
	refill := int(float64(n) * float64(end.Sub(start)) / float64(window))
	switch {
	case r.server == nothing || r.admitsAll:
		return quota{math.MaxInt, math.MaxInt}
	case r.server == peer || r.algorithm == "calendar":
		return quota{n, n * int(1+end.Truncate(window).Sub(start.Truncate(window))/window)}
	case r.algorithm == "token_bucket":
		return quota{n, n + refill}
	case r.store == embedded && r.callers() > embeddedCallers:
		return quota{n, 2 * n} // A caller may be evicted between the load and the probe.
	case r.algorithm == "leaky_bucket":
		return quota{1, 2 + refill} // The last may be held past the end.
	}
	return quota{n, n * int(1+end.Sub(start)/window)}
}

// check reports a call that failed, or a caller who got more or less than the quota over the results
// together. The first result has the most callers.
func (q quota) check(results ...*load.Result) error {
	for _, r := range results {
		if r.Failed > 0 || r.Allowed+r.Denied == 0 {
			return fmt.Errorf("%d calls got a decision, and %d failed", r.Allowed+r.Denied, r.Failed)
		}
	}
	for key := range results[0].Callers {
		admitted, sent := 0, 0
		for _, r := range results {
			if key < len(r.Callers) {
				admitted += int(r.Callers[key].Allowed)
				sent += int(r.Callers[key].Allowed + r.Callers[key].Denied)
			}
		}
		if least, most := min(sent, q.least), min(sent, q.most); admitted < least || admitted > most {
			return fmt.Errorf("wrong answers: caller %d sent %d calls and had %d admitted, want %d to %d", key, sent, admitted, least, most)
		}
	}
	return nil
}

// probe returns a load that takes a few of l's callers past their limit, a call at a time. Under most
// workloads no caller gets that far, so a server that allowed everything, or lost count under load,
// would pass without it.
func (w *workload) probe(l load.Load) load.Load {
	const mostCalls = 600 // for each caller; the limits above it are those never meant to be reached
	keys := min(l.Keys, 3)
	return load.Load{
		Addr: l.Addr, TLS: l.TLS, Call: l.Call, Keys: keys, InOrder: true, InFlight: 1,
		Calls: keys * min(w.rates()[0].n+10, mostCalls), Duration: time.Minute,
	}
}

package redislimit

import (
	"context"
	"time"

	"extauthz/pkg/limit"
)

// A taking is a request on its way to a decision. It may take several jobs, each for some of the
// charges, picked by index: one for each slot of a cluster, and one more if Redis does not answer.
type taking struct {
	jobs    *jobPool
	charges []limit.Charge
	now     time.Time // by the Limiter's clock
	// By the real clock: when the request came, and when to stop waiting for this call to Redis.
	start, deadline time.Time
	// spare is how long the request can wait in all, for Redis or for its turn in a leaky bucket.
	spare time.Duration
	// crowded means that too many requests are held already.
	crowded bool
	// anyBans means that even a policy with no Ban of its own may have banned callers.
	anyBans bool
	purpose purpose

	outcomes []limit.Outcome
	denied   bool
	held     time.Duration
}

// A purpose is what a taking's jobs are to do.
type purpose uint8

const (
	// toCharge charges for good.
	toCharge purpose = iota
	// toChargeForNow gets a receipt for every charge, so that each can be given back.
	toChargeForNow
	// toLook changes nothing.
	toLook
)

func (l *Limiter) newTaking(ctx context.Context, charges []limit.Charge) taking {
	start := time.Now()
	t := taking{jobs: &l.jobs, charges: charges, start: start, now: start, spare: limit.MaxWindow, anyBans: l.handBans.possible(start)}
	if l.simulated {
		t.now = l.now()
	}
	if deadline, bounded := ctx.Deadline(); bounded {
		// The last quarter is for deciding without Redis, and for the answer's way back.
		t.spare = max(deadline.Sub(start)/4*3, 0)
	}
	t.deadline = start.Add(min(l.timeout, t.spare))
	return t
}

var fewPicks = []int{0, 1, 2, 3, 4, 5, 6, 7}

// firstPicks returns 0 to n-1, which must not be changed.
func firstPicks(n int) []int {
	picks := fewPicks[:min(n, len(fewPicks)):len(fewPicks)]
	for len(picks) < n {
		picks = append(picks, len(picks))
	}
	return picks
}

// fallBack starts a charge's outcome for when its counters are out of reach, given any ban known of.
func (t *taking) fallBack(i int, ban time.Duration) {
	p, o := t.charges[i].Policy, &t.outcomes[i]
	*o = limit.Outcome{Fallback: true, Ban: ban, Wait: ban, Unavailable: ban == 0 && p.OnError == limit.Deny}
	t.denied = t.denied || o.Denied() && !p.Shadow
}

func (t *taking) decision() limit.Decision {
	d := limit.Decision{Allowed: !t.denied, Outcomes: t.outcomes}
	if d.Allowed {
		d.Held = t.held
	}
	for i, c := range t.charges {
		if !c.Policy.Shadow {
			d.RetryAfter = max(d.RetryAfter, t.outcomes[i].Wait)
		}
	}
	return d
}

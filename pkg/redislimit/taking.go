package redislimit

import (
	"time"

	"extauthz/pkg/limit"
)

// A taking is a request on its way to a decision. It turns charges into jobs, and replies into
// outcomes, for all of the charges or for those picked by index.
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
	// looking means that nothing is to change.
	looking bool
	// undoable asks for a receipt for every charge, so that each can be given back.
	undoable bool
	// anyBans means that even a policy with no Ban of its own may have banned callers.
	anyBans bool

	outcomes []limit.Outcome
	denied   bool
	held     time.Duration
}

// startNoBan, in place of a ban's length, has the script honour a ban but start none.
const startNoBan = -1

var fewPicks = []int{0, 1, 2, 3, 4, 5, 6, 7}

// firstPicks returns 0 to n-1, which must not be changed.
func firstPicks(n int) []int {
	picks := fewPicks[:min(n, len(fewPicks)):len(fewPicks)]
	for len(picks) < n {
		picks = append(picks, len(picks))
	}
	return picks
}

func (t *taking) wantsReceipt(c *limit.Charge) bool { return t.undoable || c.Policy.Provisional }

// An unlimited charge always reads its ban, which also gives its job a key to be routed by.
func (t *taking) readsBan(c *limit.Charge) bool {
	return t.anyBans || c.Policy.Ban > 0 || len(c.Limits) == 0
}

// job asks the script for the picked charges.
func (t *taking) job(picks []int) *job {
	if c := &t.charges[picks[0]]; len(picks) == 1 && t.plain(c) {
		j := t.jobs.start("spend")
		j.number(c.Cost)
		j.limit(c, &c.Limits[0], t.now, t.spare)
		j.replies = 3
		return j
	}
	j := t.jobs.start("take")
	j.flag(t.denied)
	rules := int64(0)
	for n, i := range picks {
		if n == 0 || t.charges[picks[n-1]].Policy.Name != t.charges[i].Policy.Name {
			rules++
		}
		t.addCharge(j, &t.charges[i], rules)
	}
	return j
}

// plain reports whether the script's quicker operation, spend, can decide a charge.
func (t *taking) plain(c *limit.Charge) bool {
	return len(c.Limits) == 1 && 0 < c.Cost && c.Cost <= c.Limits[0].Capacity() &&
		!t.denied && !t.crowded && !t.readsBan(c) && !t.wantsReceipt(c)
}

// addCharge adds a charge to a job, given its rule's number within the job.
func (t *taking) addCharge(j *job, c *limit.Charge, rule int64) {
	// A request that finds no room to wait is denied, but that is not its caller's doing.
	maxHold, turnedAway := t.spare, t.crowded && mayHold(*c)
	if turnedAway {
		maxHold = 0
	}
	j.number(c.Cost)
	if t.readsBan(c) {
		ban := c.Policy.Ban.Milliseconds()
		if ban > 0 && (t.looking || turnedAway) {
			ban = startNoBan
		}
		j.number(ban)
		j.keys = append(j.keys, banKey(c.Policy.Name, c.ID))
		j.replies++
	} else {
		j.flag(false)
	}
	if c.Policy.Shadow {
		j.number(rule)
	} else {
		j.number(0)
	}
	j.flag(t.wantsReceipt(c))
	j.limits(c, t.now, maxHold)
	j.replies += 3 * len(c.Limits)
	if t.wantsReceipt(c) {
		j.replies += 2 * len(c.Limits)
	}
}

// read takes in the reply to job(picks) from the store that origin names.
func (t *taking) read(picks []int, reply []int64, origin uint64) {
	for _, i := range picks {
		c, o := &t.charges[i], &t.outcomes[i]
		if t.readsBan(c) {
			o.Ban, reply = duration(reply[0]), reply[1:]
			o.Wait = o.Ban
		}
		o.Quotas = make([]limit.Quota, len(c.Limits))
		var marks []int64
		for n := range o.Quotas {
			wait := duration(reply[0])
			o.Quotas[n] = limit.Quota{Wait: max(wait, 0), Remaining: reply[1], Reset: duration(reply[2])}
			o.Wait = max(o.Wait, wait)
			if !c.Policy.Shadow {
				t.held = max(t.held, -wait)
			}
			if reply = reply[3:]; t.wantsReceipt(c) {
				marks, reply = append(marks, reply[:2]...), reply[2:]
			}
		}
		t.denied = t.denied || o.Wait > 0 && !c.Policy.Shadow
		if len(marks) > 0 && marks[0] != 0 {
			o.Receipt = newReceipt(origin, c, marks).encode()
		}
	}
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

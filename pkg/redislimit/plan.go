package redislimit

import (
	"strconv"
	"time"

	"extauthz/pkg/limit"
)

// This file writes charges as the script's plans, and reads its replies. "The operations" in
// lua/limit.lua gives the fields of both.

// startNoBan, in place of a ban's length, has the script honour a ban but start none.
const startNoBan = -1

func (t *taking) wantsReceipt(c *limit.Charge) bool {
	return t.purpose == toChargeForNow || c.Policy.Provisional
}

// An unlimited charge always reads its ban, which also gives its job a key to be routed by.
func (t *taking) readsBan(c *limit.Charge) bool {
	return t.anyBans || c.Policy.Ban > 0 || len(c.Limits) == 0
}

// job asks the script for the picked charges.
func (t *taking) job(picks []int) *job {
	if c := &t.charges[picks[0]]; len(picks) == 1 && t.plain(c) {
		j := t.jobs.start("spend")
		j.number(c.Cost)
		j.addLimit(c, &c.Limits[0], t.now, t.spare)
		j.replies = 3
		return j
	}
	j := t.jobs.start("take")
	j.flag(t.denied || t.purpose == toLook)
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
	if t.purpose != toCharge || t.denied || t.crowded || t.readsBan(c) || c.Policy.Provisional {
		return false
	}
	return len(c.Limits) == 1 && 0 < c.Cost && c.Cost <= c.Limits[0].Capacity()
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
		if ban > 0 && (t.purpose == toLook || turnedAway) {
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
	j.addLimits(c, t.now, maxHold)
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

// number and flag each add a field to the plan.
func (j *job) number(n int64) { j.plan = strconv.AppendInt(append(j.plan, ','), n, 10) }
func (j *job) flag(on bool)   { j.plan = strconv.AppendBool(append(j.plan, ','), on) }

// addLimits adds a charge's limits to the plan, and their keys to the operands.
func (j *job) addLimits(c *limit.Charge, now time.Time, maxHold time.Duration) {
	j.flag(confirms(c.Policy))
	j.number(int64(len(c.Limits)))
	for i := range c.Limits {
		l := &c.Limits[i]
		j.addLimit(c, l, now, maxHold)
		if confirms(c.Policy) {
			j.keys = append(j.keys, confirmedKey(c.Policy.Name, c.ID, l))
		}
	}
}

// addLimit adds a limit's four fields to the plan, and its key to the operands.
func (j *job) addLimit(c *limit.Charge, l *limit.Limit, now time.Time, maxHold time.Duration) {
	j.keys = append(j.keys, counterKey(c.Policy.Name, c.ID, l))
	algorithm, window, start := l.Algorithm, l.Window, time.Time{}
	if algorithm == limit.Calendar {
		algorithm = limit.Fixed
		start, window = nearestPeriod(l, now)
	}
	j.plan = append(append(append(j.plan, `,"`...), algorithm.String()...), '"')
	j.number(l.N)
	j.number(window.Milliseconds())
	switch l.Algorithm {
	case limit.Sliding:
		j.number(int64(laneOf(l)))
	case limit.Calendar:
		j.number(start.UnixMilli())
	case limit.TokenBucket:
		j.number(l.Capacity())
	case limit.LeakyBucket:
		j.number(min(l.MaxDelay, maxHold).Milliseconds())
	default:
		j.flag(false)
	}
}

// confirms reports whether a policy keeps a second count, of confirmed outcomes, to ban by.
func confirms(p *limit.Policy) bool { return p.Provisional && p.Ban > 0 }

// duration reads a time span from the script's reply.
func duration(ms int64) time.Duration {
	const never = 1e15
	if ms >= never {
		return limit.Never
	}
	return time.Duration(ms) * time.Millisecond
}

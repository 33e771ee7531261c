package redislimit

import (
	"hash/maphash"
	"slices"
	"sync/atomic"
	"time"

	"extauthz/pkg/limit"
)

const (
	// denialSlots and maxDenialKeys bound the remembered denials to a few megabytes.
	denialSlots   = 8192
	maxDenialKeys = 32
	// denialLife is the longest that a reset can go unnoticed. It leaves a margin within a second.
	denialLife = 900 * time.Millisecond
)

// denials remembers recent denials, each under its whole job: every key, limit and cost. A job may
// sit in either of two slots, and a newcomer takes the one that lapses first.
type denials struct {
	seed  maphash.Seed
	slots [denialSlots]atomic.Pointer[denial]
}

type denial struct {
	seal     uint64
	plan     string
	keys     []key
	decision limit.Decision
	// The script ran between asked and answered. Lapsing is measured from the first, and waits
	// from the second, so that both err on the safe side.
	asked, answered, lapses time.Time
}

func newDenials() *denials { return &denials{seed: maphash.MakeSeed()} }

// seal hashes a job.
func (ds *denials) seal(j *job) uint64 {
	seal := maphash.Bytes(ds.seed, j.plan)
	for i := range j.keys {
		seal = seal*31 + maphash.Bytes(ds.seed, j.keys[i].id[:]) + maphash.String(ds.seed, j.keys[i].rule)
	}
	return seal
}

func (ds *denials) recall(seal uint64, j *job, now time.Time) (limit.Decision, bool) {
	for _, at := range [...]uint64{seal, seal ^ 1} {
		d := ds.slots[at%denialSlots].Load()
		if d != nil && d.seal == seal && now.Before(d.lapses) && !now.Before(d.asked) &&
			d.plan == string(j.plan) && slices.Equal(d.keys, j.keys) {
			return aged(d.decision, now.Sub(d.answered)), true
		}
	}
	return limit.Decision{}, false
}

// remember keeps a denial for as long as it is sure to stand.
func (ds *denials) remember(seal uint64, j *job, charges []limit.Charge, d limit.Decision, asked, answered time.Time) {
	var sure time.Duration
	for i, o := range d.Outcomes {
		switch p := charges[i].Policy; {
		case o.Fallback:
			return
		case p.Shadow:
		case p.Provisional && o.Wait != limit.Never:
			// A response that is still to come may give quota back at any moment.
			sure = max(sure, o.Ban)
		default:
			sure = max(sure, o.Wait)
		}
	}
	if sure == 0 || len(j.keys) > maxDenialKeys {
		return
	}
	slot, other := &ds.slots[seal%denialSlots], &ds.slots[(seal^1)%denialSlots]
	if a, b := slot.Load(), other.Load(); a != nil && a.seal != seal && (b == nil || b.seal == seal || b.lapses.Before(a.lapses)) {
		slot = other
	}
	// The script's clock drops a fraction of a millisecond, so a wait may end that much sooner.
	life := min(sure-time.Millisecond, denialLife)
	slot.Store(&denial{seal, string(j.plan), slices.Clone(j.keys), d, asked, answered, asked.Add(life)})
}

func (ds *denials) forget() {
	for i := range ds.slots {
		ds.slots[i].Store(nil)
	}
}

// aged returns a copy of d as it stands after some time.
func aged(d limit.Decision, age time.Duration) limit.Decision {
	age = max(age, 0)
	less := func(span *time.Duration) {
		if *span != limit.Never {
			*span = max(*span-age, 0)
		}
	}
	less(&d.RetryAfter)
	d.Outcomes = slices.Clone(d.Outcomes)
	for i := range d.Outcomes {
		o := &d.Outcomes[i]
		less(&o.Wait)
		less(&o.Ban)
		o.Quotas = slices.Clone(o.Quotas)
		for n := range o.Quotas {
			less(&o.Quotas[n].Wait)
			less(&o.Quotas[n].Reset)
		}
	}
	return d
}

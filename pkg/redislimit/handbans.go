package redislimit

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"extauthz/pkg/limit"
)

const (
	// bansBeacon is lit for as long as any ban made by [Limiter.Ban] lasts.
	bansBeacon = "bans"
	// A dark beacon is trusted for less than a second, so a ban reaches every Limiter within one.
	beaconTrust = 900 * time.Millisecond
	beaconPoll  = 400 * time.Millisecond
)

// handBans knows when no caller is banned by hand, which is nearly always. A policy with no Ban
// of its own then need not read a ban's key, which saves Redis about a sixth of a decision.
// Whenever that is not known, the key is read.
type handBans struct {
	start time.Time
	// clearUntil is measured from start.
	clearUntil atomic.Int64

	mu     sync.Mutex
	raised time.Time
}

func (h *handBans) possible(now time.Time) bool {
	return int64(now.Sub(h.start)) >= h.clearUntil.Load()
}

// raise is for a ban made by this Limiter, which holds at once.
func (h *handBans) raise() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.raised = time.Now()
	h.clearUntil.Store(0)
}

// sawDark records that the beacon was dark when asked.
func (h *handBans) sawDark(asked time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if asked.After(h.raised) {
		h.clearUntil.Store(int64(asked.Sub(h.start) + beaconTrust))
	}
}

func (l *Limiter) watchHandBans() {
	h := &l.handBans
	h.start = time.Now()
	if l.remote == nil {
		h.clearUntil.Store(math.MaxInt64) // nobody else can ban here
		return
	}
	if l.simulated {
		return // no real time passes between a ban and the request that it should deny
	}
	l.remote.tasks.Go(func() {
		for pause(l.remote.ctx, beaconPoll) {
			asked := time.Now()
			if o, err := l.look(limit.Charge{Policy: beaconPolicy(bansBeacon)}, l.remote.aside); err == nil && o.Ban == 0 {
				h.sawDark(asked)
			}
		}
	})
}

package redislimit

import (
	"math"
	"sync/atomic"
	"time"

	"extauthz/pkg/limit"
)

const (
	// bansBeacon is lit for as long as any ban made by [Limiter.Ban] lasts.
	bansBeacon = "bans"
	// beaconTrust is how long a dark beacon is relied on, and so how long making a ban takes.
	beaconTrust = 600 * time.Millisecond
	beaconPoll  = 250 * time.Millisecond
)

// handBans knows when no caller is banned by hand, which is nearly always. A policy with no Ban
// of its own then need not read a ban's key, which halves the keys that Redis looks up.
// Whenever that is not known, the key is read.
type handBans struct {
	start time.Time
	// clearUntil is measured from start.
	clearUntil atomic.Int64
}

func (h *handBans) possible(now time.Time) bool {
	return int64(now.Sub(h.start)) >= h.clearUntil.Load()
}

// announceBan returns once every Limiter reads ban keys, as they will for at least d.
func (l *Limiter) announceBan(d time.Duration) error {
	if l.remote == nil {
		l.handBans.clearUntil.Store(0)
		return nil
	}
	if err := l.Light(bansBeacon, d+time.Minute); err != nil {
		return err
	}
	if !l.simulated {
		time.Sleep(beaconTrust)
	}
	return nil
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
				h.clearUntil.Store(int64(asked.Sub(h.start) + beaconTrust))
			}
		}
	})
}

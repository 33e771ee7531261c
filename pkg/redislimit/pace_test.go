package redislimit

import (
	"sync/atomic"
	"testing"
	"time"

	"extauthz/internal/testbed"
	"extauthz/internal/testbed/faults"
)

func TestOnlyAFarServerThatKeepsUpGetsExtraTrips(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		took []time.Duration
		most int
		gap  time.Duration
	}{
		"not yet timed":           {nil, nearTrips, 0},
		"near":                    {[]time.Duration{ms}, nearTrips, 0},
		"near, after a slow dial": {[]time.Duration{9 * ms, ms / 10}, nearTrips, 0},
		"near, but busy":          {[]time.Duration{ms / 10, 10 * ms, 10 * ms}, nearTrips, 0},
		"3 ms away":               {[]time.Duration{4 * ms, 3 * ms, 4 * ms}, 6, ms / 2},
		"16 ms away":              {[]time.Duration{16 * ms}, mostTrips, ms},
		"far and busy":            {[]time.Duration{10 * ms, 21 * ms}, nearTrips, 0},
		"busy no longer":          {[]time.Duration{16 * ms, 50 * ms, 17 * ms}, mostTrips, ms},
		"too far to connect":      {[]time.Duration{17 * ms}, nearTrips, 0},
	} {
		p := pace{timeout: DefaultTimeout, underWay: nearTrips, departed: epoch}
		for _, took := range c.took {
			p.note(took)
		}
		for due, wanted := p.next(); wanted && p.underWay <= mostTrips; due, wanted = p.next() {
			if gap := due.Sub(p.departed); gap != c.gap {
				t.Errorf("%s: an extra trip is due after %v, want %v", name, gap, c.gap)
			}
			p.underWay, p.departed = p.underWay+1, due
		}
		if p.underWay != c.most {
			t.Errorf("%s: %d trips at once, want %d", name, p.underWay, c.most)
		}
	}
}

func TestAFarRedisGetsMoreTripsAndStaysExact(t *testing.T) {
	t.Parallel()
	proxy := faults.StartProxy(t, sharedRedis.Addr)
	proxy.Delay(50 * time.Millisecond)
	var watched atomic.Pointer[queue]
	var extra atomic.Bool
	r := onRealClock(t, Options{URL: "redis://" + proxy.Addr, OnBatch: func(int) {
		if q := watched.Load(); q != nil {
			q.mu.Lock()
			defer q.mu.Unlock()
			extra.CompareAndSwap(false, q.pace.underWay > nearTrips)
		}
	}})
	r.awaitUp()
	watched.Store(r.remote.link.Load().only.queue)
	caller := 0
	testbed.Eventually(t, "an extra trip", func() bool {
		caller++
		c := charge("api", caller, per(700, time.Hour))
		if got := together(4*maxBatchJobs, func(int) bool { return r.take(c).Allowed }); got != 700 {
			t.Fatalf("admitted %d, want 700", got)
		}
		return extra.Load()
	})
}

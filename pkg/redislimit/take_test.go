package redislimit

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"extauthz/internal/testbed"
	"extauthz/pkg/limit"
)

var allAlgorithms = []limit.Algorithm{limit.Sliding, limit.Fixed, limit.Calendar, limit.TokenBucket, limit.LeakyBucket}

func TestParallelRequestsOverTwoSidecars(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		sidecars := []*rig{r, r}
		if r.remote != nil {
			sidecars[1] = r.peer()
		}
		c := charge("api", "alice", per(40, time.Minute))
		if got := together(200, func(i int) bool { return sidecars[i%2].take(c).Allowed }); got != 40 {
			t.Fatalf("admitted %d, want 40", got)
		}
	})
}

func TestAllOrNothingOverManyCallersUnderLoad(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		// Each request shares a caller with others that name their callers in another order.
		const callers, each = 40, 30
		quota := func(rule string, caller int) limit.Charge { return charge(rule, caller%callers, per(each, time.Hour)) }
		var spent [callers]atomic.Int64
		together(callers*each, func(i int) bool {
			from, to := i%callers, i*7/3%callers
			if r.take(quota("from", from), quota("to", to)).Allowed {
				spent[from].Add(1)
			}
			return true
		})
		for caller := range callers {
			r.hasLeft(each-spent[caller].Load(), quota("from", caller))
		}
	})
}

func TestWindowEdge(t *testing.T) {
	everywhere(t, func(_ *testing.T, r *rig) {
		c := charge("api", "alice", per(100, time.Second))
		r.wait(662 * time.Millisecond) // a millisecond before a second ends
		r.admits(100, 100, c)
		r.wait(2 * time.Millisecond)
		r.admits(0, 100, c)
		r.wait(998 * time.Millisecond)
		r.admits(100, 101, c)
	})
}

func TestClockStepsBack(t *testing.T) {
	everywhere(t, func(_ *testing.T, r *rig) {
		for _, a := range allAlgorithms[:4] {
			c := charge("api", a, counting(a, 4, time.Minute))
			r.admits(3, 3, c)
			r.wait(-10 * time.Second)
			r.admits(1, 2, c)
			r.wait(10 * time.Second)
			r.admits(0, 4, c)
		}
		r.wait(time.Minute - time.Millisecond)
		r.denies(time.Millisecond, charge("api", limit.Sliding, per(4, time.Minute)))
	})
}

func TestDenialsSpendNothing(t *testing.T) {
	everywhere(t, func(_ *testing.T, r *rig) {
		for _, a := range allAlgorithms[:4] {
			all, route := charge("all", "everyone", counting(a, 10, time.Hour)), charge("route", a, per(3, time.Minute))
			r.admits(3, 5, all, route)
			r.hasLeft(7, all)
			r.admits(7, 50, all)
			all.Limits = []limit.Limit{counting(a, 20, time.Hour)}
			r.admits(10, 50, all)
		}
	})
}

func TestRulesDoNotShareCounters(t *testing.T) {
	everywhere(t, func(_ *testing.T, r *rig) {
		r.admits(10, 30, charge("wide", "alice", per(1000, time.Minute)), charge("narrow", "alice", per(10, time.Minute)))
	})
}

func TestShadow(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		trial := limit.Policy{Name: "trial", Shadow: true}
		shadow, enforced := under(trial, "alice", per(1, time.Minute)), charge("live", "bob", per(3, time.Minute))
		r.admits(1, 1, shadow, enforced)
		if d := r.take(shadow, enforced); !d.Allowed || d.RetryAfter != 0 || d.Outcomes[0].Wait != time.Minute {
			t.Fatalf("got %+v, want an allowed request that the shadow rule would have denied", d)
		}
		r.admits(1, 8, shadow, enforced)

		// As if enforced, a shadow rule is charged neither for a denied request nor for part of its own.
		fresh := under(trial, "carol", per(5, time.Minute))
		r.admits(0, 1, fresh, enforced)
		r.admits(1, 1, fresh, shadow)
		r.hasLeft(5, fresh)
	})
}

func TestBan(t *testing.T) {
	everywhere(t, func(_ *testing.T, r *rig) {
		login := limit.Policy{Name: "login", Ban: 15 * time.Minute}
		c := under(login, "alice", per(2, time.Minute))
		r.admits(2, 2, c)
		r.denies(15*time.Minute, c)
		r.wait(10 * time.Minute)
		r.denies(5*time.Minute, c)
		r.denies(5*time.Minute, under(login, "alice", per(100, time.Hour)))
		r.denies(5*time.Minute, under(login, "alice"))
		r.admits(1, 1, charge("login", "alice")) // taking the ban off the rule lifts its bans
		r.wait(5 * time.Minute)
		r.admits(2, 2, c)

		daily := under(login, "bob", per(1, limit.Day))
		r.admits(1, 2, daily)
		r.wait(time.Hour)
		r.denies(23*time.Hour, under(login, "bob"))
	})
}

func TestHopelessRequestsStartNoBan(t *testing.T) {
	everywhere(t, func(_ *testing.T, r *rig) {
		login := limit.Policy{Name: "login", Ban: time.Hour}
		for _, a := range allAlgorithms {
			c := under(login, a, counting(a, 5, time.Minute))
			r.denies(limit.Never, costing(6, c))
			r.denies(limit.Never, costing(0, under(login, a, counting(a, 0, time.Minute))))
			r.admits(1, 1, c)
		}
	})
}

func TestChargeThatIsGivenBackStartsNoBan(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		login := under(limit.Policy{Name: "login", Ban: time.Hour}, "alice", per(1, time.Minute))
		closed := charge("closed", "everyone", per(0, time.Minute))
		if n := together(30, func(int) bool { return r.take(login, closed).Outcomes[0].Denied() }); n > 0 {
			t.Fatalf("%d requests found the login rule spent", n)
		}
		r.admits(1, 1, login)
	})
}

func TestRememberedDenials(t *testing.T) {
	var calls atomic.Int64
	r := newRig(t, Options{URL: sharedRedis.URL(), OnBatch: func(int) { calls.Add(1) }})
	c := charge("api", "alice", per(1, time.Minute))
	r.admits(1, 100, c)
	r.wait(400 * time.Millisecond)
	r.denies(59600*time.Millisecond, c)
	if calls.Load() != 2 {
		t.Fatalf("a flood made %d script calls, want 2", calls.Load())
	}
	r.admits(1, 1, charge("api", "alice", per(100, time.Minute)))

	r.admits(0, 1, c)
	testbed.Must(t, r.peer().Reset(c))
	r.wait(time.Second)
	r.admits(1, 2, c)

	brief := charge("brief", "alice", per(1, 300*time.Millisecond))
	r.admits(1, 2, brief)
	r.wait(300 * time.Millisecond)
	r.admits(1, 2, brief)
}

func TestOverlappingCallsShareAScriptCall(t *testing.T) {
	var calls atomic.Int64
	queued := make(chan struct{})
	r := newRig(t, Options{URL: sharedRedis.URL(), OnBatch: func(int) { calls.Add(1); <-queued }})
	go func() {
		for r.queued() == 0 {
			time.Sleep(time.Millisecond)
		}
		time.Sleep(50 * time.Millisecond)
		close(queued)
	}()
	got := together(600, func(i int) bool { return r.take(charge("api", i%7, per(50, time.Minute))).Allowed })
	if got != 350 || calls.Load() > 300 {
		t.Fatalf("admitted %d in %d script calls, want 350 in far fewer than 600", got, calls.Load())
	}
}

func TestJobsOfEveryShapeShareABatch(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.skipBans(true)
		shapes := []limit.Charge{
			charge("one", "alice", per(20, time.Minute)),
			costing(2, charge("dearer", "alice", per(40, time.Minute))),
			charge("two", "alice", per(20, time.Minute), per(30, time.Hour)),
			under(limit.Policy{Name: "banning", Ban: time.Hour}, "alice", per(20, time.Minute)),
		}
		var admitted [4]atomic.Int64
		together(480, func(i int) bool {
			shape := i / 3 % len(shapes)
			if r.take(shapes[shape]).Allowed {
				admitted[shape].Add(1)
			}
			return true
		})
		for i, c := range shapes {
			if got := admitted[i].Load(); got != 20 {
				t.Errorf("%s admitted %d, want 20", c.Policy.Name, got)
			}
		}
	})
}

func TestThousandsOfChargesOnOneRequest(t *testing.T) {
	everywhere(t, func(_ *testing.T, r *rig) {
		var charges []limit.Charge
		for i := range 4100 {
			charges = append(charges, charge(fmt.Sprint("r", i), "alice", per(int64(4100-i), time.Minute)))
		}
		r.admits(1, 2, charges...)
	})
}

func TestLeakyBucketHolds(t *testing.T) {
	leaky := limit.Limit{Algorithm: limit.LeakyBucket, N: 1, Window: time.Minute, MaxDelay: 150 * time.Second}
	r := newRig(t, Options{})
	c := charge("drip", "alice", leaky)
	for turn := range time.Duration(3) {
		if d := r.take(c); !d.Allowed || d.Held != turn*time.Minute {
			t.Fatalf("got %+v, want a hold of %d minutes", d, turn)
		}
	}
	r.denies(30*time.Second, c)

	t.Run("not past the deadline", func(t *testing.T) {
		c := charge("drip", "bob", leaky)
		ctx, cancel := context.WithTimeout(background, time.Minute)
		defer cancel()
		r.admits(1, 1, c)
		if d, err := r.Take(ctx, []limit.Charge{c}); err != nil || d.Allowed {
			t.Fatalf("got %+v, %v; want a denial", d, err)
		}
	})
	t.Run("not too many", func(t *testing.T) {
		r.holds.count.Add(maxHeld)
		c := under(limit.Policy{Name: "drip", Ban: time.Hour}, "carol", leaky)
		r.admits(1, 2, c)
		r.holds.count.Add(-1)
		r.admits(1, 1, c)
		if mayHold(under(limit.Policy{Shadow: true}, "carol", leaky)) {
			t.Error("a shadow rule takes a place among the held")
		}
	})
	t.Run("not once released", func(t *testing.T) {
		r := onRealClock(t, Options{})
		r.ReleaseHeld()
		ctx, cancel := context.WithCancel(background)
		defer time.AfterFunc(testbed.Patience, cancel).Stop()
		r.admits(1, 1, c)
		if d, err := r.Take(ctx, []limit.Charge{c}); err != nil || !d.Allowed {
			t.Fatalf("got %+v, %v", d, err)
		}
	})
	t.Run("in real time", func(t *testing.T) {
		r := onRealClock(t, Options{})
		c := charge("drip", "dave", limit.Limit{Algorithm: limit.LeakyBucket, N: 20, Window: time.Second, MaxDelay: time.Second})
		start := time.Now()
		if r.admits(3, 3, c); time.Since(start) < 98*time.Millisecond {
			t.Fatalf("three requests 50 ms apart passed in %v", time.Since(start))
		}
	})
}

func TestMalformedCharges(t *testing.T) {
	r := newRig(t, Options{})
	sound := charge("api", "alice", per(1, time.Minute))
	for want, charges := range map[string][]limit.Charge{
		"no policy":       {{}},
		"a name is":       {charge("a{b}", "alice")},
		"the cost is":     {costing(-1, sound)},
		"the window is":   {charge("api", "alice", per(1, time.Microsecond))},
		"the limit is":    {charge("api", "alice", per(limit.MaxCount+1, time.Minute))},
		"a calendar":      {charge("api", "alice", counting(limit.Calendar, 1, time.Second))},
		"share a counter": {charge("api", "alice", per(1, time.Minute), per(2, time.Minute))},
		"charged twice":   {sound, sound},
		"stand together":  {sound, charge("other", "alice"), sound},
	} {
		if _, err := r.Take(background, charges); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	gone, cancel := context.WithCancel(background)
	cancel()
	if _, err := r.Take(gone, []limit.Charge{sound}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v for a caller that hung up", err)
	}
	r.admits(1, 1, sound)
}

func TestOperatorActions(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		c := charge("api", "alice", per(2, time.Minute), counting(limit.Fixed, 2, time.Hour))
		r.admits(1, 1, c)
		r.hasLeft(1, c)
		r.hasLeft(1, c)
		testbed.Must(t, r.Ban(c.Policy, c.ID, 10*time.Minute))
		r.denies(10*time.Minute, c)
		testbed.Must(t, r.Unban(c.Policy, c.ID))
		r.admits(1, 2, c)
		testbed.Must(t, r.Reset(c))
		r.admits(2, 3, c)

		testbed.Must(t, r.Light("seen", time.Minute))
		lit := r.Lit("seen")
		if r.wait(time.Minute); !lit || r.Lit("seen") {
			t.Error("a beacon is not lit for just as long as asked")
		}
	})
}

func TestBanByHandReachesAPeerThatWasSkippingBans(t *testing.T) {
	t.Parallel()
	r := onRealClock(t, Options{URL: sharedRedis.URL()})
	peer, c := r.peer(), charge("api", "alice", per(1e6, time.Hour))
	skipping := func() bool { return !r.handBans.possible(time.Now()) && !peer.handBans.possible(time.Now()) }
	testbed.Eventually(t, "both to find that there are no bans", skipping)
	testbed.Must(t, r.Ban(c.Policy, c.ID, time.Hour))
	r.admits(0, 1, c)
	peer.admits(0, 1, c)
	testbed.Must(t, r.Ban(c.Policy, idOf("bob"), time.Millisecond))
	if o, err := r.look(limit.Charge{Policy: beaconPolicy(bansBeacon)}, r.operate); err != nil || o.Ban < time.Hour {
		t.Errorf("the beacon has %v left, which a shorter ban cut short: %v", o.Ban, err)
	}
}

func TestLimitersInSeparateSynctestBubbles(t *testing.T) {
	for range 2 {
		synctest.Test(t, func(t *testing.T) {
			r, c := onRealClock(t, Options{}), charge("api", "alice", per(1, time.Hour))
			r.admits(1, 2, c)
			time.Sleep(time.Hour)
			r.admits(1, 2, c)
		})
	}
}

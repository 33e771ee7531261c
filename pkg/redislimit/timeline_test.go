package redislimit

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"extauthz/internal/testbed"
	"extauthz/pkg/limit"
)

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// randomLimit gives a limit that the script must follow to the millisecond.
func randomLimit(random *rand.Rand, a limit.Algorithm) limit.Limit {
	l := counting(a, pick[int64](random, 1, 3, 7, 40, 128, 70_001, limit.MaxCount-1),
		pick(random, 7*time.Millisecond, time.Second, time.Minute, 3*time.Hour, limit.Week, limit.Year))
	switch a {
	case limit.Sliding:
		l.N = min(l.N, 128)
	case limit.Calendar:
		l.Window = pick(random, time.Minute, time.Hour, limit.Day, limit.Week, limit.Month)
		l.Zone, _ = time.LoadLocation(pick(random, "UTC", "America/Santiago", "America/Havana", "Asia/Kathmandu", "Europe/Berlin"))
	case limit.TokenBucket:
		l.Burst = min(pick(random, 0, l.N*5, l.N/2), limit.MaxCount)
	case limit.LeakyBucket:
		l.MaxDelay = pick(random, 0, 100*time.Millisecond, l.Window/2).Truncate(time.Millisecond)
	}
	return l
}

// Each timeline has one to three limits of any algorithms, on different rules and callers.
func TestScriptFollowsTheModels(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		for seed := range uint64(45) {
			random := rand.New(rand.NewPCG(seed, 1))
			r.elapsed.Store(0)
			r.skipBans(seed%2 == 0)
			var models []*model
			for i := range 1 + seed%3 {
				models = append(models, &model{Limit: randomLimit(random, limit.Algorithm((seed/3+i*2)%5))})
			}
			for range 50 {
				followOneStep(t, r, random, seed, models)
			}
		}
	})
}

func followOneStep(t *testing.T, r *rig, random *rand.Rand, seed uint64, models []*model) {
	t.Helper()
	now := r.now().UnixMilli()
	charges, want := make([]limit.Charge, len(models)), true
	for i, m := range models {
		cost := pick(random, 1, 1, 0, 1+random.Int64N(m.N/3+1), 1+random.Int64N(m.N))
		charges[i] = costing(cost, charge(fmt.Sprint("r", seed, "-", i), i, m.Limit))
		want = want && m.fits(now, cost)
	}
	d := r.ask(charges...)
	if d.Allowed != want {
		t.Fatalf("seed %d: allowed = %v, want %v: %+v", seed, d.Allowed, want, d)
	}
	var held int64
	for i, m := range models {
		cost, q := charges[i].Cost, d.Outcomes[i].Quotas[0]
		if wait := q.Wait.Milliseconds(); q.Wait == limit.Never {
			if cost <= m.Capacity() {
				t.Fatalf("seed %d: %v never admits a cost of %d", seed, m.Limit, cost)
			}
		} else if !m.fits(now+wait, cost) || wait > 0 && m.fits(now+wait-1, cost) {
			t.Fatalf("seed %d: %v %v: the wait of %v is not the least that works", seed, m.Algorithm, m.Limit, q.Wait)
		}
		if want && m.Algorithm == limit.LeakyBucket {
			held = max(held, m.turn(now))
		}
		if want && cost > 0 {
			m.hits = append(m.hits, hit{now, cost})
		}
		if m.Algorithm != limit.LeakyBucket && (!m.fits(now, q.Remaining) || m.fits(now, q.Remaining+1)) {
			t.Fatalf("seed %d: %v %v: %d is not what remains", seed, m.Algorithm, m.Limit, q.Remaining)
		}
	}
	if d.Held.Milliseconds() != held {
		t.Fatalf("seed %d: held for %v, want %d ms", seed, d.Held, held)
	}
	window := pick(random, models...).Window
	pause := pick(random, 0, time.Millisecond, window/50, window/7, time.Duration(random.Int64N(int64(window))))
	if !want && d.RetryAfter < limit.Year && random.IntN(2) == 0 {
		pause = d.RetryAfter - pick(random, 0, time.Millisecond)
	}
	r.wait(pause.Truncate(time.Millisecond))
}

// Above 128, and across changes of tier, a sliding log may be late by 1/128 of the window but never early.
func TestLargeSlidingLimitsAreNeverOverAndBarelyLate(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		for seed, window := range []time.Duration{time.Second, 2 * time.Hour, limit.Year} {
			random := rand.New(rand.NewPCG(uint64(seed), 2))
			exact, late := &model{Limit: per(0, window)}, &model{Limit: per(0, window+window/128+time.Millisecond)}
			tiers, denials := []int64{128, 128, 300, 1e7}, 0
			for step := range 900 {
				n := tiers[step/75%len(tiers)]
				exact.N, late.N = n, n
				cost := pick(random, 1, 1, 1, 1+random.Int64N(n/40))
				now := r.now().UnixMilli()
				d := r.ask(costing(cost, charge("big", seed, exact.Limit)))
				switch wait := d.RetryAfter.Milliseconds(); {
				case d.Allowed && !exact.fits(now, cost):
					t.Fatalf("%v, step %d: over the limit", window, step)
				case d.Allowed:
					exact.hits = append(exact.hits, hit{now, cost})
					late.hits = exact.hits
				case !exact.fits(now+wait, cost) || late.fits(now+wait-1, cost):
					t.Fatalf("%v, step %d: a wait of %v is early, or more than a slice late", window, step, d.RetryAfter)
				default:
					denials++
				}
				r.wait(time.Duration(random.Int64N(int64(window / 100))).Truncate(time.Millisecond))
			}
			if denials == 0 || len(exact.hits) < 300 {
				t.Fatalf("%v: %d hits and %d denials test too little", window, len(exact.hits), denials)
			}
		}
	})
}

// An entry keeps only the low bytes of its time, so try the longest window of each width, and one more millisecond.
func TestSlidingEntriesKeepTheirTimes(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		for _, ms := range []time.Duration{1 << 16, 1<<16 + 1, 1 << 24, 1<<24 + 1, 1 << 32, 1<<32 + 1} {
			window := ms * time.Millisecond
			c := charge("api", "alice", per(3, window))
			for _, pause := range []time.Duration{time.Millisecond, window - 2*time.Millisecond, 0} {
				r.admits(1, 1, c)
				r.wait(pause)
			}
			r.denies(time.Millisecond, c)
			r.denies(2*time.Millisecond, costing(2, c))
			r.denies(window, costing(3, c))
		}
	})
}

// A count that outgrows its entry's width must widen the log, and must survive a report that lowers it.
func TestSlidingEntriesKeepTheirCounts(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		for _, large := range []int64{255, 256, 1<<16 - 1, 1 << 16, 1 << 24, 1 << 32} {
			hit := charge("hit", large, per(limit.MaxCount, time.Minute))
			reported := under(limit.Policy{Name: "reported", Provisional: true}, large, hit.Limits...)
			var receipts [][]byte
			for _, cost := range []int64{1, large, 1} {
				receipts = append(receipts, r.take(costing(cost, hit), costing(cost, reported)).Outcomes[1].Receipt)
				r.wait(time.Second)
			}
			testbed.Must(t, r.Settle(receipts[1], large-1))
			r.wait(58*time.Second - time.Millisecond)
			r.hasLeft(limit.MaxCount-large-1, hit)
			r.hasLeft(limit.MaxCount-large, reported)
			r.wait(time.Millisecond)
			r.hasLeft(limit.MaxCount-1, hit)
			r.hasLeft(limit.MaxCount-1, reported)
		}
	})
}

func TestCalendarBoundsFollowTheClocks(t *testing.T) {
	// Santiago and Havana change at midnight, and Apia skipped 30 December 2011.
	for name, year := range map[string]int{"America/Santiago": 2027, "America/Havana": 2027, "Europe/Berlin": 2040, "Asia/Kathmandu": 2028, "Pacific/Apia": 2011} {
		zone, err := time.LoadLocation(name)
		testbed.Must(t, err)
		for _, window := range []time.Duration{time.Minute, time.Hour, limit.Day, limit.Week, limit.Month} {
			m := &model{Limit: limit.Limit{Window: window, Zone: zone}}
			for now := time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC); now.Year() == year; now = now.Add(7*time.Hour + 1234567*time.Millisecond) {
				start, end, _ := calendarBounds(&m.Limit, now)
				first, after, period := start.UnixMilli(), end.UnixMilli(), m.period(now.UnixMilli())
				// The script must find that end even if our clock is well out from Redis's.
				for _, skew := range []time.Duration{0, window / 3, -window / 3} {
					from, length := nearestPeriod(&m.Limit, now.Add(skew))
					if found := from.Add((now.Sub(from) + length) / length * length); !found.Equal(end) {
						t.Fatalf("%s, per %v at %v, out by %v: ends at %v, want %v", name, window, now.In(zone), skew, found.In(zone), end.In(zone))
					}
				}
				if m.period(first) != period || m.period(first-1) == period || m.period(after-1) != period || m.period(after) == period {
					t.Fatalf("%s, per %v at %v: from %v until %v", name, window, now.In(zone), start.In(zone), end.In(zone))
				}
			}
		}
	}
}

func TestCalendarGoesByRedisClock(t *testing.T) {
	for _, skew := range []time.Duration{-10 * time.Minute, -45 * time.Second, 30 * time.Second, 10 * time.Minute} {
		r := newRig(t, Options{URL: sharedRedis.URL()})
		r.now = func() time.Time { return epoch.Add(skew) }
		c := charge("minute", "alice", counting(limit.Calendar, 1, time.Minute))
		r.admits(1, 1, c)
		r.denies(epoch.Truncate(time.Minute).Add(time.Minute).Sub(epoch), c)
	}
}

// An exact log that moves to a large tier gains an entry for each slice, and must merge to stay within 129.
func TestChangeOfTierKeepsEveryHit(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		const window = 128 * time.Minute
		small, large := charge("api", "alice", per(128, window)), charge("api", "alice", per(228, window))
		for range 128 {
			r.admits(1, 1, small)
			r.wait(time.Millisecond)
		}
		for spent := range int64(100) {
			r.wait(time.Minute)
			r.hasLeft(100-spent, large)
			r.admits(1, 1, large)
		}
		// The newest of the early hits merged, so the first is still exact.
		r.denies(28*time.Minute-128*time.Millisecond, large)
		r.wait(28 * time.Minute)
		r.hasLeft(128, large)
	})
}

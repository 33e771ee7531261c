package redislimit

import (
	"math/rand/v2"
	"testing"
	"time"

	"extauthz/internal/testbed"
	"extauthz/pkg/limit"
)

var settleable = allAlgorithms[:4]

func provisional(caller any, l limit.Limit) limit.Charge {
	return under(limit.Policy{Name: "llm", Provisional: true}, caller, l)
}

// receipt takes a charge that must pass.
func (r *rig) receipt(c limit.Charge) []byte {
	r.t.Helper()
	d := r.take(c)
	if !d.Allowed {
		r.t.Fatalf("denied: %+v", d)
	}
	return d.Outcomes[0].Receipt
}

func TestSettleDownUpAndOnce(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		replica := r
		if r.remote != nil {
			replica = r.peer()
		}
		for _, a := range settleable {
			c := costing(400, provisional(a, counting(a, 1000, time.Hour)))
			first, second := r.receipt(c), r.receipt(c)
			if d := r.take(c); d.Allowed || d.Outcomes[0].Receipt != nil {
				t.Fatalf("%v: got %+v, want a denial with no receipt", a, d)
			}
			testbed.Must(t, replica.Settle(first, 100))
			testbed.Must(t, r.Settle(first, 100))
			r.hasLeft(500, c)
			third := r.receipt(c) // the denial was not remembered
			testbed.Must(t, r.Settle(third, Keep))
			testbed.Must(t, r.Settle(second, 2000))
			testbed.Must(t, replica.Settle(second, 2000))
			r.hasLeft(-1500, c)

			wait := r.take(c).RetryAfter
			r.wait(wait - time.Millisecond)
			r.admits(0, 1, c)
			r.wait(time.Millisecond)
			r.admits(1, 1, c)
		}
	})
}

func TestLateReportsGiveNothingToALaterWindow(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		for _, a := range settleable {
			c := costing(10, provisional(a, counting(a, 10, time.Minute)))
			old := r.receipt(c)
			r.wait(time.Minute)
			late := r.receipt(c)
			testbed.Must(t, r.Settle(old, 0))
			r.hasLeft(0, c)

			r.wait(5 * time.Minute)
			testbed.Must(t, r.Settle(late, 14))
			r.hasLeft(6, c)
		}
	})
}

func TestBucketGivesBackOnlyWhatItHasNotRefilled(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		c := provisional("alice", counting(limit.TokenBucket, 100, 100*time.Second))
		first := r.receipt(costing(100, c))
		r.wait(60 * time.Second)
		r.receipt(costing(60, c))
		testbed.Must(t, r.Settle(first, 0))
		r.hasLeft(40, c)

		// The refill went to the earlier charge, so all of the later one is still owed.
		c = provisional("bob", c.Limits[0])
		r.receipt(costing(80, c))
		second := r.receipt(costing(20, c))
		r.wait(30 * time.Second)
		testbed.Must(t, r.Settle(second, 0))
		r.hasLeft(50, c)
	})
}

// With reports in any order, a counter holds what it would had each request's cost been known at once.
// A bucket may hold more, but never less.
func TestSettlingFollowsTheModels(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		for seed := range uint64(8) {
			random := rand.New(rand.NewPCG(seed, 3))
			m := &model{Limit: counting(pick(random, limit.Sliding, limit.TokenBucket), 100, time.Minute)}
			c := provisional(seed, m.Limit)
			var open []int
			var receipts [][]byte
			for range 120 {
				now := r.now().UnixMilli()
				if cost := 1 + random.Int64N(30); len(open) == 0 || random.IntN(5) < 3 {
					if d := r.take(costing(cost, c)); d.Allowed {
						open, receipts = append(open, len(m.hits)), append(receipts, d.Outcomes[0].Receipt)
						m.hits = append(m.hits, hit{now, cost})
					}
				} else {
					n := random.IntN(len(open))
					i, final := open[n], pick(random, 0, cost)
					open[n], open = open[len(open)-1], open[:len(open)-1]
					testbed.Must(t, r.Settle(receipts[i], final))
					if excess := final - m.hits[i].cost; excess > 0 {
						m.hits, receipts = append(m.hits, hit{now, excess}), append(receipts, nil)
					} else {
						m.hits[i].cost = final
					}
				}
				o, err := r.Usage(c)
				testbed.Must(t, err)
				left := o.Quotas[0].Remaining
				if left > 0 && !m.fits(now, left) || m.Algorithm == limit.Sliding && left != m.N-m.used(now) {
					t.Fatalf("seed %d, %v: %d left, which the model does not have", seed, m.Algorithm, left)
				}
				r.wait(time.Duration(pick(random, 0, random.IntN(6000))) * time.Millisecond)
			}
		}
	})
}

func TestOnlyConfirmedOutcomesBan(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		login := limit.Policy{Name: "login", Provisional: true, Ban: limit.Day}
		for _, a := range settleable {
			c := under(login, a, counting(a, 3, time.Hour))
			open := func() [][]byte { return [][]byte{r.receipt(c), r.receipt(c), r.receipt(c)} }
			unbanned := func() {
				t.Helper()
				if d := r.take(c); d.Allowed || d.Outcomes[0].Ban != 0 {
					t.Fatalf("%v: got %+v, want a denial without a ban", a, d)
				}
			}
			for _, success := range open() {
				testbed.Must(t, r.Settle(success, 0))
			}

			// Failures that are reported late still belong to the window in which they happened.
			slow := open()
			unbanned()
			r.wait(time.Hour)
			for _, failure := range slow {
				testbed.Must(t, r.Settle(failure, Keep))
			}
			pending := open()
			for _, i := range []int{2, 0, 0, 1} {
				unbanned()
				testbed.Must(t, r.Settle(pending[i], Keep))
			}
			r.denies(limit.Day, c)

			testbed.Must(t, r.Reset(c))
			open()
			unbanned()
		}
	})
}

func TestConfirmationsOutOfOrderKeepTheirTimes(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		c := under(limit.Policy{Name: "login", Provisional: true, Ban: time.Hour}, "alice", per(3, time.Minute))
		var receipts [][]byte
		for range 3 {
			receipts = append(receipts, r.receipt(c))
			r.wait(10 * time.Second)
		}
		for _, i := range []int{2, 0, 1} {
			testbed.Must(t, r.Settle(receipts[i], Keep))
		}
		r.wait(30 * time.Second)
		fourth := r.receipt(c)
		r.denies(10*time.Second, c)
		testbed.Must(t, r.Settle(fourth, Keep))
		r.denies(time.Hour, c)
	})
}

func TestAReportFromAheadOfTheClockRevivesNoOldOutcome(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		c := under(limit.Policy{Name: "login", Provisional: true, Ban: time.Hour}, "alice", per(2, time.Minute))
		testbed.Must(t, r.Settle(r.receipt(c), Keep))
		r.wait(66 * time.Second)
		second := r.receipt(c)
		r.wait(-7 * time.Second)
		testbed.Must(t, r.Settle(second, Keep))
		r.wait(8 * time.Second)
		r.admits(1, 1, c)
		r.denies(59*time.Second, c)
	})
}

func TestAnotherProcessCannotSettleALocalCharge(t *testing.T) {
	r := newRig(t, Options{})
	other, c := r.peer(), provisional("alice", per(1, time.Minute))
	other.receipt(c)
	if err := other.Settle(r.receipt(c), 0); err == nil {
		t.Error("no error")
	}
	other.hasLeft(0, c)
}

func FuzzSettle(f *testing.F) {
	zone, _ := time.LoadLocation("Asia/Tokyo")
	r := newRig(f, Options{})
	r.instance = 1
	for _, a := range settleable {
		f.Add(r.receipt(provisional(a, limit.Limit{Algorithm: a, N: 5, Window: time.Hour, Zone: zone})), int64(2))
	}
	f.Fuzz(func(t *testing.T, receipt []byte, final int64) {
		decoded, bad := decodeReceipt(receipt)
		if err := r.Settle(receipt, final); bad == nil && decoded.origin == r.instance && validCount(final) && err != nil {
			t.Fatalf("a receipt that decodes fails the script: %v", err)
		}
	})
}

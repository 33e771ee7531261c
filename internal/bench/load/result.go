package load

import (
	"math"
	"time"
)

// A Result is what came of a Load.
type Result struct {
	tally
	Callers []Caller      // by key, over the whole run
	Elapsed time.Duration // the whole run
	Timed   time.Duration // the part that PerSecond and Latency describe
}

// A Caller is the answers that one key got.
type Caller struct{ Allowed, Denied uint32 }

// stepsPerE makes latency buckets 0.5% wide, so that a run of any length takes the same memory.
const stepsPerE = 200

type tally struct {
	// Allowed, Denied and Failed count every call, warm-up included. One that got no decision failed.
	Allowed, Denied, Failed int

	timed   int
	latency [26 * stepsPerE]uint32 // by the logarithm of nanoseconds, up to three minutes
}

func (t *tally) time(d time.Duration) {
	t.timed++
	t.latency[min(int(math.Log(float64(max(d, 1)))*stepsPerE), len(t.latency)-1)]++
}

func (t *tally) add(o *tally) {
	t.Allowed += o.Allowed
	t.Denied += o.Denied
	t.Failed += o.Failed
	t.timed += o.timed
	for i, n := range &o.latency {
		t.latency[i] += n
	}
}

// PerSecond returns the rate of decisions.
func (r *Result) PerSecond() float64 { return float64(r.timed) / r.Timed.Seconds() }

// Latency returns the time within which a share of the calls, such as 0.99, was answered.
func (r *Result) Latency(share float64) time.Duration {
	left := int(math.Ceil(share * float64(r.timed)))
	for i, n := range &r.latency {
		if left -= int(n); left <= 0 && n > 0 {
			return time.Duration(math.Exp((float64(i) + 0.5) / stepsPerE))
		}
	}
	return 0
}

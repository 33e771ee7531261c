package monitor

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// durationBounds reach from a Check that needs no Redis to one that outlasts Envoy's patience.
var durationBounds = [...]time.Duration{
	25 * time.Microsecond, 100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond, 10 * time.Millisecond,
	25 * time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, time.Second,
}

// durations is a histogram that takes two atomic additions to update, and no retry loop as Prometheus's does.
type durations struct {
	sum     atomic.Uint64 // in nanoseconds
	buckets [len(durationBounds) + 1]atomic.Uint64
}

func (h *durations) observe(d time.Duration) {
	i := 0
	for i < len(durationBounds) && d > durationBounds[i] {
		i++
	}
	h.buckets[i].Add(1)
	h.sum.Add(uint64(max(d, 0)))
}

func (h *durations) count() (n uint64) {
	for i := range h.buckets {
		n += h.buckets[i].Load()
	}
	return n
}

func (s *stripes) durationHistogram() prometheus.Metric {
	cumulative, n := map[float64]uint64{}, uint64(0)
	for i := range len(durationBounds) + 1 {
		n += s.sum(func(s *stripe) uint64 { return s.durations.buckets[i].Load() })
		if i < len(durationBounds) {
			cumulative[durationBounds[i].Seconds()] = n
		}
	}
	micros := s.sum(func(s *stripe) uint64 { return s.durations.sum.Load() / 1000 })
	return prometheus.MustNewConstHistogram(durationDesc, n, float64(micros)/1e6, cumulative)
}

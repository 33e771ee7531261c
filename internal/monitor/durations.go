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
	sum     atomic.Int64
	buckets [len(durationBounds) + 1]atomic.Uint64
}

func (h *durations) observe(d time.Duration) {
	i := 0
	for i < len(durationBounds) && d > durationBounds[i] {
		i++
	}
	h.buckets[i].Add(1)
	h.sum.Add(int64(max(d, 0)))
}

func (h *durations) count() (n uint64) {
	for i := range h.buckets {
		n += h.buckets[i].Load()
	}
	return n
}

func (h *durations) metric(desc *prometheus.Desc) prometheus.Metric {
	cumulative, n := map[float64]uint64{}, uint64(0)
	for i, bound := range durationBounds {
		n += h.buckets[i].Load()
		cumulative[bound.Seconds()] = n
	}
	n += h.buckets[len(durationBounds)].Load()
	return prometheus.MustNewConstHistogram(desc, n, time.Duration(h.sum.Load()).Seconds(), cumulative)
}

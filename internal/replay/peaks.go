package replay

import (
	"maps"
	"math"
	"slices"
	"time"

	"extauthz/pkg/limit"
)

// slicesPerWindow bounds a caller's history, as it does a sliding counter's.
const slicesPerWindow = 128

// peaks finds the most that each caller asked for in any one window. A counter cannot tell: it
// stops at the limit, and so would only ever advise the limit that is there.
//
// Once there are too many callers, those whose window has emptied are folded into a histogram.
// One that returns then counts as another.
type peaks struct {
	window  int64
	callers map[limit.ID]*usage
	// Callers are folded when there are foldAt of them, which is at least room.
	room, foldAt int
	// histogram counts callers by their peak, rounded up to three digits.
	histogram map[int64]int64
	highest   int64
}

type usage struct {
	history    []hit
	used, peak int64
	first      [1]hit // most callers need no more
}

type hit struct{ time, cost int64 }

func newPeaks(window time.Duration, room int) *peaks {
	return &peaks{window: window.Milliseconds(), callers: map[limit.ID]*usage{}, room: room, foldAt: room, histogram: map[int64]int64{}}
}

func (p *peaks) add(now int64, id limit.ID, cost int64) {
	u := p.callers[id]
	if u == nil {
		if len(p.callers) >= p.foldAt {
			p.fold(now - p.window)
		}
		u = &usage{}
		u.history, p.callers[id] = u.first[:0], u
	}
	u.forget(now - p.window)
	u.add(hit{now, cost}, p.window/slicesPerWindow+1)
}

// forget drops the hits at or before a time.
func (u *usage) forget(until int64) {
	gone := 0
	for gone < len(u.history) && u.history[gone].time <= until {
		u.used -= u.history[gone].cost
		gone++
	}
	u.history = slices.Delete(u.history, 0, gone)
}

// add merges the hits of one instant and, once the history is full, those of one slice of time.
// Merged hits take the later time, so a peak may be overstated a little, but never understated.
func (u *usage) add(h hit, slice int64) {
	u.used += h.cost
	u.peak = max(u.peak, u.used)
	if n := len(u.history); n > 0 {
		last, full := &u.history[n-1], n > slicesPerWindow
		if last.time == h.time || full && last.time/slice == h.time/slice {
			*last = hit{h.time, last.cost + h.cost}
			return
		}
	}
	u.history = append(u.history, h)
}

// fold moves to the histogram the callers last seen at or before a time.
func (p *peaks) fold(seen int64) {
	for id, u := range p.callers {
		if u.history[len(u.history)-1].time <= seen {
			p.histogram[roundUp(u.peak)]++
			p.highest = max(p.highest, u.peak)
			delete(p.callers, id)
		}
	}
	p.foldAt = max(p.room, 2*len(p.callers))
}

// roundUp keeps three digits.
func roundUp(n int64) int64 {
	unit := int64(1)
	for n/unit >= 1000 {
		unit *= 10
	}
	return (n + unit - 1) / unit * unit
}

func (p *peaks) finish() Peak {
	p.fold(math.MaxInt64)
	peak := Peak{Highest: p.highest}
	for _, count := range p.histogram {
		peak.Callers += count
	}
	percentile := func(percent int64) int64 {
		rank := (peak.Callers*percent + 99) / 100
		for _, value := range slices.Sorted(maps.Keys(p.histogram)) {
			if rank -= p.histogram[value]; rank <= 0 {
				return min(value, p.highest)
			}
		}
		return 0
	}
	peak.Median, peak.P99 = percentile(50), percentile(99)
	return peak
}

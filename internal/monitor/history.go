package monitor

import (
	"time"

	"extauthz/internal/engine"
)

// History is kept as Steps counts, each over one Step.
const (
	Step  = 2 * time.Second
	Steps = 150
)

// The lines of a chart.
const (
	allowedLine = iota
	deniedLine
	shadowLine
	lines
)

// A history turns running totals into counts for each recent step. It holds no steps while all are zero.
type history struct {
	totals [lines]uint64 // at the last tick
	sums   [lines]uint64 // of steps
	steps  *[Steps][lines]uint32
}

func (h *history) record(tick int, totals [lines]uint64) {
	if h.steps == nil {
		if totals == h.totals {
			return
		}
		h.steps = new([Steps][lines]uint32)
	}
	step := &h.steps[tick%Steps]
	for line, total := range totals {
		// A total that is the difference of two counters can seem to step back.
		total = max(total, h.totals[line])
		count := uint32(total - h.totals[line])
		h.sums[line] += uint64(count) - uint64(step[line])
		step[line], h.totals[line] = count, total
	}
	if h.sums == [lines]uint64{} {
		h.steps = nil
	}
}

// A Chart has a count for each of the last [Steps] steps, oldest first, or none if all are zero.
type Chart struct {
	Allowed []uint32 `json:"allowed,omitempty"`
	// Denied includes answers of 400 and 503.
	Denied       []uint32 `json:"denied,omitempty"`
	ShadowDenied []uint32 `json:"shadow_denied,omitempty"`
}

func (h *history) chart(ticks int) Chart {
	var counts [lines][]uint32
	for line, sum := range h.sums {
		for i := 0; sum > 0 && i < Steps; i++ {
			counts[line] = append(counts[line], h.steps[(ticks+i)%Steps][line])
		}
	}
	return Chart{Allowed: counts[allowedLine], Denied: counts[deniedLine], ShadowDenied: counts[shadowLine]}
}

func (t *tally) totals() [lines]uint64 {
	return [lines]uint64{
		allowedLine: t.count(engine.Allowed) + t.count(engine.Skipped),
		deniedLine:  t.count(engine.Denied) + t.count(engine.Invalid) + t.count(engine.Unavailable),
		shadowLine:  t.count(engine.ShadowDenied),
	}
}

// tick takes a step of history, and logs the problems that began or ended in it.
func (m *Monitor) tick(now time.Time) {
	var changes []Unjudged
	m.mu.Lock()
	checks, refused := m.stripes.checks(), m.stripes.refused()
	before := m.traffic.totals
	m.traffic.record(m.ticks, [lines]uint64{allowedLine: checks - min(refused, checks), deniedLine: refused})
	if m.traffic.totals != before {
		m.lastCheck = now
	}
	for _, t := range m.currentTable().tallies {
		t.history.record(m.ticks, t.totals())
		if t.reviewProblem(now) {
			changes = append(changes, Unjudged{t.name, t.problem.reason})
		}
	}
	m.ticks++
	m.mu.Unlock()
	for _, change := range changes {
		m.logProblem(change)
	}
}

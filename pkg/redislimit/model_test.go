package redislimit

import (
	"math/big"
	"time"

	"extauthz/pkg/limit"
)

// A model is an algorithm at its plainest: it keeps every hit, and works each answer out afresh.
type model struct {
	limit.Limit
	hits []hit
}

type hit struct{ at, cost int64 }

func (m *model) fits(now, cost int64) bool {
	window := m.Window.Milliseconds()
	switch {
	case m.N == 0 || cost > m.Capacity():
		return false
	case m.Algorithm == limit.LeakyBucket:
		return m.turn(now) <= m.MaxDelay.Milliseconds()
	case m.Algorithm == limit.TokenBucket:
		debt := m.debt(now)
		return debt.Add(debt, times(cost, window)).Cmp(times(m.Capacity(), window)) <= 0
	}
	return m.used(now)+cost <= m.N
}

func (m *model) used(now int64) (used int64) {
	window, ends := m.Window.Milliseconds(), int64(0)
	if m.Algorithm == limit.Calendar {
		current := m.period(now)
		for i := len(m.hits) - 1; i >= 0 && m.period(m.hits[i].at) == current; i-- {
			used += m.hits[i].cost
		}
		return used
	}
	for _, h := range m.hits {
		if m.Algorithm == limit.Sliding || h.at >= ends {
			ends = h.at + window
		}
		if now < ends {
			used += h.cost
		}
	}
	return used
}

// period names a moment's calendar period by what the zone's clocks and calendars show.
func (m *model) period(at int64) any {
	t := time.UnixMilli(at).In(m.Zone)
	if m.Window == limit.Week {
		year, week := t.ISOWeek()
		return [2]int{year, week}
	}
	return t.Format(map[time.Duration]string{
		time.Minute: "2006-01-02 15:04 -0700", time.Hour: "2006-01-02 15 -0700", limit.Day: "2006-01-02", limit.Month: "2006-01",
	}[m.Window])
}

// debt is a bucket's tokens in use, times its window.
func (m *model) debt(now int64) *big.Int {
	debt, last := new(big.Int), int64(0)
	for _, h := range append(m.hits[:len(m.hits):len(m.hits)], hit{at: now}) {
		if debt.Sub(debt, times(h.at-last, m.N)).Sign() < 0 {
			debt.SetInt64(0)
		}
		debt, last = debt.Add(debt, times(h.cost, m.Window.Milliseconds())), h.at
	}
	return debt
}

// turn is the whole milliseconds until a leaky bucket is empty.
func (m *model) turn(now int64) int64 {
	debt := m.debt(now)
	return debt.Div(debt, big.NewInt(m.N)).Int64()
}

func times(a, b int64) *big.Int { return new(big.Int).Mul(big.NewInt(a), big.NewInt(b)) }

package rules

import (
	"slices"
	"strconv"

	"extauthz/pkg/limit"
	"extauthz/pkg/rules/internal/attr"
	"extauthz/pkg/rules/internal/canon"
	"extauthz/pkg/rules/internal/cond"
	"extauthz/pkg/rules/internal/rate"
)

// price returns the lowest limits and the largest cost among the tariffs that may apply.
func (m *Match) price(r *Rule) (limits []limit.Limit, cost int64, p *attr.Problem) {
	settled, p := m.findOverrides(r)
	if p != nil {
		return nil, 0, p
	}
	count := len(m.overrides)
	if !settled {
		count++ // the rule's own
	}
	// Usually there is nothing to merge, and the charge can share the rule's list.
	if t := m.tariffAt(r, 0); count == 1 && len(t.limits.read) == 0 {
		cost, p = m.costOf(t.cost)
		return t.limits.fixed, cost, p
	}
	start := len(m.limits)
	for i := range count {
		t := m.tariffAt(r, i)
		own, p := m.costOf(t.cost)
		if p != nil {
			return nil, 0, p
		}
		cost = max(cost, own)
		m.limits = mergeLimits(m.limits, start, t.limits.fixed...)
		for _, read := range t.limits.read {
			if p := m.mergeReadLimit(start, read, r.shape); p != nil {
				return nil, 0, p
			}
		}
	}
	return slices.Clip(m.limits[start:]), cost, nil
}

// tariffAt counts through the tariffs of m.overrides, and then comes to the rule's own.
func (m *Match) tariffAt(r *Rule, i int) *tariff {
	if i < len(m.overrides) {
		return &r.overrides[m.overrides[i]].tariff
	}
	return &r.tariff
}

// findOverrides sets m.overrides to those that may hold, up to the first that must, and reports whether one must.
func (m *Match) findOverrides(r *Rule) (settled bool, p *attr.Problem) {
	m.overrides = m.overrides[:0]
	if len(r.overrides) == 0 {
		return false, nil
	}
	candidates := r.overrideIndex.Search(&m.reader, m.overrides)
	m.overrides = candidates[:0] // filtered in place
	for _, i := range candidates {
		v := r.overrides[i].match.Judge(&m.reader)
		if v.Open() {
			return false, v.Problem
		}
		if v.Most != cond.No {
			m.overrides = append(m.overrides, i)
		}
		if v.Least == cond.Yes {
			return true, nil
		}
	}
	return false, nil
}

// mergeReadLimit merges into m.limits[start:] what an attribute holds and, if that may be absent or no limit, the fallback.
func (m *Match) mergeReadLimit(start int, read readLimit, shape limit.Limit) *attr.Problem {
	merge := func(value string) bool {
		if rate.IsUnlimited(value) {
			return true
		}
		l, ok := read.parse(value, shape)
		if ok {
			m.limits = mergeLimits(m.limits, start, l)
		}
		return ok
	}
	absent, p := m.reader.Each(read.from, attr.Unkeyed, func(_ int, v *attr.Reading) bool {
		if v.Members == nil {
			return merge(v.Cased)
		}
		usable := true
		for _, member := range v.Members[:min(len(v.Members), maxLimits)] {
			usable = merge(member) && usable
		}
		return usable
	})
	if absent {
		m.limits = mergeLimits(m.limits, start, read.fallback...)
	}
	return p
}

// parse reads a limit from an attribute's value. A bare number takes the fallback's window.
func (l *readLimit) parse(value string, shape limit.Limit) (limit.Limit, bool) {
	if canon.IsNumber(value) && len(l.fallback) > 0 {
		n, _ := strconv.ParseInt(value, 10, 64) // the greatest value on overflow
		shape.N, shape.Window = min(n, limit.MaxCount), l.fallback[0].Window
		return shape, true
	}
	parsed, err := rate.ParseLimit(value, shape)
	return parsed, err == nil
}

// mergeLimits adds one rule's limits to list[start:]. Two with the same window share a counter, so they become the lower.
func mergeLimits(list []limit.Limit, start int, more ...limit.Limit) []limit.Limit {
	for _, l := range more {
		i := start
		for i < len(list) && list[i].Window != l.Window {
			i++
		}
		if i == len(list) {
			list = append(list, l)
			continue
		}
		kept := &list[i]
		if kept.Burst != 0 || l.Burst != 0 {
			kept.Burst = min(kept.Capacity(), l.Capacity())
		}
		kept.N = min(kept.N, l.N)
	}
	return list
}

// costOf returns the largest cost under any reading. A value that is no number also counts as absent.
func (m *Match) costOf(c *cost) (largest int64, p *attr.Problem) {
	if len(c.from) == 0 {
		return c.fallback, nil
	}
	absent, p := m.reader.Each(c.from, attr.Unkeyed, func(term int, v *attr.Reading) bool {
		n, ok := rate.ReadCost(v.Cased)
		if c.from[term].Source.Kind() != limit.Verified {
			n = max(n, 1)
		}
		largest = max(largest, n)
		return ok
	})
	if absent {
		largest = max(largest, c.fallback)
	}
	return largest, p
}

package rules

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"extauthz/internal/text"
	"extauthz/pkg/limit"
)

// price returns the lowest limits and the largest cost among the tariffs that may apply.
func (m *Match) price(r *Rule) (limits []limit.Limit, cost int64, p *problem) {
	settled, p := m.findOverrides(r)
	if p != nil {
		return nil, 0, p
	}
	only := &r.tariff
	if len(m.overrides) == 1 && settled {
		only = &r.overrides[m.overrides[0]].tariff
	} else if len(m.overrides) > 0 {
		only = nil
	}
	if only != nil && len(only.limits.read) == 0 {
		cost, p = m.costOf(only.cost)
		return only.limits.fixed, cost, p
	}
	start := len(m.limits)
	for i := 0; i <= len(m.overrides) && p == nil; i++ {
		t := &r.tariff
		if i < len(m.overrides) {
			t = &r.overrides[m.overrides[i]].tariff
		} else if settled {
			break
		}
		var own int64
		if own, p = m.costOf(t.cost); p == nil {
			cost, p = max(cost, own), m.addLimits(start, r, t.limits)
		}
	}
	return m.limits[start:len(m.limits):len(m.limits)], cost, p
}

// findOverrides sets m.overrides to those that may hold, up to the first that must, and reports whether one must.
func (m *Match) findOverrides(r *Rule) (settled bool, p *problem) {
	if m.overrides = m.overrides[:0]; len(r.overrides) == 0 {
		return false, nil
	}
	candidates := m.search(r.overrideIndex, m.overrides)
	m.overrides = candidates[:0]
	for _, i := range candidates {
		v := m.judgeSelector(r.overrides[i].match)
		if v.least != v.most {
			return false, v.problem
		}
		if v.most != no {
			m.overrides = append(m.overrides, i)
		}
		if v.least == yes {
			return true, nil
		}
	}
	return false, nil
}

// addLimits merges a tariff's limits into m.limits[start:].
func (m *Match) addLimits(start int, r *Rule, from *limits) *problem {
	m.limits = mergeLimits(m.limits, start, from.fixed...)
	for _, read := range from.read {
		use := func(value string) bool {
			if isUnlimited(value) {
				return true
			}
			l, ok := read.parse(value, r.shape)
			if ok {
				m.limits = mergeLimits(m.limits, start, l)
			}
			return ok
		}
		absent, p := m.each(read.from, unkeyed, func(_ int, v *reading) bool {
			usable := v.members != nil || use(v.cased)
			for _, member := range v.members[:min(len(v.members), maxLimits)] {
				usable = use(member) && usable
			}
			return usable
		})
		if p != nil {
			return p
		}
		if absent {
			m.limits = mergeLimits(m.limits, start, read.fallback...)
		}
	}
	return nil
}

// parse reads a limit from an attribute's value. A bare number takes the fallback's window.
func (l *readLimit) parse(value string, shape limit.Limit) (limit.Limit, bool) {
	if text.IsNumber(value) && len(l.fallback) > 0 {
		n, _ := strconv.ParseInt(value, 10, 64) // the greatest value on overflow
		shape.N, shape.Window = min(n, limit.MaxCount), l.fallback[0].Window
		return shape, true
	}
	parsed, err := parseLimit(value, shape)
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
func (m *Match) costOf(c *cost) (largest int64, p *problem) {
	if len(c.from) == 0 {
		return c.fallback, nil
	}
	absent, p := m.each(c.from, unkeyed, func(term int, v *reading) bool {
		n, ok := readCost(v.cased)
		if c.from[term].kind() != limit.Verified {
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

// The numbers that a lenient parser finds at the start of a text.
var (
	leadingFloat = regexp.MustCompile(`^\d*\.?\d*([eE][+-]?\d+)?`)
	leadingRadix = regexp.MustCompile(`^0([xX][[:xdigit:]]+|[oO][0-7]+|[bB][01]+)`)
)

// readCost returns the most that an application may take s for, rounded up and brought into range:
// "1000x" and "1000e-3" are both 1000 to JavaScript's parseInt. It reports whether all of s is a number.
func readCost(s string) (int64, bool) {
	s = strings.TrimPrefix(strings.ReplaceAll(strings.TrimSpace(s), "_", ""), "+")
	most, ok := readFloat(s)
	if !text.IsNumber(s) {
		digits, _ := cutWhile(s, unicode.IsDigit)
		if !text.IsNumber(digits) {
			digits = new(text.Arena).Digits(digits)
		}
		whole, _ := readFloat(digits)
		leading, _ := readFloat(leadingFloat.FindString(s))
		most = max(most, whole, leading)
		if radix := leadingRadix.FindString(s); radix != "" {
			n, _ := strconv.ParseUint(radix, 0, 64) // the greatest value on overflow
			most = max(most, float64(n))
		}
	}
	return int64(math.Ceil(min(max(most, 0), limit.MaxCount))), ok
}

func readFloat(s string) (float64, bool) {
	f, err := strconv.ParseFloat(s, 64)
	if err != nil && !math.IsInf(f, 0) || math.IsNaN(f) {
		return 0, false
	}
	return f, true
}

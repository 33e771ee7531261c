package monitor

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"extauthz/internal/topk"
	"extauthz/pkg/limit"
)

// Denials are counted in a sketch for each recent period, so that yesterday's flood does not hide today's.
const (
	offenderPeriod   = time.Minute
	offenderPeriods  = int(Steps * Step / offenderPeriod)
	offenderCapacity = 256
)

type offender struct {
	rule *tally
	id   limit.ID
}

type offenders struct {
	mu      sync.Mutex
	periods []*topk.Sketch[offender] // the newest first; only that one changes
}

// add counts a denial, unless that would mean waiting. Counts are lower bounds in any case.
func (o *offenders) add(who offender) {
	if o.mu.TryLock() {
		o.periods[0].Add(who)
		o.mu.Unlock()
	}
}

func (s *stripes) rotateOffenders() {
	for i := range s.all {
		o := &s.all[i].offenders
		o.mu.Lock()
		kept := o.periods[:min(len(o.periods), offenderPeriods-1)]
		o.periods = append([]*topk.Sketch[offender]{topk.New[offender](offenderCapacity)}, kept...)
		o.mu.Unlock()
	}
}

func (o *offenders) entries() []topk.Entry[offender] {
	o.mu.Lock()
	entries, past := o.periods[0].Top(offenderCapacity), o.periods[1:]
	o.mu.Unlock()
	for _, period := range past {
		entries = append(entries, period.Top(offenderCapacity)...)
	}
	return entries
}

func (s *stripes) offenderCounts() map[offender]uint64 {
	counts := map[offender]uint64{}
	for i := range s.all {
		for _, e := range s.all[i].offenders.entries() {
			counts[e.Key] += e.Count
		}
	}
	return counts
}

// An Offender is a caller that one rule has denied in the last five minutes.
type Offender struct {
	Rule   string `json:"rule"`
	ID     string `json:"id"`
	Shadow bool   `json:"shadow,omitempty"`
	// Denials never overstates.
	Denials uint64 `json:"denials"`
}

func (m *Monitor) mostDenied(n int) []Offender {
	table, found := m.currentTable(), []Offender{}
	for who, count := range m.stripes.offenderCounts() {
		if name := who.rule.name; table.byName[name] == who.rule {
			found = append(found, Offender{Rule: name, ID: who.id.String(), Shadow: table.set.Rule(name).Shadow, Denials: count})
		}
	}
	slices.SortFunc(found, func(a, b Offender) int {
		return cmp.Or(cmp.Compare(b.Denials, a.Denials), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.ID, b.ID))
	})
	return found[:min(n, len(found))]
}

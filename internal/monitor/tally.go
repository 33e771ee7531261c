package monitor

import (
	"sync/atomic"

	"extauthz/internal/engine"
	"extauthz/pkg/rules"
)

// A tally is what is known of one rule. It lasts for as long as some rule has its name.
type tally struct {
	name string
	// stripes is allocated by itself, which aligns each to a cache line.
	stripes *[stripeCount]ruleStripe
	// logged counts the rule's lines in the denial log's current period.
	logged atomic.Int32
	// unjudged is why a request could not be judged, if there has been one since the last tick.
	unjudged atomic.Pointer[string]

	history history
	problem problem
}

type ruleStripe struct {
	verdicts [len(engine.VerdictNames)]atomic.Uint64
	missing  atomic.Uint64
	_        [8]byte // makes 64
}

func newTally(name string) *tally { return &tally{name: name, stripes: new([stripeCount]ruleStripe)} }

func (t *tally) count(v engine.Verdict) (n uint64) {
	for i := range t.stripes {
		n += t.stripes[i].verdicts[v].Load()
	}
	return n
}

func (t *tally) missingKeys() (n uint64) {
	for i := range t.stripes {
		n += t.stripes[i].missing.Load()
	}
	return n
}

// A table gives each rule of a set its tally. It never changes.
type table struct {
	set     *rules.Set
	tallies []*tally // by Rule.Index
	byName  map[string]*tally
	// removed takes the counts of Checks that were under way when their rule went. Nothing reads it.
	removed *tally
}

func newTable(set *rules.Set, previous *table) *table {
	t := &table{set: set, byName: make(map[string]*tally, len(set.Rules())), removed: newTally("")}
	for _, rule := range set.Rules() {
		kept := previous.byName[rule.Name]
		if kept == nil {
			kept = newTally(rule.Name)
		}
		t.tallies, t.byName[rule.Name] = append(t.tallies, kept), kept
	}
	return t
}

// currentTable returns the table of the engine's rules, which a Check may meet before ObserveReload does.
func (m *Monitor) currentTable() *table {
	for {
		t := m.table.Load()
		set := m.Engine.Rules()
		if t.set == set {
			return t
		}
		m.table.CompareAndSwap(t, newTable(set, t))
	}
}

// tallyOf returns the tally of a rule of any set, past or present.
func (m *Monitor) tallyOf(rule *rules.Rule) *tally {
	t := m.table.Load()
	if all := t.set.Rules(); rule.Index < len(all) && all[rule.Index] == rule {
		return t.tallies[rule.Index]
	}
	t = m.currentTable()
	if kept := t.byName[rule.Name]; kept != nil {
		return kept
	}
	return t.removed
}

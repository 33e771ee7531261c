package monitor

import (
	"cmp"
	"slices"
	"strings"

	"extauthz/internal/engine"
	"extauthz/pkg/rules"
)

// A RuleStatus is a rule and what it has been doing.
type RuleStatus struct {
	rules.Summary
	// LimitFromRequest means that the rule may have counters whose windows the file does not name.
	LimitFromRequest bool `json:"limit_from_request,omitempty"`
	// Verdicts and MissingKeys count from the start.
	Verdicts    map[string]uint64 `json:"verdicts"`
	MissingKeys uint64            `json:"missing_keys"`
	// Unjudged says why the rule cannot be judged, if it cannot.
	Unjudged string `json:"unjudged,omitempty"`
	Chart    Chart  `json:"chart"`
}

// Rules describes up to n of the rules whose names contain text, in any letter case, and says how many
// there are. A rule of exactly that name is first. The rest go by their recent denials, then traffic.
func (m *Monitor) Rules(text string, n int) (first []RuleStatus, matched int) {
	table := m.currentTable()
	exact, text := table.set.Rule(text), strings.ToLower(text)
	found := slices.DeleteFunc(slices.Clone(table.set.Rules()), func(r *rules.Rule) bool {
		return !strings.Contains(strings.ToLower(r.Name), text)
	})

	m.mu.Lock()
	defer m.mu.Unlock()
	slices.SortFunc(found, func(a, b *rules.Rule) int {
		x, y := &table.tallies[a.Index].history.sums, &table.tallies[b.Index].history.sums
		return cmp.Or(
			cmp.Compare(bit(b == exact), bit(a == exact)),
			cmp.Compare(y[deniedLine], x[deniedLine]),
			cmp.Compare(y[shadowLine], x[shadowLine]),
			cmp.Compare(y[allowedLine], x[allowedLine]),
			cmp.Compare(a.Index, b.Index),
		)
	})
	first = []RuleStatus{}
	for _, rule := range found[:min(n, len(found))] {
		first = append(first, m.ruleStatusLocked(rule, table.tallies[rule.Index]))
	}
	return first, len(found)
}

func (m *Monitor) ruleStatusLocked(rule *rules.Rule, t *tally) RuleStatus {
	s := RuleStatus{
		Summary: rule.Summary(), Verdicts: map[string]uint64{}, MissingKeys: t.missingKeys(),
		LimitFromRequest: rule.LimitFromAttribute(), Unjudged: t.problem.reason, Chart: t.history.chart(m.ticks),
	}
	for verdict, name := range engine.VerdictNames {
		s.Verdicts[name] = t.count(engine.Verdict(verdict))
	}
	return s
}

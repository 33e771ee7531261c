package monitor

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"extauthz/internal/engine"
	"extauthz/internal/jwt"
	"extauthz/pkg/rules"
)

// silencePatience is how long a sidecar that has had Checks may go without before it counts as silent.
const silencePatience = time.Minute

// maxListed bounds the lists in a [Status].
const maxListed = 10

// Status is a sidecar's health and recent traffic.
type Status struct {
	Host    string    `json:"host"`
	Version string    `json:"version"`
	Now     time.Time `json:"now"`
	Started time.Time `json:"started"`
	Rules   int       `json:"rules"`
	Reload  Reload    `json:"reload"`
	Store   Store     `json:"store"`

	// Checks, Refused and Fallbacks count from the start.
	Checks    uint64 `json:"checks"`
	Refused   uint64 `json:"refused"`
	Fallbacks uint64 `json:"fallbacks"`
	// LastCheck is right to within a [Step].
	LastCheck time.Time `json:"last_check,omitzero"`
	// Silent means that no Check has ever come, or none for a minute.
	Silent      bool    `json:"silent"`
	StepSeconds float64 `json:"step_seconds"`
	// Chart counts requests, however many rules each matched.
	Chart      Chart      `json:"chart"`
	MostDenied []Offender `json:"most_denied"`

	// ReportsMissing is [ReportsFix] while the access log seems not to be wired, and otherwise empty.
	ReportsMissing string `json:"reports_missing,omitempty"`
	// Unjudged has the first few of the UnjudgedRules.
	Unjudged      []Unjudged   `json:"unjudged,omitempty"`
	UnjudgedRules int          `json:"unjudged_rules"`
	Issuers       []jwt.Status `json:"issuers,omitempty"`
}

// Store is the state of the counters' store.
type Store struct {
	// Kind is "embedded", "redis", "sentinel" or "cluster".
	Kind      string `json:"kind"`
	Up        bool   `json:"up"`
	Nodes     []Node `json:"nodes,omitempty"`
	Evictions uint64 `json:"evictions"`
}

// A Node is one Redis server.
type Node struct {
	Address string    `json:"address"`
	Problem string    `json:"problem,omitempty"`
	Since   time.Time `json:"since,omitzero"`
}

// Status describes the sidecar. It asks nothing of Redis.
func (m *Monitor) Status() Status {
	table, store := m.currentTable(), m.Engine.Limiter.Status()
	s := Status{
		Host: m.host, Version: m.Version, Now: time.Now(), Started: m.started, Rules: len(table.tallies),
		Store:   Store{Kind: store.Store, Up: store.Up, Evictions: store.Evictions},
		Refused: m.stripes.refused(), Fallbacks: m.stripes.fallbacks(), Checks: m.stripes.checks(),
		StepSeconds: Step.Seconds(), MostDenied: m.mostDenied(maxListed), Issuers: m.Verifier.Status(),
	}
	for _, node := range store.Nodes {
		s.Store.Nodes = append(s.Store.Nodes, Node{Address: node.Address, Problem: node.Problem, Since: node.Since})
	}
	if m.reports.missing.Load() {
		s.ReportsMissing = ReportsFix
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	s.Reload, s.LastCheck, s.Chart = m.lastReload, m.lastCheck, m.traffic.chart(m.ticks)
	if s.Checks > m.traffic.totals[allowedLine]+m.traffic.totals[deniedLine] {
		s.LastCheck = s.Now
	}
	s.Silent = s.Now.Sub(s.LastCheck) >= silencePatience
	for _, t := range table.tallies {
		if t.problem.reason == "" {
			continue
		}
		if s.UnjudgedRules++; s.UnjudgedRules <= maxListed {
			s.Unjudged = append(s.Unjudged, Unjudged{t.name, t.problem.reason})
		}
	}
	return s
}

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
		return cmp.Or(cmp.Compare(bit(b == exact), bit(a == exact)), cmp.Compare(y[deniedLine], x[deniedLine]),
			cmp.Compare(y[shadowLine], x[shadowLine]), cmp.Compare(y[allowedLine], x[allowedLine]), a.Index-b.Index)
	})
	first = []RuleStatus{}
	for _, rule := range found[:min(n, len(found))] {
		t := table.tallies[rule.Index]
		s := RuleStatus{
			Summary: rule.Summary(), Verdicts: map[string]uint64{}, MissingKeys: t.missingKeys(),
			LimitFromRequest: rule.LimitFromAttribute(), Unjudged: t.problem.reason, Chart: t.history.chart(m.ticks),
		}
		for verdict, name := range engine.VerdictNames {
			s.Verdicts[name] = t.count(engine.Verdict(verdict))
		}
		first = append(first, s)
	}
	return first, len(found)
}

package monitor

import (
	"time"

	"extauthz/internal/jwt"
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
		s.LastCheck = s.Now // one has come since the last tick
	}
	s.Silent = s.Now.Sub(s.LastCheck) >= silencePatience
	for _, t := range table.tallies {
		if t.problem.reason == "" {
			continue
		}
		s.UnjudgedRules++
		if len(s.Unjudged) < maxListed {
			s.Unjudged = append(s.Unjudged, Unjudged{t.name, t.problem.reason})
		}
	}
	return s
}

// Package monitor watches a running sidecar: metrics, recent history, traces and the log of denials.
//
// A Check only adds to atomic counters. All else is worked out from them by [Monitor.Run], or when asked for.
package monitor

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"extauthz/internal/engine"
	"extauthz/internal/jwt"
	"extauthz/pkg/rules"
)

// Options configure a [Monitor]. All are required.
type Options struct {
	Engine   *engine.Engine
	Verifier *jwt.Verifier
	Log      *slog.Logger
	Version  string
}

// A Monitor is told what a sidecar does. It is safe for concurrent use.
type Monitor struct {
	Options
	host    string
	started time.Time
	tracer  *tracer // nil unless tracing is on

	table   atomic.Pointer[table]
	stripes *stripes
	batches prometheus.Histogram
	denials denialLog
	reports reports

	mu sync.Mutex // guards what follows, and each tally's history and problem
	// ticks counts the steps of history taken so far.
	ticks      int
	lastCheck  time.Time
	traffic    history
	lastReload Reload
}

// Reload is the state of the rules files.
type Reload struct {
	// LoadedAt is when the rules in force were loaded.
	LoadedAt time.Time `json:"loaded_at"`
	// Error says why the latest reload was refused. It is empty if that worked.
	Error string `json:"error,omitempty"`
}

// New returns a Monitor. It fails if the OTEL_* variables ask for tracing that it cannot give.
func New(ctx context.Context, o Options) (*Monitor, error) {
	tracer, err := newTracer(ctx, o)
	if err != nil {
		return nil, err
	}
	m := &Monitor{Options: o, started: time.Now(), tracer: tracer, stripes: newStripes(), batches: newBatchHistogram()}
	m.host, _ = os.Hostname() // it only labels the page
	m.lastReload.LoadedAt = m.started
	m.table.Store(newTable(o.Engine.Rules(), &table{}))
	m.denials.lines = make(chan denial, linesPerPeriod)
	return m, nil
}

// Run does the periodic work until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	// Each job has its own goroutine, since the log may block and the audit asks Redis.
	var jobs sync.WaitGroup
	jobs.Go(func() { every(ctx, Step, m.tick) })
	jobs.Go(func() { every(ctx, Step, m.auditReports) })
	jobs.Go(func() { every(ctx, offenderPeriod, func(time.Time) { m.stripes.rotateOffenders() }) })
	jobs.Go(func() { m.logDenials(ctx) })
	jobs.Wait()
}

func every(ctx context.Context, d time.Duration, f func(now time.Time)) {
	ticker := time.NewTicker(d)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			f(now)
		case <-ctx.Done():
			return
		}
	}
}

// Close flushes what is buffered.
func (m *Monitor) Close() {
	m.flushDenials()
	if m.tracer != nil {
		m.tracer.close()
	}
}

// ObserveCheck records an answer. The request and the answer are only valid during the call.
// Unless tracing is on, it neither waits nor allocates.
func (m *Monitor) ObserveCheck(ctx context.Context, r *rules.Request, a *engine.Answer, start time.Time) {
	s := m.stripes.local()
	// Holding a request for its turn is the rule's doing, and no sign of a slow limiter.
	s.durations.observe(time.Since(start) - a.Decision.Held)
	for i := range a.Results {
		result := &a.Results[i]
		t := m.tallyOf(result.Rule)
		t.stripes[s.index].verdicts[result.Verdict].Add(1)
		if result.Verdict.Against() {
			m.observeObjection(s, t, a, result)
		}
	}
	if a.Refusal != nil {
		s.refused.Add(1)
	}
	if fellBack(a) {
		s.fallbacks.Add(1)
	}
	m.observeMatch(s, &a.Match)
	if m.tracer != nil {
		m.tracer.record(ctx, r, a, start)
	}
}

func (m *Monitor) observeObjection(s *stripe, t *tally, a *engine.Answer, result *engine.Result) {
	id, known := a.ID(result)
	if result.Wait > 0 {
		s.offenders.add(offender{t, id})
	}
	if !m.denials.offer(t, denial{Result: *result, id: id, known: known}) {
		s.omitted.Add(1)
	}
}

func (m *Monitor) observeMatch(s *stripe, match *rules.Match) {
	var counted *rules.Rule
	for i := range match.Hits {
		if hit := &match.Hits[i]; hit.Missing && hit.Rule != counted {
			m.tallyOf(hit.Rule).stripes[s.index].missing.Add(1)
			counted = hit.Rule
		}
	}
	for i := range match.Faults {
		if fault := &match.Faults[i]; !fault.Invalid {
			m.tallyOf(fault.Rule).noteUnjudged(fault.Reason)
		}
	}
}

func fellBack(a *engine.Answer) bool {
	for i := range a.Decision.Outcomes {
		if a.Decision.Outcomes[i].Fallback {
			return true
		}
	}
	return false
}

// ObserveBatch records a script call.
func (m *Monitor) ObserveBatch(jobs int) { m.batches.Observe(float64(jobs)) }

// ObserveReload records a reload. After a success, the engine already has the new rules.
func (m *Monitor) ObserveReload(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil {
		m.lastReload.Error = err.Error()
		return
	}
	m.lastReload = Reload{LoadedAt: time.Now()}
	m.currentTable()
}

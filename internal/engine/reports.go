package engine

import (
	"sync/atomic"
	"time"
)

// reportPatience is how long tickets may go without any report before the access log counts as unwired.
const reportPatience = 30 * time.Second

// reportsBeacon tells replicas that one of them gets reports. Envoy keeps a log stream on one
// replica, so the others may rightly see none.
const reportsBeacon = "reports"

// reportWatch notices when after_response rules are charging and no report comes.
type reportWatch struct {
	expected, arrived atomic.Bool
	since             time.Time // when an audit first found a report owed
}

func (w *reportWatch) expect() { raise(&w.expected) }
func (w *reportWatch) arrive() { raise(&w.arrived) }

// raise only reads a flag that is already up, which costs other cores nothing.
func raise(flag *atomic.Bool) {
	if !flag.Load() {
		flag.Store(true)
	}
}

// AuditReports reports whether tickets have been issued for half a minute with no report, to this
// replica or to any other on its Redis. One goroutine should call it every few seconds.
func (e *Engine) AuditReports(now time.Time) (missing bool) {
	w := &e.reports
	expected := w.expected.Swap(false)
	switch {
	case w.arrived.Swap(false):
		w.since = time.Time{}
		// Without Redis the others are not told, and may warn for as long as it is away.
		_ = e.Limiter.Light(reportsBeacon, 2*reportPatience)
	case w.since.IsZero():
		if expected {
			w.since = now
		}
	case !e.awaitsReports() || e.Limiter.Lit(reportsBeacon):
		w.since = time.Time{}
	}
	return !w.since.IsZero() && now.Sub(w.since) >= reportPatience
}

func (e *Engine) awaitsReports() bool {
	for _, rule := range e.Rules().Rules() {
		if rule.Provisional {
			return true
		}
	}
	return false
}

package monitor

import (
	"sync/atomic"
	"time"
)

// ReportsFix says what to do when after_response rules get no reports.
const ReportsFix = "Add Envoy's gRPC access log (envoy.access_loggers.http_grpc) to the listener, " +
	"pointed at the same cluster as ext_authz. envoy/envoy.yaml has the block, and docs/after-response.md explains it."

// reports is what is known of Envoy's access log.
type reports struct {
	settled, failed atomic.Uint64
	missing         atomic.Bool
	// failure is why a report could not be applied, if there has been one since the last was logged.
	failure       atomic.Pointer[string]
	failureLogged time.Time
}

// ObserveReport records an access log report, and why it could not be applied.
func (m *Monitor) ObserveReport(err error) {
	if err == nil {
		m.reports.settled.Add(1)
		return
	}
	m.reports.failed.Add(1)
	cause := err.Error()
	m.reports.failure.Store(&cause)
}

func (m *Monitor) auditReports(now time.Time) {
	missing := m.Engine.AuditReports(now)
	switch was := m.reports.missing.Swap(missing); {
	case missing && !was:
		m.Log.Warn("after_response rules are charging, but no access log report arrives, so no charge is corrected", "fix", ReportsFix)
	case was && !missing:
		m.Log.Info("access log reports are no longer missing")
	}
	m.logReportFailure(now)
}

// logReportFailure writes at most a line a minute.
func (m *Monitor) logReportFailure(now time.Time) {
	r := &m.reports
	if now.Sub(r.failureLogged) < time.Minute {
		return
	}
	if cause := r.failure.Swap(nil); cause != nil {
		r.failureLogged = now
		m.Log.Warn("some access log reports could not be applied, so their charges stay", "error", *cause)
	}
}

// Package monitor watches a running sidecar: metrics, traces and the log of denials.
package monitor

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"extauthz/internal/engine"
	"extauthz/internal/jwt"
	"extauthz/pkg/rules"
)

// Options configure a [Monitor].
type Options struct {
	Engine   *engine.Engine
	Verifier *jwt.Verifier
	Log      *slog.Logger
	Version  string
}

// A Monitor is told what a sidecar does. It is safe for concurrent use.
type Monitor struct{ Options }

// New returns a Monitor.
func New(_ context.Context, o Options) (*Monitor, error) { return &Monitor{o}, nil }

// Run does the periodic work until ctx ends.
func (m *Monitor) Run(context.Context) {}

// Close flushes what is buffered.
func (m *Monitor) Close() {}

// ObserveCheck records an answer. The request and the answer are only valid during the call.
func (m *Monitor) ObserveCheck(context.Context, *rules.Request, *engine.Answer, time.Time) {}

// ObserveBatch records a script call.
func (m *Monitor) ObserveBatch(int) {}

// ObserveReport records an access log report, and why it could not be applied.
func (m *Monitor) ObserveReport(error) {}

// ObserveReload records a reload. After a success, the engine already has the new rules.
func (m *Monitor) ObserveReload(error) {}

// MetricsHandler serves /metrics.
func (m *Monitor) MetricsHandler() http.Handler { return promhttp.Handler() }

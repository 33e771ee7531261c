// Package admin serves the admin API and page.
package admin

import (
	"log/slog"
	"net/http"
	"net/http/pprof"

	"extauthz/internal/engine"
	"extauthz/internal/monitor"
)

// Options configure the handler.
type Options struct {
	Engine  *engine.Engine
	Monitor *monitor.Monitor
	Verify  func(token string) (map[string]any, error)
	// Token, if set, must accompany every API call. Without one, the listener is on loopback.
	Token string
	Log   *slog.Logger
}

type server struct{ Options }

// NewHandler returns the admin listener's handler.
func NewHandler(o Options) http.Handler {
	s := &server{o}
	mux := http.NewServeMux()
	for pattern, handler := range map[string]http.HandlerFunc{
		"GET /debug/pprof/":        pprof.Index,
		"GET /debug/pprof/profile": pprof.Profile,
		"GET /debug/pprof/trace":   pprof.Trace,
	} {
		mux.Handle(pattern, s.private(handler))
	}
	return s.guard(mux)
}

// Package admin serves the admin API and page.
package admin

import (
	"log/slog"
	"net/http"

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

// NewHandler returns the admin listener's handler.
func NewHandler(Options) http.Handler { return http.NewServeMux() }

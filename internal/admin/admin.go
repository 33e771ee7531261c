// Package admin serves the admin API and page, and has the client that the admin commands use.
// The API is described in docs/admin-api.md.
package admin

import (
	"cmp"
	"embed"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"strconv"

	"extauthz/internal/engine"
	"extauthz/internal/monitor"
)

//go:embed page
var files embed.FS

// Options configure the handler.
type Options struct {
	Engine  *engine.Engine
	Monitor *monitor.Monitor
	// Verify checks the bearer token of a request that is being explained.
	Verify func(token string) (map[string]any, error)
	// Token, if set, must accompany every API call. Without one, the listener is on loopback.
	Token string
	Log   *slog.Logger
}

type server struct{ Options }

// NewHandler returns the admin listener's handler.
func NewHandler(o Options) http.Handler {
	s := &server{o}
	mux := http.NewServeMux()
	// Whatever may hold a caller's key is a POST, so that it stays out of URLs, histories and proxies' logs.
	// There is no /debug/pprof/cmdline, since the command line may hold Redis's password.
	for pattern, handler := range map[string]http.HandlerFunc{
		"GET /api/status":          s.status,
		"GET /api/rules":           s.rules,
		"POST /api/usage":          post(s.usage),
		"POST /api/reset":          post(s.reset),
		"POST /api/ban":            post(s.ban),
		"POST /api/unban":          post(s.unban),
		"POST /api/explain":        post(s.explain),
		"GET /debug/pprof/":        pprof.Index,
		"GET /debug/pprof/profile": pprof.Profile,
		"GET /debug/pprof/trace":   pprof.Trace,
	} {
		mux.Handle(pattern, s.private(handler))
	}
	page, _ := fs.Sub(files, "page") // fails only for an invalid name
	mux.Handle("GET /{$}", http.FileServerFS(page))
	mux.Handle("GET /{file}", http.FileServerFS(page))
	return s.guard(mux)
}

func (s *server) status(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, s.Monitor.Status())
}

// A ruleList is the first few of the rules that a search matched.
type ruleList struct {
	Matched int                  `json:"matched"`
	Rules   []monitor.RuleStatus `json:"rules"`
}

func (s *server) rules(w http.ResponseWriter, r *http.Request) {
	n, err := strconv.Atoi(cmp.Or(r.FormValue("limit"), "100"))
	if err != nil || n < 0 {
		writeError(w, failf(http.StatusBadRequest, "limit is not a whole number, zero or more"))
		return
	}
	var list ruleList
	list.Rules, list.Matched = s.Monitor.Rules(r.FormValue("name"), n)
	writeJSON(w, http.StatusOK, list)
}

package admin

import (
	"bytes"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"extauthz/internal/engine"
	"extauthz/internal/jwt"
	"extauthz/internal/monitor"
	"extauthz/internal/testbed"
	"extauthz/pkg/redislimit"
	"extauthz/pkg/rules"
)

// A fixture is the handler on a real engine, whose clock stands still.
type fixture struct {
	http.Handler
	t      *testing.T
	engine *engine.Engine
	log    bytes.Buffer
}

func newFixture(t *testing.T, text, token string) *fixture {
	t.Helper()
	set := testbed.ParseRules(t, text)
	limiter, err := redislimit.New(redislimit.Options{Now: func() time.Time { return time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC) }})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = limiter.Close() })
	f := &fixture{t: t, engine: engine.New(set, limiter, nil)}
	log := slog.New(slog.NewTextHandler(&f.log, nil))
	verifier := jwt.New(log, time.Now)
	t.Cleanup(verifier.Close)
	m, err := monitor.New(t.Context(), monitor.Options{Engine: f.engine, Verifier: verifier, Log: log})
	if err != nil {
		t.Fatal(err)
	}
	f.Handler = NewHandler(Options{Engine: f.engine, Monitor: m, Verify: verifier.Verify, Token: token, Log: log})
	return f
}

// ask takes a request line such as "GET /api/status", and headers as "Name: value".
func (f *fixture) ask(line, body string, headers ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(line, " ")
	r := httptest.NewRequest(method, "http://127.0.0.1:9193"+path, strings.NewReader(body))
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			r.Host = value
		} else {
			r.Header.Set(name, value)
		}
	}
	w := httptest.NewRecorder()
	f.ServeHTTP(w, r)
	return w
}

// want makes a call, and checks that it succeeds with each piece of text in its answer.
func (f *fixture) want(call, body string, pieces ...string) {
	f.t.Helper()
	w := f.ask("POST /api/"+call, body)
	for _, piece := range pieces {
		if w.Code != http.StatusOK || !strings.Contains(w.Body.String(), piece) {
			f.t.Errorf("%s %s answered %d %swant %s", call, body, w.Code, w.Body, piece)
		}
	}
}

// send has the engine answer a caller's requests, and gives the last status.
func (f *fixture) send(times int, path, key string, claims map[string]any) int {
	f.t.Helper()
	var a engine.Answer
	r := rules.Request{Method: "GET", Path: path, Peer: "198.51.100.7", Headers: []rules.Header{{Name: "x-key", Value: key}}, Claims: claims}
	for range times {
		if err := f.engine.Check(f.t.Context(), &r, &a); err != nil {
			f.t.Fatal(err)
		}
	}
	return a.Status
}

const someRules = `
client_ip: peer
rules:
  - {name: login, match: {path: /login}, key: ip, limit: 2/hour, ban: 2h}
  - {name: api, match: {path: /api}, key: header.x-key or ip, limit: [3/hour, 50/day]}
  - {name: pair, match: {path: /pair}, key: [ip, digits(header.x-key)], limit: 1/hour}
  - {name: everyone, match: {path: /everyone}, limit: 9/hour}
  - {name: tenant, match: {path: /tenant}, key: header.x-key, limit: jwt.rate or 5/minute, algorithm: calendar}
  - name: plans
    match: {path: /plans}
    key: header.x-key
    limit: 0/hour
    overrides: [{match: {jwt.plan: pro}, limit: 100/hour}, {match: {jwt.plan: staff}, limit: unlimited}]
`

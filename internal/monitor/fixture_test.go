package monitor

import (
	"context"
	"log/slog"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"extauthz/internal/engine"
	"extauthz/internal/jwt"
	"extauthz/internal/testbed"
	"extauthz/pkg/redislimit"
	"extauthz/pkg/rules"
)

// A fixture is a Monitor on a real engine.
type fixture struct {
	*Monitor
	t   testing.TB
	log *testbed.Log
}

func newFixture(t testing.TB, text string) *fixture {
	t.Helper()
	f := &fixture{t: t, log: &testbed.Log{}}
	log := slog.New(slog.NewTextHandler(f.log, nil))
	limiter, err := redislimit.New(redislimit.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = limiter.Close() })
	o := Options{Engine: engine.New(testbed.ParseRules(t, text), limiter, nil), Verifier: jwt.New(log, time.Now), Log: log, Version: "test"}
	t.Cleanup(o.Verifier.Close)
	if f.Monitor, err = New(t.Context(), o); err != nil {
		t.Fatal(err)
	}
	return f
}

// running is newFixture with the periodic work going, for use under simulate.
func running(t *testing.T, text string) *fixture {
	f := newFixture(t, text)
	go f.Run(t.Context())
	return f
}

func request(path, key string) *rules.Request {
	return &rules.Request{Method: "POST", Host: "example.com", Path: path, Headers: []rules.Header{{Name: "x-key", Value: key}}}
}

// decide answers a request without telling the Monitor.
func (f *fixture) decide(r *rules.Request) *engine.Answer {
	a := new(engine.Answer)
	if err := f.Engine.Check(context.Background(), r, a); err != nil {
		f.t.Error(err)
	}
	return a
}

func (f *fixture) send(times int, r *rules.Request) (last *engine.Answer) {
	for range times {
		start := time.Now()
		last = f.decide(r)
		f.ObserveCheck(context.Background(), r, last, start)
	}
	return last
}

func (f *fixture) reload(text string) {
	f.Engine.SetRules(testbed.ParseRules(f.t, text))
	f.ObserveReload(nil)
}

func (f *fixture) scrape() string {
	w := httptest.NewRecorder()
	f.MetricsHandler().ServeHTTP(w, httptest.NewRequest("GET", "/metrics", nil))
	if w.Code != 200 {
		f.t.Errorf("/metrics answered %d: %s", w.Code, w.Body)
	}
	return w.Body.String()
}

// wantSeries takes whole lines of /metrics, less their "extauthz_".
func (f *fixture) wantSeries(lines ...string) {
	f.t.Helper()
	text := f.scrape()
	for _, line := range lines {
		if !strings.Contains(text, "\nextauthz_"+line+"\n") {
			f.t.Errorf("no series %s in\n%s", line, text[:strings.Index(text, "# HELP go_")])
		}
	}
}

func (f *fixture) wantLogged(times int, text string) {
	f.t.Helper()
	if got := strings.Count(f.log.String(), text); got != times {
		f.t.Errorf("%q is logged %d times, want %d:\n%s", text, got, times, f.log)
	}
}

func (f *fixture) idOf(rule, key string) string {
	ids, err := f.Engine.Rules().Rule(rule).IDs(nil, []string{key})
	if err != nil {
		f.t.Fatal(err)
	}
	return ids[0].String()
}

const someRules = `
rules:
  - {name: api, match: {path: /api}, key: header.x-key, limit: 2/hour}
  - {name: trial, match: {path: /api}, key: header.x-key, limit: 1/hour, shadow: true}
  - {name: sms, match: {path: /sms}, key: body.phone, limit: 100/hour}
  - {name: strict, match: {path: /strict}, key: body.phone, limit: 1/hour, on_error: deny}
  - {name: login, match: {path: /login}, key: header.x-key, limit: 100/hour, after_response: {count: [401]}}
  - {name: closed, match: {path: /closed}, key: header.x-key, limit: 0/s}
`

func withBody(path string, state rules.BodyState, body string) *rules.Request {
	r := request(path, "k")
	r.Body, r.BodyState = body, state
	return r
}

package main

import (
	"context"
	"encoding/xml"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	auth "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"extauthz/internal/bench/load"
	"extauthz/internal/testbed"
	"extauthz/pkg/rules"
)

// A counter admits each API key so many times. It is a limiter that can be made to be wrong.
type counter struct {
	admits, failsAt int

	mu   sync.Mutex
	seen map[string]int
}

func (c *counter) take(key string) (allowed bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.seen[key]++; c.seen[key] == c.failsAt {
		return false, errors.New("broken")
	}
	return c.seen[key] <= c.admits, nil
}

func (c *counter) Check(_ context.Context, r *auth.CheckRequest) (*auth.CheckResponse, error) {
	allowed, err := c.take(r.GetAttributes().GetRequest().GetHttp().GetHeaders()["x-api-key"])
	code := map[bool]codes.Code{true: codes.OK, false: codes.ResourceExhausted}[allowed]
	return &auth.CheckResponse{Status: status.New(code, "").Proto()}, err
}

func (c *counter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if allowed, err := c.take(r.Header.Get("x-api-key")); err != nil {
		http.Error(w, "broken", http.StatusServiceUnavailable)
	} else if !allowed {
		http.Error(w, "slow down", http.StatusTooManyRequests)
	}
}

func TestWrongAnswersDoNotScore(t *testing.T) {
	w := &workload{limits: []rate{{10, "day"}}}
	for name, c := range map[string]struct {
		admits, failsAt int
		want            string
	}{
		"right":             {10, 0, ""},
		"one too many":      {11, 0, "had 11 admitted, want 10 to 10"},
		"one too few":       {9, 0, "had 9 admitted, want 10 to 10"},
		"allows everything": {1000, 0, "sent 25 calls and had 25 admitted"},
		"fails some calls":  {10, 2, "20 failed"},
	} {
		l, server := listen(t), grpc.NewServer()
		auth.RegisterAuthorizationServer(server, &counter{admits: c.admits, failsAt: c.failsAt, seen: map[string]int{}})
		go func() { _ = server.Serve(l) }()
		t.Cleanup(server.Stop)
		app := testbed.StartUpstream(t, (&counter{admits: c.admits, failsAt: c.failsAt, seen: map[string]int{}}).ServeHTTP)

		for protocol, l := range map[string]load.Load{
			"gRPC":             {Addr: l.Addr().String(), Call: load.Check(load.Request{Body: jsonBody(40_000)})},
			"gRPC on schedule": {Addr: l.Addr().String(), Call: load.Check(load.Request{Headers: map[string]string{"x-api-key": load.Key}}), Rate: 5000},
			"HTTP":             {Addr: app, Call: load.HTTP(load.Request{})},
		} {
			// No caller reaches the limit before the probe.
			l.Keys, l.InOrder, l.InFlight, l.Calls, l.Duration = 20, true, 8, 100, time.Minute
			result, err := l.Run()
			testbed.Must(t, err)
			probed, err := w.probe(l).Run()
			testbed.Must(t, err)
			err = run{w, ours}.quota(time.Time{}, time.Time{}).check(result, probed)
			if (err == nil) != (c.want == "") || (err != nil && !strings.Contains(err.Error(), c.want)) {
				t.Errorf("%s over %s: %v, want %q", name, protocol, err, c.want)
			}
		}
	}
}

func TestOnlyClockWindowsGiveQuotaBackEarly(t *testing.T) {
	start := time.Date(2027, 1, 1, 0, 0, 58, 0, time.UTC)
	for r, want := range map[run]quota{
		{&workload{}, ours}:                          {100, 100},
		{&workload{}, peer}:                          {100, 200},
		{&workload{algorithm: "token_bucket"}, ours}: {100, 106},
	} {
		if got := r.quota(start, start.Add(4*time.Second)); got != want {
			t.Errorf("%s %s: %v, want %v", r.server, r.algorithm, got, want)
		}
	}
}

func TestFallbackDoesNotScore(t *testing.T) {
	const reloaded = "extauthz_rules_last_reload_successful 1\n"
	for text, passes := range map[string]bool{
		reloaded + "extauthz_fallbacks_total 0\n": true,
		reloaded: false,
		reloaded + "extauthz_fallbacks_total 12\n":                                                    false,
		reloaded + "extauthz_fallbacks_total{rule=\"a\"} 0\nextauthz_fallbacks_total{rule=\"b\"} 1\n": false,
	} {
		addr := testbed.StartUpstream(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(text)) })
		if err := checkMetrics(&testbed.Sidecar{Metrics: addr}); (err == nil) != passes {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestLoadStaysOnLoopback(t *testing.T) {
	// Without keys it would be refused anyway, so nothing is ever sent.
	if _, err := (load.Load{Addr: "192.0.2.1:9191"}).Run(); err == nil || !strings.Contains(err.Error(), "loopback") {
		t.Errorf("Run: %v, want a refusal", err)
	}
}

func TestEveryWorkloadHasValidRules(t *testing.T) {
	for _, r := range append(headline(), extras()...) {
		if _, err := rules.Parse(rules.File{Name: r.label, Data: []byte(r.workload.rules())}); err != nil {
			t.Error(err)
		}
	}
}

func TestReport(t *testing.T) {
	rows := headline()
	many := rows[0].workload
	rs := results{
		{many, ours}: {{decisions: 9e5, redisCPU: 8, memory: 30}, {decisions: 1e5, redisCPU: 8, memory: 30}, {decisions: 1, redisCPU: 8, memory: 30}},
		{many, peer}: {{decisions: 3e5, redisCPU: 10}, {decisions: 4e4, redisCPU: 10}, {decisions: 1, redisCPU: 10}},
	}
	table := markdown(rows, rs)
	for _, want := range []string{
		"| Decisions/s | 100,000 | 40,000 | envoyproxy/ratelimit | 2.50 | ≥ 2 | ≥ 3 | must met |",
		"| 8 | 10 | envoyproxy/ratelimit | 0.80 | ≤ 0.7 | ≤ 0.4 | **missed** |",
		"| 30 |  |  |  | ≤ 80 | ≤ 40 | aim met |",
		"| - | - | envoyproxy/ratelimit | - | ≥ 2 | ≥ 3.5 | **run failed** |",
	} {
		if !strings.Contains(table, want) {
			t.Errorf("no %q in:\n%s", want, table)
		}
	}

	path := filepath.Join(t.TempDir(), "chart.svg")
	testbed.Must(t, saveChart(path, rows, rs))
	svg, err := os.ReadFile(path)
	testbed.Must(t, err)
	var chart struct {
		Bars []string `xml:"g>text"`
	}
	testbed.Must(t, xml.Unmarshal(svg, &chart))
	if got := strings.Join(chart.Bars, "; "); got != "extauthz; envoyproxy/ratelimit; 100,000 (2.5×); 40,000" {
		t.Errorf("the chart shows %s", got)
	}
}

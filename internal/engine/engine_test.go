package engine

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"extauthz/internal/testbed"
	"extauthz/pkg/redislimit"
	"extauthz/pkg/rules"
)

type rig struct {
	*Engine
	t   *testing.T
	now time.Time
}

// newRig serves a list of rules in flow style, on a stopped clock.
func newRig(t *testing.T, redisURL, list string) *rig {
	t.Helper()
	r := &rig{t: t, now: time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)}
	limiter, err := redislimit.New(redislimit.Options{URL: redisURL, Timeout: testbed.Patience, Now: func() time.Time { return r.now }})
	testbed.Must(t, err)
	t.Cleanup(func() { _ = limiter.Close() })
	r.Engine = New(testbed.ParseRules(t, "rules: ["+list+"]"), limiter, nil)
	return r
}

func headers(lines ...string) (list []rules.Header) {
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		list = append(list, rules.Header{Name: name, Value: value})
	}
	return list
}

func (r *rig) send(lines ...string) *Answer {
	return r.check(&rules.Request{Method: "POST", Path: "/", Headers: headers(lines...)})
}

func (r *rig) check(request *rules.Request) *Answer {
	r.t.Helper()
	a := &Answer{}
	if err := r.Check(context.Background(), request, a); err != nil {
		r.t.Fatal(err)
	}
	return a
}

func (r *rig) want(a *Answer, status int, lines ...string) {
	r.t.Helper()
	if diff := cmp.Diff(headers(lines...), a.Headers); diff != "" || a.Status != status {
		r.t.Errorf("status %d, want %d; headers (-want +got):\n%s", a.Status, status, diff)
	}
}

func header(a *Answer, name string) string {
	for _, h := range a.Headers {
		if h.Name == name {
			return h.Value
		}
	}
	return ""
}

func TestHeadersFollowTheTightestLimit(t *testing.T) {
	r := newRig(t, "", `{name: all, limit: 50/hour}, {name: api, limit: [2/second, 3/minute]}, {name: trial, limit: 1/day, shadow: true}`)
	r.want(r.send(), 200, "x-ratelimit-limit: 2", "x-ratelimit-remaining: 1", "x-ratelimit-reset: 1",
		`ratelimit: "api/1s";r=1;t=1;a=1;w=1`, `ratelimit-policy: "api/1s";q=2;w=1, "all";q=50;w=3600, "api/1m";q=3;w=60`)
	r.now = r.now.Add(1500 * time.Millisecond)
	r.send()
	if a := r.send(); !a.Allowed() || header(a, "x-ratelimit-limit") != "3" || a.Objection().Verdict != ShadowDenied {
		t.Errorf("with both limits spent, got %+v; want the one that lasts longer, and a shadow denial", a.Headers)
	}
	a := r.send()
	r.want(a, 429, "x-ratelimit-limit: 3", "x-ratelimit-remaining: 0", "x-ratelimit-reset: 59",
		`ratelimit: "api/1m";r=0;t=59;a=0;w=59`, `ratelimit-policy: "api/1m";q=3;w=60, "all";q=50;w=3600, "api/1s";q=2;w=1`,
		"x-envoy-ratelimited: true", "retry-after: 59", "content-type: application/problem+json")
	var problem map[string]any
	if err := json.Unmarshal([]byte(a.Body), &problem); err != nil || problem["status"] != 429.0 ||
		!cmp.Equal(problem["violated-policies"], []any{"api/1s", "api/1m"}) {
		t.Errorf("body %s: %v", a.Body, err)
	}

	r.now = r.now.Add(58 * time.Second)
	early := r.send()
	if r.now = r.now.Add(time.Second); early.Allowed() || !r.send().Allowed() {
		t.Error("Retry-After is not the least whole number of seconds that works")
	}
}

func TestNoRuleNoHeaders(t *testing.T) {
	r := newRig(t, "", `{name: other, match: {path: /other}, limit: 0/s}`)
	r.want(r.send(), 200)
}

func TestNoRetryAfterWhereWaitingCannotHelp(t *testing.T) {
	r := newRig(t, "", `{name: api, limit: 5/minute, cost: header.n, ban: 1h}`)
	if a := r.send("n: 6"); a.Status != 429 || header(a, "retry-after") != "" || header(a, "x-ratelimit-remaining") != "5" {
		t.Errorf("got %d with %v", a.Status, a.Headers)
	}
}

func TestBanShowsAsNothingLeft(t *testing.T) {
	r := newRig(t, "", `{name: login, limit: 1/minute, ban: 1h, overrides: [{match: {header.vip: "1"}, limit: unlimited}]}`)
	r.send()
	r.send()
	r.now = r.now.Add(10 * time.Minute)
	if a := r.send(); header(a, "x-ratelimit-remaining") != "0" || header(a, "x-ratelimit-reset") != "3000" || header(a, "retry-after") != "3000" {
		t.Errorf("got %v", a.Headers)
	}
	a := r.send("vip: 1")
	if r.want(a, 429, "x-envoy-ratelimited: true", "retry-after: 3000", "content-type: application/problem+json"); !strings.Contains(a.Body, `["login"]`) {
		t.Errorf("body %s", a.Body)
	}
}

func TestOwnResponse(t *testing.T) {
	r := newRig(t, "", `{name: sms, limit: 1/minute, response: {status: 200, quota_headers: false,
		body: '{"rule": "{{rule}}", "limit": {{limit}}, "wait": {{retry_after}}}', headers: {Cache-Control: no-store, x-envoy-ratelimited: "yes"}}}`)
	r.want(r.send(), 200)
	a := r.send()
	r.want(a, 200, "retry-after: 60", "content-type: application/json", "cache-control: no-store", "x-envoy-ratelimited: yes")
	if a.Allowed() || a.Body != `{"rule": "sms", "limit": 1, "wait": 60}` {
		t.Errorf("allowed = %v, body %s", a.Allowed(), a.Body)
	}
}

func TestGRPCCallers(t *testing.T) {
	r := newRig(t, "", `{name: api, key: header.k, limit: 0/s}`)
	for contentType, want := range map[string]string{"application/grpc": "8", "application/grpc+proto": "8", "application/grpc-web": ""} {
		if a := r.send("content-type: " + contentType); header(a, "grpc-status") != want || (header(a, "content-type") == "") != (want != "") {
			t.Errorf("%s: got %v", contentType, a.Headers)
		}
	}
	r.want(r.send("content-type: application/grpc", "k: 1,2,3,4,5,6,7,8,9"), 400, "grpc-status: 3")
}

func TestSeveralKeysOfOneRuleGiveOneResult(t *testing.T) {
	r := newRig(t, "", `{name: api, key: header.k, limit: 1/minute}`)
	spent, _ := r.send("k: b").ID(&Result{})
	a := r.send("k: a,b,c")
	if id, _ := a.ID(a.Refusal); len(a.Results) != 1 || id != spent || header(a, "ratelimit-policy") != `"api";q=1;w=60` {
		t.Errorf("got %+v with %v", a.Results, a.Headers)
	}
}

func TestRulesThatCannotBeApplied(t *testing.T) {
	const counted = `{name: counted, limit: 9/minute}, `
	for _, c := range []struct {
		fields  string
		body    rules.BodyState
		status  int
		verdict Verdict
	}{
		{"on_error: local", rules.BodyCut, 400, Invalid},
		{"shadow: true", rules.BodyCut, 200, ShadowDenied},
		{"on_error: local", rules.BodyWithheld, 200, Skipped},
		{"on_error: deny", rules.BodyWithheld, 503, Unavailable},
		{"on_error: deny, shadow: true", rules.BodyWithheld, 200, ShadowDenied},
	} {
		r := newRig(t, "", counted+`{name: sms, key: body.phone, limit: 1/minute, `+c.fields+`}`)
		a := r.check(&rules.Request{Method: "POST", Path: "/", BodyState: c.body})
		if a.Status != c.status || a.Results[0].Verdict != c.verdict || !a.Allowed() && !json.Valid([]byte(a.Body)) {
			t.Errorf("%+v: got %d, %v, %s", c, a.Status, a.Results[0].Verdict, a.Body)
		}
		if o, _ := r.Limiter.Usage(a.Match.Charges[0]); (o.Quotas[0].Remaining == 8) != a.Allowed() {
			t.Errorf("%+v: the other rule has %+v", c, o)
		}
	}
}

func TestWithoutRedis(t *testing.T) {
	away := "redis://" + testbed.FreeAddr(t)
	r := newRig(t, away, `{name: open, limit: 1/day, on_error: allow}, {name: shut, match: {header.sms: "1"}, limit: 1/day, on_error: deny}`)
	if a := r.send(); !a.Allowed() || a.Results[0].Verdict != Skipped || len(a.Headers) > 0 {
		t.Errorf("got %+v", a)
	}
	r.want(r.send("sms: 1"), 503, "content-type: application/problem+json")
}

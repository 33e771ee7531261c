package admin

import (
	"strings"
	"testing"
)

func TestWhoMayCall(t *testing.T) {
	const bearer = "Authorization: Bearer s3cret"
	open, locked := newFixture(t, someRules, ""), newFixture(t, someRules, "s3cret")
	for _, c := range []struct {
		headers      []string
		open, locked int
	}{
		{nil, 200, 401},
		{[]string{bearer}, 200, 200},
		{[]string{"Authorization: bearer  s3cret"}, 200, 200},
		{[]string{"Authorization: Bearer s3cre"}, 200, 401},
		{[]string{"Authorization: Bearer "}, 200, 401},
		{[]string{"Authorization: Basic s3cret"}, 200, 401},
		{[]string{"Host: LocalHost:8000"}, 200, 401},
		{[]string{"Host: [::1]:9193"}, 200, 401},
		{[]string{"Host: localhost.example.com"}, 403, 401},
		{[]string{"Host: 127.0.0.1.example.com:9193"}, 403, 401},
		{[]string{"Host: extauthz.internal:9193", bearer}, 403, 200},
		{[]string{"Sec-Fetch-Site: same-origin", "Origin: http://127.0.0.1:9193", bearer}, 200, 200},
		{[]string{"Sec-Fetch-Site: cross-site", bearer}, 403, 403},
		{[]string{"Sec-Fetch-Site: same-site", bearer}, 403, 403},
		{[]string{"Origin: http://127.0.0.1:8000", bearer}, 403, 403},
		{[]string{"Origin: null", bearer}, 403, 403},
	} {
		for _, line := range []string{"POST /api/reset", "GET /api/status", "GET /api/rules", "GET /debug/pprof/heap"} {
			for f, want := range map[*fixture]int{open: c.open, locked: c.locked} {
				if got := f.ask(line, `{"rule":"everyone"}`, c.headers...).Code; got != want {
					t.Errorf("%s with %q (token: %v) answered %d, want %d", line, c.headers, f == locked, got, want)
				}
			}
		}
	}
}

func TestOnlyThePagesFilesGoWithoutTheToken(t *testing.T) {
	f := newFixture(t, someRules, "s3cret")
	for line, want := range map[string]int{
		"GET /": 200, "GET /main.js": 200, "GET /nothing": 404, "GET /api/reset": 405,
		"POST /api/usage": 401, "POST /api/ban": 401, "POST /api/unban": 401, "POST /api/explain": 401,
		"GET /debug/pprof/": 401, "GET /debug/pprof/profile": 401, "GET /debug/pprof/trace": 401,
	} {
		w := f.ask(line, "")
		if w.Code != want || !strings.Contains(w.Header().Get("Content-Security-Policy"), "frame-ancestors 'none'") {
			t.Errorf("%s answered %d with %v, want %d and a policy", line, w.Code, w.Header(), want)
		}
	}
	if got := f.ask("GET /debug/pprof/cmdline", "", "Authorization: Bearer s3cret").Code; got != 404 {
		t.Errorf("the command line, which may hold a password, answered %d", got)
	}
}

package admin

import (
	"fmt"
	"strings"
	"testing"

	"extauthz/pkg/limit"
)

func TestEachAlgorithmCanBeReadResetAndBanned(t *testing.T) {
	const alice = `{"rule":"r","key":["alice"]}`
	for _, algorithm := range limit.AlgorithmNames {
		t.Run(algorithm, func(t *testing.T) {
			f := newFixture(t, "rules: [{name: r, key: header.x-key, limit: 1/hour, algorithm: "+algorithm+"}]", "")
			for range 2 {
				f.want("usage", alice, `"remaining":1,"reset_seconds":0,"wait_seconds":0`)
			}
			statuses := []int{f.send(1, "/", "alice", nil), f.send(1, "/", "alice", nil)}
			f.want("usage", alice, `"remaining":0,"reset_seconds":3600,"wait_seconds":3600`)
			if algorithm != "leaky_bucket" {
				f.want("usage", alice, `"used":1,`)
			}
			f.want("reset", alice, `"remaining":1,`)
			f.want("ban", `{"rule":"r","key":["alice"],"for":"1d"}`, `"banned_seconds":86400`)
			statuses = append(statuses, f.send(1, "/", "alice", nil), f.send(1, "/", "bob", nil))
			f.want("unban", alice, `"banned_seconds":0`)
			if got := fmt.Sprint(append(statuses, f.send(1, "/", "alice", nil))); got != "[200 429 429 200 200]" {
				t.Errorf("statuses: %s", got)
			}
		})
	}
}

func TestUnbanKeepsUsageAndLookingStartsNoBan(t *testing.T) {
	f := newFixture(t, someRules, "")
	const caller = `{"rule":"LOGIN","key":["198.51.100.7"]}`
	f.send(3, "/login", "", nil)
	f.want("usage", caller, `"rule":"login"`, `"banned_seconds":7200`)
	f.want("unban", caller, `"banned_seconds":0`, `"used":2`, "starts a ban")
	f.want("usage", caller, `"banned_seconds":0`)
}

func TestEveryKindOfKeyFindsItsCaller(t *testing.T) {
	f := newFixture(t, someRules, "")
	f.send(2, "/api", "", nil)
	f.send(1, "/api", "198.51.100.7", nil)
	f.want("usage", `{"rule":"api","key":["198.51.100.7"]}`, `"used":1,"limit":"3/hour"`, `"used":2,"limit":"3/hour"`, "an id for each attribute")
	f.want("reset", `{"rule":"api","key":["198.51.100.7"],"window":"1h"}`, `"used":0`)
	f.want("usage", `{"rule":"api","key":["198.51.100.7"]}`, `"used":1,"limit":"50/day"`, `"used":2,"limit":"50/day"`)

	f.send(1, "/pair", "15550100", nil)
	f.want("usage", `{"rule":"pair","key":["198.51.100.7","+1 (555) 0100"]}`, `"used":1`)
	f.want("usage", `{"rule":"pair","key":["198.51.100.7",""]}`, `"used":0`)
	f.send(1, "/pair", "", nil)
	f.want("usage", `{"rule":"pair","key":["198.51.100.7",""]}`, `"used":1`)

	f.send(4, "/everyone", "", nil)
	f.want("usage", `{"rule":"everyone"}`, `"used":4`, "one counter for all callers")
}

func TestLimitsThatDependOnTheRequest(t *testing.T) {
	f := newFixture(t, someRules, "")
	f.send(7, "/tenant", "acme", map[string]any{"rate": "10/hour"})
	const hourly = `{"rule":"tenant","key":["acme"],"window":"1h"}`
	f.want("reset", `{"rule":"tenant","key":["acme"]}`, `"used":0,"limit":"5/minute"`, "Name its window")
	f.want("usage", hourly, `{"window":"1h","used":7,"reset_seconds":3600,"wait_seconds":0}`)
	f.want("reset", hourly, `"used":0`)

	f.send(6, "/plans", "pro", map[string]any{"plan": "pro"})
	f.want("usage", `{"rule":"plans","key":["pro"]}`, `"used":6,"reset_seconds"`, "own limit may differ")
	f.want("ban", `{"rule":"plans","key":["staff"],"for":"1h"}`, `"banned_seconds":3600`)
	if got := f.send(1, "/plans", "staff", map[string]any{"plan": "staff"}); got != 429 {
		t.Errorf("a banned unlimited caller got %d", got)
	}
}

func TestMistakesAreNamedAndChangeNothing(t *testing.T) {
	f := newFixture(t, someRules, "")
	for _, c := range []struct {
		call, body string
		status     int
		message    string
	}{
		{"reset", `{"rule":"logn","key":["x"]}`, 404, "did you mean login?"},
		{"reset", `{"rule":"LOGINS","key":["x"]}`, 404, "did you mean login?"},
		{"reset", `{"rule":"x"}`, 404, `no rule of that name"`},
		{"reset", `{"rule":"sk-secret-given-first"}`, 404, `no rule of that name"`},
		{"reset", `{"rule":"login"}`, 400, "one value for each part"},
		{"reset", `{"rule":"login","key":["nonsense"]}`, 400, "not a value"},
		{"reset", `{"rule":"everyone","key":["x"]}`, 400, "give no key"},
		{"reset", `{"rule":"api","key":["x"],"id":"AAAAAAAAAAAAAAAA"}`, 400, "not both"},
		{"reset", `{"rule":"api","id":"short"}`, 400, "is not an id"},
		{"reset", `{"rule":"api","key":["x"],"window":"5m"}`, 400, "its limits are [3/hour 50/day]"},
		{"reset", `{"rule":"api","key":["x"],"window":"soon"}`, 400, "window: "},
		{"reset", `{"rule":"tenant","key":["x"],"window":"5m"}`, 400, "by the minute, hour"},
		{"reset", `{"rule":"api","key":["x"],"for":"1h"}`, 400, "only a ban"},
		{"ban", `{"rule":"api","key":["x"],"for":"1h","window":"1h"}`, 400, "whole rule"},
		{"ban", `{"rule":"api","key":["x"]}`, 400, "for: "},
		{"ban", `{"rule":"api","key":["x"],"for":"0s"}`, 400, "for: "},
		{"ban", `{"rule":"api","key":["x"],"for":"900d"}`, 400, "for: "},
		{"ban", `{"rule":"everyone","keys":["x"],"for":"1h"}`, 400, "unknown field"},
		{"reset", `{"rule":"everyone"} {}`, 400, "more follows"},
		{"reset", ``, 400, "not the JSON"},
		{"reset", `{"rule":"` + strings.Repeat("x", maxBody), 413, "over 8 MiB"},
	} {
		if w := f.ask("POST /api/"+c.call, c.body); w.Code != c.status || !strings.Contains(w.Body.String(), c.message) {
			t.Errorf("%s %.80s answered %d %s, want %d %s", c.call, c.body, w.Code, w.Body, c.status, c.message)
		}
	}
	if f.log.Len() > 0 {
		t.Errorf("logged: %s", &f.log)
	}
}

func TestABodySavedWithAByteOrderMarkIsRead(t *testing.T) {
	const body = "{\r\n\"rule\": \"everyone\"\r\n}\r\n"
	utf16 := "\xff\xfe" + strings.Join(strings.Split(body, ""), "\x00") + "\x00"
	for _, saved := range []string{"\uFEFF" + body, utf16} {
		newFixture(t, someRules, "").want("usage", saved, `"used":0`)
	}
}

func TestStandingAsText(t *testing.T) {
	s := Standing{Rule: "api", Notes: []string{"A note."}, Callers: []Caller{{ID: "AAAA", BannedSeconds: 90061, Counters: []Counter{
		{Window: "1m", Used: new(int64(5)), Limit: "5/minute", Remaining: new(int64(0)), ResetSeconds: 41, WaitSeconds: 41},
		{Window: "1s", Limit: "2/second", Remaining: new(int64(1))},
		{Window: "1h", Used: new(int64(7)), ResetSeconds: 3600},
	}}}}
	const want = `rule api, id AAAA: banned for 1d1h1m1s
  LIMIT      USED   REMAINING   MORE IN   STATE
  5/minute   5      0           41s       full for 41s
  2/second   -      1           -         has room
  ?/1h       7      -           1h        -

A note.
`
	if got := s.String(); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestExplainSpendsNothing(t *testing.T) {
	f := newFixture(t, someRules, "")
	f.want("explain", `{"url":"/api","headers":["X-Key: alice"]}`, `"outcome":"applies"`, `"key":["alice"]`)
	f.want("usage", `{"rule":"api","key":["alice"]}`, `"used":0,"limit":"3/hour"`)
	if w := f.ask("POST /api/explain", `{"url":"/api","ip":"nonsense"}`); w.Code != 400 {
		t.Errorf("a bad address answered %d %s", w.Code, w.Body)
	}
}

package main

import (
	"strings"
	"testing"

	"extauthz/internal/testbed"
)

func TestDemoShowsThreeLoginsThenADenial(t *testing.T) {
	story := show(t)
	rest := story
	for _, want := range []string{
		"200 OK (2 left)", "200 OK (1 left)", "200 OK (0 left)", "429 Too Many Requests",
		"retry-after: ", "x-ratelimit-limit: 3", "login",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("no %q in its place in:\n%s", want, story)
		}
	}
}

func TestDemoRulesHaveTheProof(t *testing.T) {
	_, envoy := start(t, testbed.Wiring{Patient: true})
	if got := envoy.From("").Get("/ratelimit-check").Status; got != 429 {
		t.Errorf("status %d, want 429", got)
	}
}

package rules_test

import (
	"testing"

	"extauthz/pkg/rules"
)

func TestOnlyKeepsSettingsAndChosenRules(t *testing.T) {
	whole := parse(t, `
client_ip: {header: x-real-ip}
rules:
  - {name: dropped, limit: 1/s}
  - {name: Kept, match: {path: /a}, key: ip, limit: 1/s}
`)
	part := whole.Only(func(r *rules.Rule) bool { return r.Name == "Kept" })
	request := &rules.Request{Method: "GET", Path: "/a", Headers: []rules.Header{{Name: "x-real-ip", Value: "192.0.2.7"}}}
	var m rules.Match
	if part.Match(request, &m); len(m.Hits) != 1 || m.Hits[0].Rule != whole.Rule("kept") || m.Key(0)[0] != "192.0.2.7" {
		t.Errorf("the part charged %+v, want Kept alone, for 192.0.2.7", m.Hits)
	}
	if part.Rule("dropped") != nil || part.Rule("kept") == nil {
		t.Error("the part finds the wrong rules by name")
	}
	if whole.Match(request, &m); len(m.Hits) != 2 {
		t.Errorf("the whole set charged %d rules, want 2", len(m.Hits))
	}
}

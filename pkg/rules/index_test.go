package rules

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func mustParse(t *testing.T, yaml string) *Set {
	t.Helper()
	set, err := Parse(File{"rules.yaml", []byte(yaml)})
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestTheIndexLeavesFewRulesToJudge(t *testing.T) {
	r := &Request{Method: "GET", Host: "a.t7.example", Path: "/t7/x?t=7", Peer: "10.0.7.1", Headers: []Header{{Name: "x-t", Value: "7"}}, Claims: map[string]any{"t": []any{"7"}}}
	for _, match := range []string{
		`{method: [GET, PUT], path: "/t%d/{id}"}`,
		`{path: {prefix: /t%d/}}`,
		`{path: {regex: '/t%d/\w+'}}`,
		`{path: /**, host: a.t%d.example}`,
		`{host: "*.t%d.example"}`,
		`{path: /**, header.x-t: %d}`,
		`{ip: 10.0.%d.0/24}`,
		`{method: GET, path: /**, query.t: %d}`,
		`{jwt.t: %d}`,
	} {
		yaml := "client_ip: peer\nrules:\n"
		for i := range 200 {
			yaml += fmt.Sprintf("- {name: r%d, limit: 1/s, match: %s}\n", i, fmt.Sprintf(match, i))
		}
		var m Match
		if mustParse(t, yaml).Match(r, &m); len(m.candidates) > 3 || len(m.Hits) != 1 || m.Hits[0].Rule.Name != "r7" {
			t.Errorf("%s: %d rules judged and %d charged, want r7 alone", match, len(m.candidates), len(m.Hits))
		}
	}
}

func TestTheIndexCombinesAttributes(t *testing.T) {
	var yaml strings.Builder
	for i := range 900 {
		fmt.Fprintf(&yaml, "- {name: r%d, limit: 1/s, match: {host: h%d, path: /p%d}}\n", i, i/30, i%30)
	}
	var m Match
	if mustParse(t, "rules:\n"+yaml.String()).Match(&Request{Host: "h2", Path: "/p5"}, &m); fmt.Sprint(m.candidates) != "[65]" {
		t.Errorf("judged %v, want rule 65 alone", m.candidates)
	}
}

func TestOverridesAreIndexed(t *testing.T) {
	yaml := "rules:\n- name: r\n  match: {path: \"/{tenant}\"}\n  limit: 1/s\n  overrides:\n"
	for i := range 200 {
		yaml += fmt.Sprintf("  - {match: {path.tenant: t%d}, cost: %[1]d}\n", i)
	}
	set, m := mustParse(t, yaml), &Match{}
	set.Match(&Request{Path: "/t77"}, m)
	if tried := set.rules[0].overrideIndex.Search(&m.reader, nil); m.Charges[0].Cost != 77 || len(tried) != 1 {
		t.Errorf("cost %d after trying overrides %v, want 77 alone", m.Charges[0].Cost, tried)
	}
}

func TestNothingIsParsedForARuleThatCannotMatch(t *testing.T) {
	for _, rule := range []string{
		`match: {body.a: %d, query.a: x, cookie.a: x, jwt.a: x, path: /other}`,
		`match: {body.a: %d, path: {contains: other}}`,
		`match: {body.a: %d}, unless: {method: POST}`,
		`match: {path: /other}, key: body.a%d`,
	} {
		for _, n := range []int{1, 20} {
			yaml := "rules:\n"
			for i := range n {
				yaml += fmt.Sprintf("- {name: r%d, limit: 1/s, %s}\n", i, fmt.Sprintf(rule, i))
			}
			set, m := mustParse(t, yaml), &Match{}
			r := &Request{Method: "POST", Path: "/?a=x", Headers: []Header{{Name: "cookie", Value: "a=x"}}, Claims: map[string]any{"a": "x"}, Body: `{"a": 1, "a0": 1}`}
			set.Match(r, m)
			if n > 1 && strings.Contains(rule, "unless") {
				continue // many rules that differ only in the body are found by it
			}
			// What has been read is remembered, and so outlasts the request.
			*r = Request{}
			first := set.rules[0]
			for _, a := range append(first.match.Attributes(), slices.Concat(first.key.parts...)...) {
				if a.Source.Costly() && m.reader.Read(a).Readings[0].Cased != "" {
					t.Errorf("%d rules with %s read %s", n, rule, a)
				}
			}
		}
	}
}

package rules_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"extauthz/pkg/limit"
	"extauthz/pkg/rules"
)

var update = flag.Bool("update", false, "rewrite the expected errors in testdata/bad-rules")

// TestBadRules compares each file's errors with the .txt file beside it.
func TestBadRules(t *testing.T) {
	for _, f := range readFiles(t, "testdata/bad-rules/*.yaml") {
		golden := strings.TrimSuffix(f.Name, ".yaml") + ".txt"
		f.Name = filepath.Base(f.Name)
		_, err := rules.Parse(f)
		if err == nil {
			t.Errorf("%s is accepted", f.Name)
			continue
		}
		if *update {
			if err := os.WriteFile(golden, []byte(err.Error()+"\n"), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		want, readErr := os.ReadFile(golden)
		if diff := cmp.Diff(string(want), err.Error()+"\n"); diff != "" || readErr != nil {
			t.Errorf("%s (%v), -want +got:\n%s", f.Name, readErr, diff)
		}
	}
}

func summaries(set *rules.Set) (all []rules.Summary) {
	for _, r := range set.Rules() {
		s := r.Summary()
		s.Line = 0
		all = append(all, s)
	}
	return all
}

func encodeUTF16(s string, bigEndian bool) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune(s)) {
		if bigEndian {
			unit = unit<<8 | unit>>8
		}
		b = append(b, byte(unit), byte(unit>>8))
	}
	return string(b)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "client_ip: peer\nrules:\n  - name: a\n    match:\n      header.x-plan: 免费\n    key: header.k or ip\n    limit: 5/minute\n    on_error: deny\n    shadow: true\n"
	want := summaries(parse(t, clean))
	for name, text := range map[string]string{
		"BOM":              "\uFEFF" + clean,
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16LE":         encodeUTF16("\uFEFF"+clean, false),
		"UTF-16BE":         encodeUTF16("\uFEFF"+clean, true),
		"no final newline": strings.TrimSpace(clean),
		"trailing blanks":  strings.ReplaceAll(clean, "\n", " \t\n"),
		"blank lines":      strings.ReplaceAll(clean, "\n", "\n\t\n  \n\t# A comment.\n"),
		"tab after colon":  strings.ReplaceAll(clean, ": ", ":\t"),
		"markers":          "%YAML 1.1\n---\n" + clean + "...\n",
		"empty documents":  "---\n# Header.\n---\n" + clean + "---\n",
		"case and spacing": "Client-IP : PEER\nRULES:\n- Name: a\n  Match: {Header.X-Plan: 免费}\n  Key: ' HEADER.K  Or  IP '\n  Limit: 5 / Min\n  onError: Deny\n  Shadow: Yes\n",
		"JSON":             "{\n\t\"client_ip\": \"peer\",\n\t\"rules\": [{\"name\": \"a\", \"match\": {\"header.x-plan\": \"免费\"}, \"key\": \"header.k or ip\", \"limit\": \"5/minute\", \"on_error\": \"deny\", \"shadow\": true}]\n}",
		"anchors": "x-a: &a {limit: 5/minute, on_error: allow}\nx-b: &b {<<: *a, key: header.k or ip}\nx-c: &c {limit: 1/day, shadow: true}\nx-plan: &plan 免费\n" +
			"client_ip: peer\nrules:\n  - on_error: deny\n    <<: [*b, *c]\n    name: a\n    match: {header.x-plan: *plan}\n",
	} {
		set, err := rules.Parse(rules.File{Name: "rules.yaml", Data: []byte(text)})
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := cmp.Diff(want, summaries(set)); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
	wantError(t, "a.yaml:1:2: byte 0x00 is not UTF-8 text; save the file as UTF-8", encodeUTF16(clean, false))
	wantError(t, "a.yaml:2:6: byte 0xE9 is not UTF-8", "rules: []\n# caf\xe9")
	wantError(t, "a.yaml:2:1: control character U+001A", "rules: []\r\n\x1a")
	wantError(t, "indent with plain spaces", strings.ReplaceAll(clean, "  ", "\u00a0\u00a0"))
	wantError(t, "a.yaml:1:10: not valid YAML: this is a wide colon, or has a no-break", strings.Replace(clean, ": ", ":\u00a0", 1))
	wantError(t, "a.yaml:3:9: not valid YAML: this is a wide colon", strings.Replace(clean, "name: ", "name：", 1))
	wantError(t, "a.yaml:1:1: not valid YAML (found character that cannot start any token): this is a Markdown fence", "```yaml\n"+clean+"```\n")
	wantError(t, "indent with spaces", strings.ReplaceAll(clean, "  ", "\t"))
}

func TestSeveralFiles(t *testing.T) {
	set, err := parseTexts(`
defaults:
  unless: {path: /health}
  on_error: deny
  shadow: true
  response: {status: 503}
rules:
  - {name: inherits, key: ip, limit: 1/day, algorithm: calendar}
  - {name: own, limit: 1/s, unless: [], on_error: local, shadow: false, response: {quota_headers: false}}
`, `
rules:
  - {name: elsewhere, limit: 1/s}
`, `
client_ip: peer
timezone: america/new york
jwt:
  - {issuer: a, audiences: api, jwks_file: keys/a.json}
  - {issuer: b, jwks_file: /etc/b.json}
  - {issuer: c, audiences: [x, y], jwks_url: "https://c.example/jwks"}
`)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, r := range set.Rules() {
		got = append(got, fmt.Sprint(r.Index, " ", r.File, ":", r.Line, " ", r.OnError, r.Shadow, r.Response.Status, r.Response.QuotaHeaders, " ", r.Summary().Unless))
	}
	want := []string{"0 dir/a.yaml:8 deny true 503 true path: /health", "1 dir/a.yaml:9 local false 429 false ", "2 dir/b.yaml:3 local false 429 true "}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if zone := set.Rule("inherits").Limits()[0].Zone.String(); zone != "America/New_York" {
		t.Errorf("zone %s", zone)
	}
	if diff := cmp.Diff([]rules.Issuer{
		{Issuer: "a", Audiences: []string{"api"}, JWKSFile: "dir/keys/a.json"},
		{Issuer: "b", JWKSFile: "/etc/b.json"},
		{Issuer: "c", Audiences: []string{"x", "y"}, JWKSURL: "https://c.example/jwks"},
	}, set.Issuers()); diff != "" {
		t.Error(diff)
	}

	wantError(t, "dir/b.yaml:1:1: `timezone` is already set at dir/a.yaml:2", "rules: []\ntimezone: UTC", "timezone: UTC")
	wantError(t, "dir/b.yaml:1:16: name `A` is taken by the rule at dir/a.yaml:1", "rules: [{name: a, limit: 1/s}]", "rules: [{name: A, limit: 1/s}]")
	wantError(t, "dir/b.yaml:1:1: `defaults` serves only the rules of its own file", "rules: []", "defaults: {shadow: true}")
	wantError(t, "unknown time zone `Local`", "rules: []\ntimezone: Local")
	wantError(t, "there is no rules file")
}

func TestALaterFilesZoneReachesEveryLimit(t *testing.T) {
	set, err := parseTexts(oneRule(`limit: [1/day, jwt.a or 1/hour, jwt.b or unlimited], algorithm: calendar, overrides: [{match: {method: PUT}, limit: 1/week}]`), "timezone: Asia/Tokyo")
	if err != nil {
		t.Fatal(err)
	}
	limits := append(set.Rule("r").Limits(), match(set, &rules.Request{Claims: object{"b": "1/month"}}).Charges[0].Limits...)
	if len(limits) != 6 {
		t.Fatalf("got the limits %v, want three of the rule and three of the request", limits)
	}
	for _, l := range limits {
		if l.Zone.String() != "Asia/Tokyo" {
			t.Errorf("%s is in %s", l, l.Zone)
		}
	}
}

func TestNoRulesMatchNothing(t *testing.T) {
	check(t, "rules: []", keys, row{"GET /", ""})
}

func TestOverridesThatCanHoldAreAccepted(t *testing.T) {
	for _, fields := range []string{
		`overrides: [{match: {jwt.plan: pro, method: GET}, cost: 2}, {match: {jwt.plan: pro}, cost: 3}]`,
		`overrides: [{match: {path: "/a/{x}"}, cost: 2}, {match: {path: /a/**}, cost: 3}]`,
		`overrides: [{match: {header.a: {not: [x, y]}}, cost: 2}, {match: {header.a: {not: x}}, cost: 3}]`,
		`overrides: [{match: {ip: 10.0.0.0/16}, cost: 2}, {match: {ip: 10.0.0.0/8}, cost: 3}]`,
		`match: {method: GET}, overrides: [{match: {method: HEAD}, cost: 0}]`,
		`match: {jwt.groups: a}, overrides: [{match: {jwt.groups: b}, cost: 2}]`,
		`match: {host: "*.example.com"}, overrides: [{match: {host: a.example.com}, cost: 2}]`,
		`match: [{path: /a}, {method: PUT}], overrides: [{match: {path: /b}, cost: 2}]`,
		`limit: unlimited, overrides: [{match: {jwt.plan: free}, limit: 1/s}]`,
	} {
		parse(t, oneRule(fields))
	}
}

func TestWhatARuleTells(t *testing.T) {
	r := parse(t, `
client_ip: peer
rules:
  - name: api
    match: [{path: ["/a/{id}", /b], method: POST}, {host: {suffix: .test}}]
    unless: {ip: 10.0.0.0/8, header.x: {not: {present: true}}}
    key: [lower(header.K) or ip/24/48, path.id]
    limit: [20/second burst 40, context.rate or 1000/hour]
    algorithm: token_bucket
    cost: body.n or 5
    overrides:
      - {match: {jwt.plan: [a, b, c, d, e, f, g, h, i, j]}, limit: [50/second, 9/day]}
      - {match: {query.bulk: {present: true}}, cost: 50}
    ban: 90 minutes
    after_response: {count: [401, 5XX, 420-429], cost: header.X-Used}
`).Rule("api")
	if diff := cmp.Diff(rules.Summary{
		Name: "api", File: "rules.yaml", Line: 4, Algorithm: "token_bucket", Ban: "90m", OnError: "local", Cost: "body.n or 5",
		Match:         "(method: POST, path: [/a/{id}, /b]) or (host: suffix .test)",
		Unless:        "header.x: not present, ip: 10.0.0.0/8",
		Key:           []string{"lower(header.k) or ip/24/48", "path.id"},
		Limits:        []string{"20/second burst 40", "context.rate or 1000/hour"},
		Overrides:     []string{"jwt.plan: [a, b, c, d, e, f, g, h and 2 more] → 50/second, 9/day", "query.bulk: present → cost 50"},
		AfterResponse: "count [401, 5xx, 420-429], cost header.x-used",
	}, r.Summary()); diff != "" {
		t.Error(diff)
	}
	got := fmt.Sprint(r.Attributes(), r.Limits(), r.LimitFromAttribute(), r.Provisional, r.LimitFor(time.Second))
	if want := "[body.n context.rate header.k header.x host ip jwt.plan method path path.id query.bulk] [20/second burst 40 1000/hour 9/day] true true 20/second burst 40"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if got, want := r.LimitFor(limit.Week), (limit.Limit{Algorithm: limit.TokenBucket, Window: limit.Week}); got != want {
		t.Errorf("LimitFor(week) = %#v", got)
	}
	for status, want := range map[int]bool{200: false, 401: true, 403: false, 420: true, 429: true, 500: true, 599: true} {
		if r.AfterResponse.Counts(status) != want || !(rules.AfterResponse{}).Counts(status) {
			t.Errorf("status %d: want counted %v, and always without a list", status, want)
		}
	}
}

func TestMaxDelay(t *testing.T) {
	for fields, want := range map[string]time.Duration{"": 100 * time.Millisecond, "max_delay: 2s": 2 * time.Second, "max_delay: 0": 0} {
		if got := parse(t, oneRule("algorithm: leaky_bucket, "+fields)).Rule("r").Limits()[0].MaxDelay; got != want {
			t.Errorf("%q gives %v, want %v", fields, got, want)
		}
	}
}

func TestResponses(t *testing.T) {
	for response, want := range map[string]string{
		`{status: 403, headers: {X-Help: see /docs}}`:                   `403 "" [{x-help see /docs}] false ""`,
		`{body: '{"a": {"wait": {{ retry_after }}}, "请": "{{Rule}}"}'}`: `429 "application/json" [] true "{\"a\": {\"wait\": 9}, \"请\": \"r\"}"`,
		`{body: "{{limit}} {{}}"}`:                                      `429 "text/plain; charset=utf-8" [] true "1/minute {{}}"`,
		`{body: "", content_type: text/html}`:                           `429 "text/html" [] true ""`,
	} {
		r := &parse(t, oneRule("response: "+response)).Rule("r").Response
		if got := fmt.Sprintf("%d %q %v %v %q", r.Status, r.ContentType, r.Headers, r.HasBody(), r.AppendBody(nil, "r", "1/minute", "9")); got != want {
			t.Errorf("%s\n got %s\nwant %s", response, got, want)
		}
	}
	wantError(t, "one line", oneRule(`response: {headers: {a: "b\r\nset-cookie: c"}}`))
}

func TestAMissingPluralIsNotTakenForIndentation(t *testing.T) {
	wantError(t, "did you mean `headers`?", oneRule("response: {header: {a: b}}"))
	wantError(t, "it belongs to `client_ip`", "rules: []\nheader: x-real-ip")
}

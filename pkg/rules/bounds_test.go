package rules_test

import (
	"fmt"
	"strings"
	"testing"

	"extauthz/pkg/rules"
)

// numbered joins n copies of a format that takes the copy's number.
func numbered(n int, format, separator string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, separator)
}

func TestRulesPastALimitAreRefused(t *testing.T) {
	half := "rules: []\n#" + strings.Repeat("x", rules.MaxSize/2)
	wantError(t, "b.yaml:1:1: the rules are larger than 16 MB", half, half)
	wantError(t, "more than 1500000 fields and list items", "rules: ["+strings.Repeat("a,", 1_500_000)+"]")
	for _, entry := range []string{" a:\tb\n", " a:\u2028", "-\u2029", " #\n", " #\u2028"} {
		wantError(t, "more than 1500000 fields and list items", "rules: []\nx-a:\n"+strings.Repeat(entry, 1_500_000))
	}
	wantError(t, "a.yaml:1:1: YAML tags have no use here", "%TAG !! long\n---\nrules: []")
	wantError(t, "a.yaml:2:1: YAML tags have no use here", "%YAML 1.1\n%TAG\t!a! long\n---\nrules: []")
	wantError(t, "YAML tags have no use here", "#\u2028%TAG !a! long\n---\nrules: []")
	wantError(t, "YAML tags have no use here", "\uFEFF\uFEFF%TAG !a! long\n---\nrules: []")
	parse(t, oneRule("response: {body: 'see %TAG above'}"))
	wantError(t, "more than 700000 values", oneRule("match: {path: ["+numbered(7000, "/%d"+strings.Repeat("/a", 99), ",")+"]}"))
	wantError(t, "more than 700000 values", "x-a: &a ["+numbered(1000, "%d", ",")+"]\n"+
		oneRule("match: {"+numbered(8, "query.q%d", " or ")+": ["+strings.Repeat("*a,", 88)+"]}"))
	wantError(t, "nested more than 64 deep", oneRule("match: {header.a: "+strings.Repeat("{not: ", 70)+"x"+strings.Repeat("}", 71)))
	wantError(t, "nested too deep", "rules: "+strings.Repeat("[", 20_000))

	bomb, chain := "x-0: &a0 [a, a, a, a, a, a, a, a, a]\n", "x-0: &a0 [a]\n"
	for i := 1; i < 70; i++ {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
		chain += fmt.Sprintf("x-%d: &a%[1]d [*a%d]\n", i, i-1)
	}
	wantError(t, "aliases expand to more than 32 MB", bomb)
	wantError(t, "nested more than 64 deep", chain)

	regexes := func(list string) string { return oneRule("match: {header.a: {regex: [" + list + "]}}") }
	wantError(t, "longer than 4096 bytes", regexes(strings.Repeat("a", 4097)))
	wantError(t, "more than 10000 steps", regexes(`"(abcdefghijk){1000}"`))
	wantError(t, "more than 10000 steps", regexes(strings.Repeat(`\pL`, 100)))
	wantError(t, "more than 2000000 steps in all", regexes(numbered(230, `"(?:abcdefgh){1000}%d"`, ",")))
	wantError(t, "more than 2000000 steps in all", regexes(numbered(40_000, "%d", ",")))
	wantError(t, "more than 2000000 steps in all", regexes(numbered(30, `'\pL{999}%d'`, ",")))
	wantError(t, "more than 8 alternatives", oneRule("key: "+numbered(9, "query.q%d", " or ")))
	wantError(t, "more than 64 conditions", oneRule("match: {"+numbered(65, "header.h%d: x", ", ")+"}"))
	wantError(t, "more than 16 limits", oneRule("limit: ["+numbered(17, "1/%d1s", ", ")+"]"))
	wantError(t, "more than 1000 mistakes", "rules:\n"+numbered(3000, "- {name: r%d, limit: x}", "\n"))
}

// These requests take milliseconds. Quadratic work would take minutes.
func TestHugeRequests(t *testing.T) {
	const n = 100_000
	set := parse(t, `
client_ip: {trusted_proxies: 10.0.0.0/8}
rules:
  - {name: path, match: {path: "/p/{id}"}, key: path.id, limit: 1/s}
  - {name: value, match: {path: /}, key: header.a or query.a or cookie.a or body.a or ip, limit: 1/s}
`)
	for _, c := range []struct{ name, request, want string }{
		{"dot segments", "GET " + strings.Repeat("/x", n) + strings.Repeat("/..", n) + "/p/1", "<1>"},
		{"equal headers", "GET /" + strings.Repeat("\na: 1", n), "<1>"},
		{"distinct headers", "GET /\na: " + numbered(n, "%d", ","), "invalid"},
		{"parameters", "GET /?" + strings.Repeat("a=%31&", n), "<1>"},
		{"cookies", "GET /" + strings.Repeat("\ncookie: a=1,a=1", n), "<1>"},
		{"hops", "GET /\n:peer: 10.0.0.1\nx-forwarded-for: 192.0.2.7" + strings.Repeat(",10.0.0.2", n), "<192.0.2.7>"},
		{"JSON names", postJSON + "{" + strings.Repeat(`"a":1,`, n) + `"a":1}`, "<1>"},
		{"JSON values", postJSON + `{"a":[` + numbered(n, "%d", ",") + `]}`, "invalid"},
		{"JSON nesting", postText + strings.Repeat("[", 20*n), "invalid"},
		{"JSON arrays", postJSON + strings.Repeat("[", 500) + strings.Repeat(`{"a":1},`, n) + `{"a":1}` + strings.Repeat("]", 500), "<1>"},
		{"JSON escapes", postJSON + `{"b":"` + strings.Repeat(`\\\"`, 5*n) + `","a":1}`, "<1>"},
		{"JSON stream", postText + strings.Repeat(`{"a":1}`, n), "<1>"},
		{"form names", postForm + "a" + strings.Repeat("[0]", n) + "=1", "<1> <192.0.2.1>"},
	} {
		if got := keys(match(set, request(c.request))); got != c.want {
			t.Errorf("%s: got %.100q, want %q", c.name, got, c.want)
		}
	}
}

func TestAThousandValuesAreRead(t *testing.T) {
	values := func(n int) string { return "GET /?" + numbered(n, "id=%d", "&") + "&id=0&id=500" }
	check(t, oneRule(`match: {query.id: 999}`), keys, row{values(999), ""}, row{values(1000), "<>"}, row{values(1001), "invalid"})
}

package rules_test

import (
	"runtime"
	"strings"
	"testing"

	"extauthz/pkg/rules"
)

func heap() (stats runtime.MemStats) {
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats
}

func TestMemoryFollowsTheRequestAndNotTheRules(t *testing.T) {
	long := strings.Repeat("A", 20_000)
	for fields, sent := range map[string]string{
		`match: {path: {contains: x%[1]d}}`:                      "GET /" + long,
		`match: {header.authorization: {prefix: Bearer x%[1]d}}`: "GET /\nauthorization: Bearer " + long,
		`match: {query.q%[1]d: x}`:                               "GET /?+" + long,
		`match: {cookie.c%[1]d: x}`:                              "GET /\ncookie: a=1\ncookie: %41" + long,
		`match: {path: "/{p%[1]d}/**", path.p%[1]d: x}`:          "GET /a/" + long,
	} {
		set, r := parse(t, "rules:\n"+numbered(200, "- {name: r%d, limit: 1/s, "+fields+"}", "\n")), request(sent)
		before := heap().TotalAlloc
		match(set, r)
		if used := heap().TotalAlloc - before; used > 1<<20 {
			t.Errorf("%s: a request of %d bytes took %d", fields, len(sent), used)
		}
	}
}

func TestAMatchLetsGoOfAHugeRequest(t *testing.T) {
	set := parse(t, oneRule(`key: query.a or body.a`))
	for _, start := range []string{"GET /?a=1&a=2&a=+", postForm + "a=1&a=2&a=3&b="} {
		m, before := &rules.Match{}, heap().HeapAlloc
		set.Match(request(start+strings.Repeat("x", 4<<20)), m)
		set.Match(request("GET /?a=1"), m)
		if after := heap().HeapAlloc; after > before+1<<20 {
			t.Errorf("%q: %d bytes are still held", start, after-before)
		}
		runtime.KeepAlive(m)
	}
}

func TestLoadingTakesMemoryInProportionToTheRules(t *testing.T) {
	lists := "x-l: &l [" + numbered(18, "v%d", ",") + "]\n"
	overrides := numbered(4, "{match: {header.a: *l, header.b: *l, header.c: *l, header.d: {contains: x%d}}, cost: 2}", ",")
	for name, yaml := range map[string]string{
		"route named often": oneRule("match: {path: [" + numbered(5000, "/a%d", ",") + "], " +
			numbered(60, "route or route or route or header.a%d: {present: true}", ", ") + "}"),
		"overrides whose lists multiply": lists + "x-o: &o [" + overrides + "]\nrules:\n" +
			numbered(100, "- {name: r%d, limit: 1/s, overrides: *o}", "\n"),
		"long field names": "rules:\n" + numbered(500, "- {name: r%d, limit: 1/s, key: body.f%[1]d"+strings.Repeat(".a", 490)+"}", "\n"),
	} {
		before := heap().TotalAlloc
		parse(t, yaml)
		if used := heap().TotalAlloc - before; used > 64<<20 {
			t.Errorf("%s: took %d MB", name, used>>20)
		}
	}
}

package rules_test

import (
	"fmt"
	"strings"
	"testing"

	"extauthz/pkg/rules"
)

const usualRequest = `POST api.example.com/api/users/42?page=2&user=alice
:authority: api.example.com
:method: POST
:path: /api/users/42?page=2&user=alice
user-agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko)
accept: application/json
content-type: application/json
x-request-id: 6b1f0c52-3d7e-4c0a-9a55-2f8c1e7d9b10
x-forwarded-for: 198.51.100.7,192.0.2.1
cookie: theme=dark; session=5f2b9c1d7e
authorization: Bearer eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJhbGljZSJ9.c2ln
x-api-key: key-0

{"model": "small", "user": {"phone": "+86 138 0000 0000"}, "max_tokens": 256}`

// usualKeys has a key for each kind of attribute.
var usualKeys = []string{
	"header.x-api-key", "header.authorization", "ip", "method", "host", "path", "path.id", "route", "query.user", "cookie.session",
	"digits(body.user.phone)", "jwt.sub", "principal", "context.tenant", "metadata.auth/tenant",
}

func usual(t testing.TB, key string) (*rules.Set, *rules.Request) {
	r := request(usualRequest)
	metadata := map[string]object{"auth": {"tenant": "acme"}, "envoy.filters.http.jwt_authn": {"payload": object{"sub": "alice"}}}
	r.Principal = "spiffe://cluster.local/ns/shop/sa/web"
	r.Context = func(string) string { return "acme" }
	r.Metadata = func(namespace string) object { return metadata[namespace] }
	return parse(t, "client_ip: {trusted_hops: 1}\nrules: [{name: r, match: {path: \"/api/users/{id}\"}, limit: 1/s, key: "+key+"}]"), r
}

func benchmarkMatch(b *testing.B, set *rules.Set, r *rules.Request) {
	m := match(set, r)
	if len(m.Charges) != 1 || m.Hits[0].Missing {
		b.Fatalf("the request owes %q, want one charge with a key", keys(m))
	}
	b.ReportAllocs()
	for b.Loop() {
		set.Match(r, m)
	}
}

func BenchmarkAttribute(b *testing.B) {
	for _, key := range usualKeys {
		b.Run(key, func(b *testing.B) {
			set, r := usual(b, key)
			benchmarkMatch(b, set, r)
		})
	}
}

func TestMatchDoesNotAllocate(t *testing.T) {
	for _, key := range usualKeys {
		set, r := usual(t, key)
		m := match(set, r)
		if allocs := testing.AllocsPerRun(20, func() { set.Match(r, m) }); allocs > 0 || m.Hits[0].Missing {
			t.Errorf("key %s: %v allocations, charges %q", key, allocs, keys(m))
		}
	}
}

// manyRules returns n rules that differ in one way. Only the first matches the usual request.
func manyRules(n int, differ string) string {
	var b strings.Builder
	b.WriteString("client_ip: peer\nrules:\n")
	for i := range n {
		path, host, key := "/api/users/{id}", "api.example.com", "key-0"
		switch {
		case i == 0:
		case differ == "path":
			path = fmt.Sprintf("/api/thing%d/{id}", i)
		case differ == "host":
			host = fmt.Sprintf("tenant%d.example.com", i)
		default:
			key = fmt.Sprint("key-", i)
		}
		fmt.Fprintf(&b, "  - name: rule-%d\n    match:\n      path: %s\n", i, path)
		switch differ {
		case "host":
			fmt.Fprintf(&b, "      host: %s\n", host)
		case "header":
			fmt.Fprintf(&b, "      header.x-api-key: %s\n", key)
		}
		b.WriteString("    key: header.x-api-key or ip\n    limit: [20/second, 1000/hour]\n")
	}
	return b.String()
}

func BenchmarkRules(b *testing.B) {
	for _, differ := range []string{"path", "host", "header"} {
		for _, n := range []int{1, 5000} {
			b.Run(fmt.Sprint(differ, "/", n), func(b *testing.B) { benchmarkMatch(b, parse(b, manyRules(n, differ)), request(usualRequest)) })
		}
	}
}

func BenchmarkLongPrompt(b *testing.B) {
	prompt := strings.Repeat(`Some words of a prompt, with \"quotes\" and a line's end.\n`, 1<<20/60)
	r := request(postJSON + `{"messages": [{"role": "user", "content": "` + prompt + `"}], "max_tokens": 256}`)
	b.SetBytes(int64(len(r.Body)))
	benchmarkMatch(b, parse(b, oneRule("cost: body.max_tokens or 1000")), r)
}

func BenchmarkParse10000(b *testing.B) {
	yaml := manyRules(10_000, "path")
	b.ReportAllocs()
	for b.Loop() {
		parse(b, yaml)
	}
}

func BenchmarkRegexRules(b *testing.B) {
	others := numbered(50, `- {name: bot%d, limit: 1/s, match: {header.user-agent: {regex: '.*(crawler|spider)%[1]d/[0-9.]+.*'}}}
- {name: path%[1]d, limit: 1/s, match: {path: {regex: '/v\d+/thing%[1]d/.*'}}}`, "\n")
	benchmarkMatch(b, parse(b, "rules:\n- {name: r, limit: 1/s}\n"+others), request(usualRequest))
}

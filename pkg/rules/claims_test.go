package rules_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"extauthz/pkg/rules"
)

type object = map[string]any

func withMetadata(namespace string, fields object) *rules.Request {
	return &rules.Request{Metadata: func(name string) object { return map[string]object{namespace: fields}[name] }}
}

func TestClaims(t *testing.T) {
	claims := object{
		"sub": "alice", "n": float64(12345678901), "exact": json.Number("9007199254740993"), "real": json.Number("1.50"), "int": 7, "admin": true,
		"groups": []any{"b", "a", "b"}, "none": []any{}, "commas": []string{"a,b"}, "scope": "write  read",
		"realm": object{"roles": []any{"ops"}}, "https://example.com/app": object{"plan": "pro"},
	}
	for fields, want := range map[string]string{
		`key: [jwt.sub, jwt.n, jwt.exact, jwt.real, jwt.int, jwt.admin, jwt.SUB]`: "<alice,12345678901,9007199254740993,1.5,7,true,>",
		`key: jwt.groups`:                         "<a,b>",
		`key: jwt.commas`:                         `<a\,b>`,
		`key: jwt.none or jwt.scope`:              "<read write>",
		`key: "jwt.https://example.com/app.plan"`: "<pro>",
		`match: {jwt.realm.roles: ops}`:           "<>",
		`match: {jwt.realm: {present: true}}`:     "<>",
		`match: {jwt.groups: {not: a}}`:           "",
		`match: {jwt.scope: rea}`:                 "",
		`unless: {jwt.groups: a}`:                 "",
		`unless: {jwt.scope: [read, other]}`:      "",
	} {
		set := parse(t, oneRule(fields))
		for source, r := range map[string]*rules.Request{
			"Claims": {Claims: claims},
			"jwt_authn": withMetadata("envoy.filters.http.jwt_authn", object{
				"my-provider": claims, "header": object{"alg": "RS256"}, "failed": object{"code": 3.0, "message": "expired"},
			}),
			"Verify": {Headers: []rules.Header{{Name: "authorization", Value: "bEARER  t"}}, Verify: func(string) (object, error) { return claims, nil }},
		} {
			if got := keys(match(set, r)); got != want {
				t.Errorf("%s, from %s: got %q, want %q", fields, source, got, want)
			}
		}
	}
}

func TestScopeIsASetEitherWay(t *testing.T) {
	set := parse(t, oneRule(`match: {jwt.scope: read}, key: jwt.scope`))
	for _, scope := range []any{"write read", []any{"read", "write"}} {
		if got := keys(match(set, &rules.Request{Claims: object{"scope": scope}})); got != "<read write>" {
			t.Errorf("scope %v gives %q", scope, got)
		}
	}
}

func TestVerifyingTokens(t *testing.T) {
	set := parse(t, `
rules:
  - {name: a, match: {path: /api}, key: jwt.sub, limit: 1/s}
  - {name: b, match: {path: /api, jwt.plan: free}, limit: 1/s}
`)
	for _, c := range []struct {
		request, want string
		calls         int
	}{
		{"GET /api\nauthorization: Bearer good-al", "<al>", 1},
		{"GET /api\nauthorization: Bearer forged", "<>", 1},
		{"GET /api\nauthorization: Bearer good-al,Bearer good-bo\nauthorization: bearer good-al", "<al> <bo>", 2},
		{"GET /api\nauthorization: Basic x,Bearer good-al", "<al> <>", 1},
		{"GET /api\nauthorization: Bearer 1,Bearer 2,Bearer 3,Bearer 4,Bearer 5", "invalid invalid", 0},
		{"GET /api\nauthorization: Bearer early", "unjudged unjudged", 1},
		{"GET /api\nauthorization: Bearer good-al 1", "<al>", 1},
		{"GET /api", "<>", 0},
		{"GET /other\nauthorization: Bearer good-al", "", 0},
	} {
		r, calls := request(c.request), 0
		r.Verify = func(token string) (object, error) {
			if calls++; token == "early" {
				return nil, errors.New("no keys")
			}
			if sub, ok := strings.CutPrefix(token, "good-"); ok {
				return object{"sub": sub}, nil
			}
			return nil, nil
		}
		if got := keys(match(set, r)); got != c.want || calls != c.calls {
			t.Errorf("%q: got %q after %d calls, want %q after %d", c.request, got, calls, c.want, c.calls)
		}
	}
}

func TestTheProxysClaimsSpareVerifying(t *testing.T) {
	r := withMetadata("envoy.filters.http.jwt_authn", object{"payload": object{"sub": "al"}})
	r.Headers = []rules.Header{{Name: "authorization", Value: "Bearer t"}}
	r.Verify = func(string) (object, error) { return object{"sub": "bo"}, nil }
	if got := keys(match(parse(t, oneRule(`key: jwt.sub`)), r)); got != "<al>" {
		t.Errorf("got %q, want the proxy's claim", got)
	}
}

func TestWhatTheProxyVouchesFor(t *testing.T) {
	r := withMetadata("com.example.auth", object{"tenant": object{"id": 7.0}})
	r.Principal = "spiffe://cluster/ns/a"
	r.Context = func(name string) string { return "the " + name }
	set := parse(t, oneRule(`key: [principal, context.Tier, metadata.com.example.auth/tenant.id, metadata.other/x]`))
	if got, want := keys(match(set, r)), "<spiffe://cluster/ns/a,the Tier,7,>"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := keys(match(set, &rules.Request{})); got != "<,,,>" {
		t.Errorf("an empty request gives %q", got)
	}
}

func TestTokensInTheQuery(t *testing.T) {
	const issuer = "jwt: [{issuer: i, jwks_file: keys.json}]\n"
	for _, c := range []struct{ settings, request, want string }{
		{issuer, "GET /?access_token=good%2Dal", "<al>"},
		{issuer, "GET /?access_token=forged", "<>"},
		{issuer, "GET /?ACCESS_TOKEN=good-al", "<al> <>"},
		{issuer, "GET /?access_token=&access_token=good-al", "<al> <>"},
		{issuer, "GET /?access_token=\nauthorization: Bearer good-al", "<al>"},
		{issuer, "GET /?access_token=good-bo\nauthorization: Bearer good-al", "<al> <bo>"},
		{issuer, "GET /?access_token=good-bo\nauthorization: Basic x", "<bo> <>"},
		{issuer, "GET /?" + numbered(4, "access_token=%d", "&") + "\nauthorization: Bearer good-al", "invalid"},
		{"", "GET /?" + numbered(5, "access_token=good-%d", "&"), "<>"},
	} {
		set, r := parse(t, c.settings+oneRule(`key: jwt.sub`)), request(c.request)
		r.Verify = func(token string) (object, error) {
			if sub, ok := strings.CutPrefix(token, "good-"); ok {
				return object{"sub": sub}, nil
			}
			return nil, nil
		}
		if got := keys(match(set, r)); got != c.want {
			t.Errorf("%q: got %q, want %q", c.request, got, c.want)
		}
	}
}

func TestFindingTokensDoesNotAllocate(t *testing.T) {
	set, r := parse(t, "jwt: [{issuer: i, jwks_file: keys.json}]\n"+oneRule(`key: jwt.sub`)), request(usualRequest)
	claims := object{"sub": "al"}
	r.Verify = func(string) (object, error) { return claims, nil }
	m := match(set, r)
	if allocs := testing.AllocsPerRun(20, func() { set.Match(r, m) }); allocs > 0 || keys(m) != "<al>" {
		t.Errorf("%v allocations, charges %q", allocs, keys(m))
	}
}

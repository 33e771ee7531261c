package rules_test

import (
	"fmt"
	"strings"
	"testing"
)

// TestConditions tries each selector as match and as unless. A request under
// "always" is matched and exempted, one under "maybe" only matched, and one under "never" neither.
func TestConditions(t *testing.T) {
	for _, c := range []struct {
		selector             string
		always, maybe, never []string
	}{
		{`{path: /api/login}`,
			[]string{"GET /api/login", "GET /api/login/", "GET /api/login?x=1"},
			[]string{"GET /api//login", "GET /api/%6cogin", "GET /API/Login", "GET /x/../api/login", "GET /api/login;a=1", "GET /x/..;a/api/login",
				"GET /api%2Flogin", `GET /api\login`, "GET /api/login#x", "GET /api//../login", "GET /api/;/../x//../login", "GET /../../api/./login//", "GET /x/%2e%2e/api/login", "GET /api/log%C4%B1n"},
			[]string{"GET /api/login2", "GET /api/login/x", "GET /api", "GET /", "GET /api/%256cogin", "GET /%", "GET /x?/api/login", " "}},
		{`{path: /}`, []string{"GET /", "GET /?a", "CONNECT "}, []string{"GET /a/.."}, []string{"GET /a", " "}},
		{`{path: /public/**}`,
			[]string{"GET /public", "GET /public/", "GET /public/a/B", "GET /public/a%20b", "GET /public/.well-known"},
			[]string{"GET /public/../admin", "GET /public/%2e%2e/admin", "GET /public/..%2Fadmin", "GET /public/..;/admin", "GET /%70ublic/../x"},
			[]string{"GET /publicity"}},
		{`{path: "/users/{id}/*"}`, []string{"GET /users/1/x"}, []string{"GET /users/a%2Fb/x", "GET /y/../%75sers/a%2fb/x"}, []string{"GET /users/1", "GET /users//x"}},
		{`{path: /Docs/}`, []string{"GET /Docs"}, []string{"GET /docs"}, nil},
		{`{path: [/搜索, /a%20b]}`, []string{"GET /%E6%90%9C%E7%B4%A2", "GET /搜索", "GET /a%20b"}, nil, []string{"GET /a+b"}},
		{`{exact(path): /Docs}`, []string{"GET /Docs"}, []string{"GET /%44ocs"}, []string{"GET /docs"}},
		{`{lower(path): /Docs}`, []string{"GET /DOCS", "GET /docs"}, nil, []string{"GET /doc"}},
		{`{path: {prefix: /api/}}`, []string{"GET /api/x", "GET /api/", "GET /api"}, []string{"GET /API/x", "GET //api/x"}, []string{"GET /apix"}},
		{`{path: {suffix: [.png, .css]}}`, []string{"GET /a.css", "GET /a.png/"}, []string{"GET /admin;.png", "GET /a.PNG", "GET /admin#.png"}, []string{"GET /a?.png"}},
		{`{path: {regex: '/v\d+/.+'}}`, []string{"GET /v1/a", "GET /v1/a%0Ab"}, []string{"GET /V1/a", "GET /v%31/a"}, []string{"GET /x/v1/a", "GET /v1"}},
		{`{path: {not: /health}}`, []string{"GET /a"}, []string{"GET /HEALTH", "GET /a/../health"}, []string{"GET /health/"}},
		{`{path: "/users/{id}", path.id: me}`, []string{"GET /users/me"}, []string{"GET /users/ME"}, []string{"GET /users/you", "GET /me"}},
		{`{method: get}`, []string{"GET /"}, []string{"HEAD /", "get /", "head /"}, []string{"POST /"}},
		{`{method: [GET, HEAD]}`, []string{"GET /", "HEAD /"}, nil, []string{"PUT /"}},
		{`{method: {not: GET}}`, []string{"POST /"}, []string{"HEAD /"}, []string{"GET /"}},
		{`{exact(method): HEAD}`, []string{"HEAD /"}, nil, []string{"GET /", "head /"}},
		{`{host: API.example.com}`, []string{"GET api.example.com/", "GET api.example.com.:443/"}, []string{"GET API.Example.com/"}, []string{"GET example.com/"}},
		{`{host: "*.example.com"}`, []string{"GET a.example.com/", "GET a.b.example.com:80/"}, nil, []string{"GET example.com/", "GET badexample.com/"}},
		{`{host: ["::1", bücher.example]}`, []string{"GET [::1]:80/", "GET xn--bcher-kva.example/"}, nil, []string{"GET [::2]/"}},
		{`{ip: [10.0.0.0/8, "2001:db8::1"]}`,
			[]string{"GET /\n:peer: 10.1.2.3", "GET /\n:peer: ::ffff:10.0.0.1", "GET /\n:peer: 2001:db8::1"}, nil,
			[]string{"GET /\n:peer: 11.0.0.1", "GET /\n:peer: 2001:db8::2", "GET /\n:peer: "}},
		{`{header.X-Team: [a, b]}`,
			[]string{"GET /\nx-team: a", "GET /\nx-team: a,b", "GET /\nx-team: a\nx-team: b"},
			[]string{"GET /\nx-team: a,c", "GET /\nx-team: c\nx-team: a", "GET /\nx-team: a,"},
			[]string{"GET /", "GET /\nx-team: A", "GET /\nx-team: "}},
		{`{header.x: "a,b"}`, nil, []string{"GET /\nx: a,b", "GET /\nx: a\nx: b"}, []string{"GET /\nx: a"}},
		{`{exact(header.x): "a,b"}`, []string{"GET /\nx: a,b"}, nil, []string{"GET /\nx: a"}},
		{`{header.x: {not: [a, b]}}`, []string{"GET /", "GET /\nx: c"}, []string{"GET /\nx: a,c", "GET /\nx: a,b"}, []string{"GET /\nx: a"}},
		{`{header.user-agent: {contains: bot}}`, []string{"GET /\nuser-agent: Mozilla (KHTML, like Gecko) bot"}, nil, []string{"GET /"}},
		{`{header.x: {present: true}}`, []string{"GET /\nx: 1"}, []string{"GET /\nx: 1,"}, []string{"GET /", "GET /\nx: "}},
		{`{header.x: {present: false}}`, []string{"GET /", "GET /\nx: "}, nil, []string{"GET /\nx: 1"}},
		{`{header.x: {not: {not: a}}}`, []string{"GET /\nx: a"}, nil, []string{"GET /"}},
		{`{header.x: [a, {prefix: b}]}`, []string{"GET /\nx: a", "GET /\nx: bc"}, nil, []string{"GET /\nx: ab"}},
		{`{header.x: {regex: a|b}}`, []string{"GET /\nx: b"}, nil, []string{"GET /\nx: ab", "GET /\nx: A"}},
		{`{header.x: [0044, +234, 1e3, no, 1.10]}`, []string{"GET /\nx: 0044", "GET /\nx: +234", "GET /\nx: 1e3", "GET /\nx: no", "GET /\nx: 1.10"}, nil, []string{"GET /\nx: 36", "GET /\nx: 234", "GET /\nx: 1.1"}},
		{`{lower(header.x): {prefix: AB}}`, []string{"GET /\nx: aBc"}, nil, []string{"GET /\nx: b"}},
		{`{header.authorization: Bearer Tok}`, []string{"GET /\nauthorization: bEARER \t Tok"}, nil, []string{"GET /\nauthorization: Bearer tok"}},
		{`{header.authorization: {prefix: "ApiKey sk-"}}`, []string{"GET /\nauthorization: APIKEY  sk-1"}, nil, []string{"GET /\nauthorization: ApiKey SK-1"}},
		{`{header.authorization: {regex: 'Bearer [a-z]+'}}`, []string{"GET /\nauthorization: bearer  abc"}, nil, []string{"GET /\nauthorization: Bearer ABC"}},
		{`{header.authorization: {regex: 'B(earer|asic) .*'}}`, []string{"GET /\nauthorization: BASIC x"}, nil, []string{"GET /\nauthorization: Basic"}},
		{`{header.a or query.a: x}`, []string{"GET /?a=x", "GET /?a=y\na: x"}, []string{"GET /?a=x\na: y,"}, []string{"GET /?a=x\na: y"}},
		{`{query.q: a b}`, []string{"GET /?q=a+b", "GET /?x&%71=a%20b"}, []string{"GET /?q=a+b&q=c", "GET /?Q=a+b", "GET /?q=&q=a+b"}, []string{"GET /?qq=a+b"}},
		{`{cookie.s: a}`, []string{"GET /\ncookie: t=1; s=a", "GET /\ncookie: t=1\ncookie: s=\"a\""}, []string{"GET /\ncookie: s=a; s=b", "GET /\ncookie: S=a", "GET /\ncookie: t=1,s=a"}, []string{"GET /\ncookie: t=s=a"}},
		{`{body.mode: test}`, []string{"POST /\n\n{\"mode\": \"test\"}", "POST /\n\nmode=test"},
			[]string{"POST /\n\n{\"MODE\": \"test\"}", "POST /\n\n{\"mode\":\"test\",\"mode\":\"live\"}", "POST /\n\n[{\"mode\":\"test\"},{}]"}, []string{"POST /", "POST /\n\n{}"}},
		{`{body.tools: {present: true}}`, []string{"POST /\n\n{\"tools\": [{}]}"}, nil, []string{"POST /\n\n{\"tools\": []}", "POST /\n\n{\"tools\": null}"}},
		{`{digits(body.phone): {prefix: +234}}`, []string{"POST /\n\n{\"phone\": \"+2 34 1\"}"}, nil, []string{"POST /\n\n{\"phone\": 1234}"}},
		{`{method: POST, path: /a}`, []string{"POST /a"}, nil, []string{"POST /b", "GET /a"}},
		{`[{method: POST}, {path: /a}]`, []string{"POST /b", "GET /a"}, nil, []string{"GET /b"}},
	} {
		selectors := []string{c.selector}
		if long, ok := lengthen(c.selector); ok {
			selectors = append(selectors, long)
		}
		for _, selector := range selectors {
			for i, requests := range [][]string{c.always, c.maybe, c.never} {
				for _, r := range requests {
					check(t, oneRule("match: "+selector), keys, row{r, []string{"<>", "<>", ""}[i]})
					check(t, oneRule("unless: "+selector), keys, row{r, []string{"", "<>", "<>"}[i]})
				}
			}
		}
	}
}

// lengthen pads a condition's list with values that no request has, so that it is looked up in a table.
func lengthen(selector string) (string, bool) {
	subject, value, _ := strings.Cut(strings.TrimSuffix(selector[1:], "}"), ": ")
	if selector[0] != '{' || strings.Contains(selector, ", path") || strings.Contains(value, "not") || strings.Contains(value, "present") {
		return "", false
	}
	filler := "unused-%d"
	if subject == "ip" {
		filler = "203.0.113.%d"
	} else if strings.Contains(subject, "path") {
		filler = "/unused/%d"
	}
	values := strings.TrimSuffix(strings.TrimPrefix(value, "["), "]")
	for i := range 10 {
		values += ", " + fmt.Sprintf(filler, i)
	}
	return "{" + subject + ": [" + values + "]}", true
}

func TestConditionsOnTheRulesPatterns(t *testing.T) {
	check(t, oneRule(`match: {path: ["/users/{id}", "/teams/{id}"]}, unless: [{path.id: me}, {route: "/teams/{id}/"}]`), keys,
		row{"GET /users/1", "<>"}, row{"GET /users/me", ""}, row{"GET /users/ME", "<>"}, row{"GET /teams/1", ""})
	check(t, oneRule(`match: {path: /**}, unless: {path: "/a/{x}", path.x: b}`), keys, row{"GET /a/b", ""}, row{"GET /a/c", "<>"})
}

func TestAListOfListsIsOneList(t *testing.T) {
	const lists = "x-office: &office [192.0.2.0/28, 192.0.2.99]\nx-vpn: &vpn [[198.51.100.0/24]]\n"
	check(t, lists+oneRule(`limit: [[1/s, 2/m], 3/h], unless: {ip: [*office, *vpn, 203.0.113.1]}`), prices,
		row{"GET /", ""}, row{"GET /\n:peer: 198.51.100.7", ""}, row{"GET /\n:peer: 203.0.113.1", ""},
		row{"GET /\n:peer: 203.0.113.2", "[1/second 2/minute 3/hour]x1"})
	check(t, lists+"client_ip: {trusted_proxies: [*office, *vpn]}\nrules: [{name: r, limit: 1/s, key: ip}]", keys,
		row{"GET /\nx-forwarded-for: 203.0.113.1, 198.51.100.7", "<203.0.113.1>"})
	wantError(t, "is an empty list", oneRule(`match: {header.a: [x, []]}`))
}

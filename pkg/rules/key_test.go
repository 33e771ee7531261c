package rules_test

import (
	"slices"
	"strings"
	"testing"

	"extauthz/pkg/limit"
	"extauthz/pkg/rules"
)

func TestKeys(t *testing.T) {
	for fields, rows := range map[string][]row{
		`key: [method, host, path]`: {{"post API.example.com.:443/A//b/%63/?x", "<POST,api.example.com,/a/b/c>"}, {"HEAD /", "<HEAD,example.com,/> <GET,example.com,/>"}},
		`key: path`:                 {{"GET /a%2Fb", "</a/b>"}, {"GET /a/junk%2Fx/../b", "</a/junk/b> </a/b>"}, {"GET /a//../b", "</b> </a/b>"}},
		`key: exact(path)`:          {{"GET /A//%42", "</A/B>"}},
		`key: ip`: {{"GET /", "<192.0.2.1>"}, {"GET /\n:peer: ::ffff:192.0.2.1", "<192.0.2.1>"},
			{"GET /\n:peer: 2001:DB8:0:1:2::3", "<2001:db8:0:1::/64>"}, {"GET /\n:peer: fe80::1%eth0", "<fe80::/64>"}, {"GET /\n:peer: ", "<>"}},
		`key: ip/24/48`:  {{"GET /", "<192.0.2.0/24>"}, {"GET /\n:peer: 2001:db8:0:1::3", "<2001:db8::/48>"}},
		`key: ip/32/128`: {{"GET /\n:peer: 2001:db8::3", "<2001:db8::3>"}},
		`key: header.k`: {{"GET /\nk: A", "<A>"}, {"GET /", "<>"}, {"GET /\nk: a,b,a", "<a> <b>"}, {"GET /\nk: a\nk: b", "<a> <b>"}, {"GET /\nk: a, b", "<a, b>"},
			{"GET /\nk: 1,2,3,4,5,6,7,8", "<1> <2> <3> <4> <5> <6> <7> <8>"}, {"GET /\nk: 1,2,3,4,5,6,7,8,9", "invalid"}, {"GET /\nk: " + strings.Repeat("a,", 9000) + "a", "<a>"}},
		`key: [header.a, header.b]`:        {{"GET /\na: 1,2\nb: 3", "<1,3> <2,3>"}, {"GET /\na: 1,2,3\nb: 1,2,3", "invalid"}, {"GET /\nb: 1", "<,1>"}},
		`key: exact(header.k)`:             {{"GET /\nk: a,b", "<a,b>"}},
		`key: lower(header.k)`:             {{"GET /\nk: Ab,aB", "<ab>"}, {"GET /\nk: É\xff", "<é\xff>"}},
		`key: digits(query.p)`:             {{"GET /?p=%2B86+138-0", "<861380>"}, {"GET /?p=１３٨𝟿", "<1389>"}, {"GET /?p=none", "<>"}},
		`key: header.authorization`:        {{"GET /\nauthorization: BEARER   Tok", "<bearer Tok>"}, {"GET /\nauthorization: RawKey", "<RawKey>"}},
		`key: header.k or ip`:              {{"GET /\nk: a", "<a>"}, {"GET /\nk: ", "<192.0.2.1>"}, {"GET /\nk: a,", "<a> <192.0.2.1>"}},
		`key: Lower( Header.A OR query.a)`: {{"GET /?a=B", "<b>"}, {"GET /?a=B\na: C", "<c>"}},
		`key: query.u`:                     {{"GET /?u=a&u=%61&U=b&u[]=c#x", "<a> <b> <c>"}, {"GET /?U=a", "<a>"}, {"GET /?u=%zz", "<%zz>"}},
		`key: "query.f[id]"`:               {{"GET /?f%5Bid%5D=1", "<1>"}},
		`key: cookie.s`:                    {{"GET /\ncookie: s=1,s=2; s=%31; s=\"2\"", "<1> <2>"}},
		`key: exact(cookie.s)`:             {{"GET /\ncookie: s=1,%32; t=3", "<1,%32>"}},
		`match: {path: "/u/{id}/**"}, key: path.id`: {{"GET /u/Al", "<al>"}, {"GET /u/%61l;x/y", "<al>"}, {"GET /u/al/../bo", "<bo> <al>"},
			{"GET /u/a%2Fb", "<a> <a/b>"}},
		`match: {path: "/u/{id}"}, key: exact(path.id)`: {{"GET /U/%41l", "<Al>"}},
		`match: {path: ["/u/{id}", /**]}, key: route`: {{"GET /u/1", "</u/{id}>"}, {"GET /u/2/", "</u/{id}>"}, {"GET /x", "</**>"},
			{"GET /U/1", "</u/{id}> </**>"}, {"GET /x/../u/1", "</u/{id}> </**>"}},
		`match: [{method: PUT, path: "/{a}"}, {path: "/{b}"}], key: [route, path.a]`: {{"PUT /1", "</{a},1>"}, {"GET /1", "</{b},>"}},
	} {
		check(t, oneRule(fields), keys, rows...)
	}
}

func TestOnlyAPreflightSkipsAMissingKey(t *testing.T) {
	const preflight = "OPTIONS /\norigin: https://a.example\naccess-control-request-method: PUT"
	check(t, oneRule(`key: [ip, header.k]`), keys,
		row{preflight, ""}, row{preflight + "\nk: 1", "<192.0.2.1,1>"}, row{"OPTIONS /", "<192.0.2.1,>"},
		row{strings.Replace(preflight, "OPTIONS", "POST", 1), "<192.0.2.1,>"})
	check(t, oneRule(`key: header.k or ip`), keys, row{preflight, "<192.0.2.1>"})
}

func TestMissingIsFlagged(t *testing.T) {
	m := match(parse(t, oneRule(`key: header.k`)), request("GET /\nk: a,"))
	if len(m.Hits) != 2 || m.Hits[0].Missing || !m.Hits[1].Missing {
		t.Errorf("hits = %+v, want one with its key and one without", m.Hits)
	}
}

func TestClientIP(t *testing.T) {
	const get = "GET /\n:peer: 10.0.0.1\nx-forwarded-for: "
	for setting, rows := range map[string][]row{
		`Peer`: {{get + "198.51.100.7", "<10.0.0.1>"}},
		`{trusted_hops: 1}`: {
			{get + "192.0.2.1, 198.51.100.7", "<198.51.100.7>"}, {get + "192.0.2.2, 198.51.100.7", "<198.51.100.7>"},
			{get + "192.0.2.1, 198.51.100.7,10.0.0.1", "<198.51.100.7>"}, {get + "192.0.2.1\nx-forwarded-for: 198.51.100.7:4711", "<198.51.100.7>"},
			{get + "192.0.2.1,10.0.0.1,10.0.0.1", "<10.0.0.1>"}, {get + "192.0.2.1, unknown", "<10.0.0.1>"}, {get, "<10.0.0.1>"},
			{get + "[2001:db8::1]:80", "<2001:db8::/64>"}, {"GET /\n:peer: \nx-forwarded-for: 192.0.2.9", "<192.0.2.9>"},
		},
		`{trusted_hops: 3}`: {{get + "192.0.2.1, 192.0.2.2", "<192.0.2.1>"}, {get + "192.0.2.1,,192.0.2.2", "<192.0.2.2>"}},
		`{trusted_proxies: [10.0.0.0/8, 192.0.2.50]}`: {
			{get + "192.0.2.1, 198.51.100.7, 192.0.2.50, 10.2.0.1", "<198.51.100.7>"}, {get + "10.3.0.1, 10.2.0.1", "<10.3.0.1>"},
			{get + "192.0.2.1, _hidden, 10.2.0.1", "<10.2.0.1>"}, {"GET /\nx-forwarded-for: 198.51.100.7", "<192.0.2.1>"},
		},
		`{header: CF-Connecting-IP}`: {
			{"GET /\ncf-connecting-ip: 198.51.100.7", "<198.51.100.7>"}, {"GET /", "<>"}, {"GET /\ncf-connecting-ip: junk", "<>"},
			{"GET /\ncf-connecting-ip: 192.0.2.9, 198.51.100.7", "<192.0.2.9> <198.51.100.7>"},
		},
	} {
		check(t, "client_ip: "+setting+"\nrules: [{name: r, key: ip, limit: 1/s}]", keys, rows...)
	}
}

func TestClientIPHeader(t *testing.T) {
	for setting, want := range map[string]string{"peer": "", "{trusted_hops: 0}": "", "{trusted_hops: 1}": "x-forwarded-for", "{header: X-IP}": "x-ip"} {
		if got := parse(t, "rules: []\nclient_ip: "+setting).ClientIPHeader(); got != want {
			t.Errorf("%s: header %q, want %q", setting, got, want)
		}
	}
}

// Ids are part of stored counters' names, so a change here forgets every user's usage.
// The wanted keys are spelled out byte by byte: kind, length, text.
func TestIDsArePinned(t *testing.T) {
	r := request("POST Example.com/U/7\nauthorization: Bearer T")
	r.Claims = map[string]any{"sub": "alice", "groups": []any{"b", "a"}}
	for key, want := range map[string]string{
		"ip":                   "a\x09192.0.2.1",
		"ip/24/48":             "a\x0c192.0.2.0/24",
		"header.none":          "m\x00",
		"header.authorization": "s\x08bearer T",
		"[jwt.sub, route]":     "v\x05alices\x07/u/{id}",
		"[method, host, path]": "s\x04POSTs\x0bexample.coms\x04/u/7",
		"jwt.groups":           "v\x03a,b",
	} {
		m := match(parse(t, oneRule(`match: {path: "/u/{id}"}, key: `+key)), r)
		if got := m.Charges[0].ID; got != (*limit.Hasher)(nil).ID(limit.Key(want)) {
			t.Errorf("key %s has parts %q and id %s, want the id of %q", key, m.Key(0), got, want)
		}
	}
	// The first 96 bits of SHA-256 of nothing.
	if got := match(parse(t, oneRule("")), r).Charges[0].ID.String(); got != "47DEQpj8HBSa-_TI" {
		t.Errorf("a rule without a key has id %s", got)
	}
}

func TestKeysDoNotCollide(t *testing.T) {
	for fields, pair := range map[string][2]string{
		`key: [header.a, header.b]`: {"GET /\na: x_b\nb: y", "GET /\na: x\nb: b_y"},
		`key: header.k or ip`:       {"GET /\nk: 192.0.2.1", "GET /"},
	} {
		set := parse(t, oneRule(fields))
		if match(set, request(pair[0])).Charges[0].ID == match(set, request(pair[1])).Charges[0].ID {
			t.Errorf("%s: %q share a counter", fields, pair)
		}
	}
}

func TestPlainKeysGiveTheRequestsIDs(t *testing.T) {
	r := request("POST Example.com:80/u/Al\n:peer: 2001:db8::7\nauthorization: Bearer T\ncookie: s=a%3Ab\n\n{\"phone\": \"+1 23\"}")
	r.Claims = map[string]any{"sub": "192.0.2.1", "scope": "write read"}
	hasher := limit.NewHasher([]byte("secret"))
	for key, plain := range map[string][]string{
		"ip":                        {"2001:DB8::99"},
		"ip/24/48":                  {"2001:db8::/48"},
		"[method, host, path]":      {"post", "EXAMPLE.com:443", "/U//al/"},
		"[route, path.id]":          {"/u/{id}", "AL"},
		"route":                     {"/u/9"},
		"digits(body.phone)":        {"1-2-3"},
		"header.authorization":      {"BEARER  T"},
		"cookie.s":                  {"a%3Ab"},
		"[header.none, jwt.scope]":  {"", "read write"},
		"header.k or ip":            {"2001:db8::7"},
		"header.k or jwt.sub or ip": {"192.0.2.1"},
	} {
		set, m := parse(t, oneRule(`match: {path: "/u/{id}"}, key: `+key)), &rules.Match{Hasher: hasher}
		set.Match(r, m)
		for _, parts := range [][]string{plain, m.Key(0)} {
			if ids, err := set.Rule("R").IDs(hasher, parts); err != nil || !slices.Contains(ids, m.Charges[0].ID) {
				t.Errorf("key %s: IDs(%q) = %v, %v; want %v among them", key, parts, ids, err, m.Charges[0].ID)
			}
		}
	}
}

func TestPlainKeysThatCannotBe(t *testing.T) {
	for _, c := range []struct {
		fields string
		parts  []string
		want   string
	}{
		{"", []string{"a"}, "give no key"},
		{"key: [ip, path]", []string{"192.0.2.1"}, "each part of its key (ip; path), and got 1"},
		{"key: ip", []string{"alice"}, "not a value that `ip` can have"},
		{"key: ip", []string{"10.0.0.0/8"}, "not a value that `ip` can have"},
		{"key: digits(body.p)", []string{"none"}, "part 1"},
	} {
		if _, err := parse(t, oneRule(c.fields)).Rule("r").IDs(nil, c.parts); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: IDs(%q) fails with %v, want %q", c.fields, c.parts, err, c.want)
		}
	}
}

func TestRulesMayReadAnyNumberOfAttributes(t *testing.T) {
	yaml := "rules:\n" + numbered(100, "- {name: r%d, limit: 1/s, match: {header.h%[1]d: {present: true}}, key: header.h%[1]d}", "\n")
	check(t, yaml, keys, row{"GET /\nh3: a\nh99: b", "<a> <b>"}, row{"GET /\nh98: c", "<c>"})
}

func TestWordsAfterABearerTokenMakeNoNewKey(t *testing.T) {
	check(t, oneRule(`key: header.authorization`), keys,
		row{"GET /\nauthorization: Bearer T 1", "<bearer T>"}, row{"GET /\nauthorization: bearer\tT\t2", "<bearer T>"},
		row{"GET /\nauthorization: Digest a=1, b=2", "<digest a=1, b=2>"})
	check(t, oneRule(`key: exact(header.authorization)`), keys, row{"GET /\nauthorization: Bearer T 1", "<Bearer T 1>"})
}

func TestADoubtfulNameAlsoChargesTheNextAlternative(t *testing.T) {
	check(t, oneRule(`key: query.k or cookie.k or body.k or ip`), keys,
		row{"GET /?k=a", "<a>"}, row{"GET /?K=a", "<a> <192.0.2.1>"}, row{"GET /?K=a&k=b", "<a> <b>"},
		row{"GET /\ncookie: K=a", "<a> <192.0.2.1>"}, row{postJSON + `{"K": "a"}`, "<a> <192.0.2.1>"})
	check(t, oneRule(`key: header.k or query.k`), keys, row{"GET /?K=a", "<a>"})
}

func TestRepeatsThatStartWithASpace(t *testing.T) {
	for _, c := range []struct {
		key, name string
		padded    bool
		want      []string
	}{
		{"header.x-key", "x-key", false, []string{"a, b"}},
		{"header.x-key", "x-key", true, []string{"a", "a, b", "b"}},
		{"exact(header.x-key)", "x-key", true, []string{"a, b"}},
		{"header.user-agent", "user-agent", true, []string{"a, b"}},
	} {
		set := parse(t, "rules: [{name: r, limit: 1/s, key: "+c.key+"}]")
		var m rules.Match
		set.Match(&rules.Request{Path: "/", Headers: []rules.Header{{Name: c.name, Value: "a, b"}}, PaddedRepeats: c.padded}, &m)
		var got []string
		for i := range m.Charges {
			got = append(got, m.Key(i)...)
		}
		if slices.Sort(got); !slices.Equal(got, c.want) {
			t.Errorf("%+v: got the keys %q", c, got)
		}
	}
}

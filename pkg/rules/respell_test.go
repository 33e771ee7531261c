package rules_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode"

	"extauthz/pkg/limit"
	"extauthz/pkg/rules"
)

// A dice makes random rules, requests and respellings from a small vocabulary, so that they often meet.
type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 0))} }

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }
func (d dice) chance(oneIn int) bool         { return d.IntN(oneIn) == 0 }
func (d dice) value() string                 { return d.pick("a", "b", "c") }

func (d dice) condition() (attribute, condition string) {
	attribute = d.pick("method", "host", "path", "path", "header.k", "query.k", "cookie.k", "body.k", "header.k or query.k")
	switch attribute {
	case "method":
		condition = d.pick("GET", "POST", "[GET, HEAD]")
	case "host":
		condition = d.pick("a.test", `"*.test"`, "{prefix: b}")
	case "path":
		condition = d.pick("/a", "/a/**", `"/*/b"`, "[/b, /a/b]", "{prefix: /a/}", "{suffix: b}", "{suffix: b/}", `{regex: "/[ab]/c"}`, "{contains: /c/}")
	default:
		condition = d.pick("a", "[a, b]", "{prefix: c}", "{present: true}", "{regex: b|c}")
	}
	if d.chance(4) {
		condition = "{not: " + condition + "}"
	}
	return attribute, condition
}

func (d dice) selector() string {
	var clauses []string
	for range 1 + d.IntN(2) {
		a, c := d.condition()
		if b, other := d.condition(); b != a && d.chance(2) {
			c += ", " + b + ": " + other
		}
		clauses = append(clauses, "{"+a+": "+c+"}")
	}
	return "[" + strings.Join(clauses, ", ") + "]"
}

func (d dice) rule(name int) string {
	limit := func() string { return fmt.Sprint(1+d.IntN(9), d.pick("/second", "/minute")) }
	rule := fmt.Sprintf("- {name: r%d, limit: %s, cost: %s, ", name, limit(), d.pick("1", "query.n or 3", "body.n or 3"))
	if d.chance(4) {
		rule += `match: [{method: GET, path: "/a/{x}/**"}, {path: ["/{x}/b", /**]}], key: ` + d.pick("route", "path.x", "[route, path.x]")
	} else {
		rule += "match: " + d.selector() + ", key: " + d.pick("[method, host]", "path", "header.k", "query.k or cookie.k", "body.k or header.k")
	}
	if d.chance(2) {
		rule += ", unless: " + d.selector()
	}
	if d.chance(2) {
		rule += fmt.Sprintf(", overrides: [{match: %s, limit: %s}, {match: %s, cost: 5}]", d.selector(), d.pick(limit(), "unlimited"), d.selector())
	}
	return rule + "}\n"
}

func (d dice) rules(n int) string {
	yaml := "rules:\n"
	for i := 0; i < n; {
		rule := d.rule(i)
		if _, err := parseTexts("rules:\n" + rule); err == nil { // or else an override can never hold
			yaml, i = yaml+rule, i+1
		}
	}
	return yaml
}

// A meaning is what an application makes of a request. An empty value is left out.
type meaning struct {
	method, host                      string
	segments                          []string
	header, query, cookie, body, cost string
}

func (d dice) meaning() meaning {
	maybe := func() string { return d.pick("", "a", "b", "c") }
	m := meaning{d.pick("GET", "POST"), d.pick("a.test", "b.example"), nil, maybe(), maybe(), maybe(), maybe(), d.pick("", "2", "7")}
	for range d.IntN(4) {
		m.segments = append(m.segments, d.value())
	}
	return m
}

// A speller writes a meaning as a request. With odds of zero it writes the plain one.
type speller struct {
	dice
	odds int
}

func (s speller) twist() bool { return s.odds > 0 && s.chance(s.odds) }

func (s speller) either(plain string, others ...string) string {
	if s.twist() {
		return s.pick(others...)
	}
	return plain
}

func (s speller) recase(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) && s.twist() {
			return r ^ ('a' - 'A')
		}
		return r
	}, text)
}

func (s speller) escape(text, format string) string {
	var b strings.Builder
	for _, c := range text {
		b.WriteString(s.either(string(c), fmt.Sprintf(format, c)))
	}
	return b.String()
}

// repeats returns a field's values: its own, and perhaps a decoy that the application passes over.
func (s speller) repeats(value string) []string {
	switch {
	case !s.twist() && value == "":
		return nil
	case !s.twist():
		return []string{value}
	case s.chance(2):
		return []string{value, s.pick("", "a", "b", "9")}
	}
	return []string{s.pick("", "a", "b", "9"), value}
}

func (s speller) path(segments []string) (path string) {
	// What these mean depends on the application, so a path keeps to one kind's.
	slashes := [][]string{
		{"//", "/./", "/a/../", "/b/..;x/", "/c/%2e%2E/", "%2f", `\`},
		{"//../", "/a%2Fb/../", "/;x/../", "/..;/../", `/a\b/../`},
		{"/a//../", "/;x/../", "%2F", "/a%2Fb/../../"},
	}[s.IntN(3)]
	for _, segment := range segments {
		path += s.either("/", slashes...) + s.escape(s.recase(segment), "%%%02x") + s.either("", ";v=1")
	}
	if !strings.HasPrefix(path, "/") {
		path = "/" + path
	}
	return path + s.either("", "/", "/.", "#/b")
}

func (s speller) pairs(name, value string) (pairs []string) {
	for _, v := range s.repeats(value) {
		pairs = append(pairs, s.escape(name, "%%%02X")+"="+s.escape(v, "%%%02X"))
	}
	return pairs
}

func (s speller) body(m meaning) (contentType, body string) {
	var fields []string
	format := s.either("json", "form", "multipart")
	for _, field := range [][2]string{{"k", m.body}, {"n", m.cost}} {
		name := s.recase(field[0])
		if format == "form" {
			fields = append(fields, s.pairs(name, field[1])...)
			continue
		}
		for _, v := range s.repeats(field[1]) {
			if format == "multipart" {
				fields = append(fields, part(name, v))
			} else {
				fields = append(fields, `"`+s.escape(name, `\u%04x`)+`"`+s.either(":", " :\n")+`"`+s.escape(v, `\u%04x`)+`"`)
			}
		}
	}
	switch format {
	case "form":
		return "application/x-www-form-urlencoded", strings.Join(fields, "&")
	case "multipart":
		return "multipart/form-data; boundary=B", strings.Join(fields, "") + "--B--\r\n"
	}
	return s.either("application/json", "text/plain", "application/x-www-form-urlencoded"), "{" + strings.Join(fields, ",") + "}"
}

func (s speller) request(m meaning) *rules.Request {
	r := &rules.Request{
		Method: s.recase(m.method),
		Host:   s.recase(m.host) + s.either("", ".", ":443", ".:80"),
		Path:   s.path(m.segments) + "?" + strings.Join(append(s.pairs("k", m.query), s.pairs("n", m.cost)...), "&"),
	}
	if m.method == "GET" && s.twist() {
		r.Method = "HEAD"
	}
	add := func(name string, values []string, separators ...string) {
		if s.twist() && len(values) > 0 {
			values = []string{strings.Join(values, s.pick(separators...))}
		}
		for _, v := range values {
			r.Headers = append(r.Headers, rules.Header{Name: name, Value: v})
		}
	}
	add("k", s.repeats(m.header), ",")
	add("cookie", s.pairs("k", m.cookie), ",", "; ")
	contentType, body := s.body(m)
	r.Headers, r.Body = append(r.Headers, rules.Header{Name: "content-type", Value: contentType}), body
	return r
}

// owes reports whether m has a charge as strict as want, or refuses the request on its rule's account.
func owes(m *rules.Match, want limit.Charge) bool {
	if slices.ContainsFunc(m.Faults, func(f rules.Fault) bool { return &f.Rule.Policy == want.Policy && f.Invalid }) {
		return true
	}
	i := slices.IndexFunc(m.Charges, func(c limit.Charge) bool { return c.Policy == want.Policy && c.ID == want.ID })
	return i >= 0 && m.Charges[i].Cost >= want.Cost && !slices.ContainsFunc(want.Limits, func(w limit.Limit) bool {
		return !slices.ContainsFunc(m.Charges[i].Limits, func(l limit.Limit) bool { return l.Window == w.Window && l.N <= w.N })
	})
}

func TestNoRespellingIsLimitedLess(t *testing.T) {
	compared, refused := 0, 0
	for seed := range uint64(20) {
		d := newDice(seed)
		yaml := d.rules(20)
		set, respelled := parse(t, yaml), &rules.Match{}
		for range 200 {
			meaning := d.meaning()
			plain, r := match(set, speller{d, 0}.request(meaning)), speller{d, 2 + d.IntN(8)}.request(meaning)
			set.Match(r, respelled)
			compared, refused = compared+len(plain.Charges), refused+len(respelled.Faults)
			for i, charge := range plain.Charges {
				if !owes(respelled, charge) {
					t.Fatalf("seed %d: %+v\nowes %q %v x%d, which is lost when spelled\n%+v\nunder %s", seed, meaning, plain.Key(i), charge.Limits, charge.Cost, r, strings.Split(yaml, "\n")[1+plain.Hits[i].Rule.Index])
				}
			}
		}
	}
	if compared < 10_000 || refused > compared/100 {
		t.Errorf("%d charges compared and %d refused; the test has lost its grip", compared, refused)
	}
}

// checkExplained compares Match, which asks the index, with Explain, which judges every rule.
func checkExplained(t *testing.T, set *rules.Set, r *rules.Request, m *rules.Match) {
	t.Helper()
	set.Match(r, m)
	var matched, explained []string
	for i, c := range m.Charges {
		matched = append(matched, fmt.Sprint(c.Policy.Name, m.Key(i), c.ID, c.Limits, c.Cost))
	}
	for _, f := range m.Faults {
		matched = append(matched, f.Rule.Name+f.Reason)
	}
	for _, e := range set.Explain(r, nil).Rules {
		for _, c := range e.Charges {
			id, _ := limit.ParseID(c.ID)
			explained = append(explained, fmt.Sprint(e.Name, c.Key, id, c.Limits, c.Cost))
		}
		if e.Outcome == rules.Invalid || e.Outcome == rules.Unjudged {
			explained = append(explained, e.Name+e.Reason)
		}
	}
	slices.Sort(matched)
	if slices.Sort(explained); !slices.Equal(matched, explained) {
		t.Fatalf("%+v\n  matched %q\nexplained %q", r, matched, explained)
	}
}

func TestTheIndexMissesNoRule(t *testing.T) {
	for seed := range uint64(4) {
		d := newDice(seed)
		set, m := parse(t, d.rules(100)), &rules.Match{}
		for range 100 {
			r := speller{d, d.IntN(6)}.request(d.meaning())
			if d.chance(10) {
				r.BodyState = rules.BodyCut
			}
			checkExplained(t, set, r, m)
		}
	}
}

func TestASetServesManyGoroutines(t *testing.T) {
	set := parse(t, newDice(0).rules(50))
	var group sync.WaitGroup
	for seed := range uint64(4) {
		group.Go(func() {
			d, reused := newDice(seed), &rules.Match{}
			for range 100 {
				r := speller{d, 3}.request(d.meaning())
				set.Match(r, reused)
				if fresh := match(set, r); keys(reused) != keys(fresh) || prices(reused) != prices(fresh) {
					t.Errorf("%+v owes %s, but %s in a Match used before", r, keys(fresh), keys(reused))
				}
			}
		})
	}
	group.Wait()
}

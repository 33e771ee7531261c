package rules_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"extauthz/pkg/rules"
)

func parse(t testing.TB, yaml string) *rules.Set {
	t.Helper()
	set, err := rules.Parse(rules.File{Name: "rules.yaml", Data: []byte(yaml)})
	if err != nil {
		t.Fatalf("%v\nin:\n%.2000s", err, yaml)
	}
	return set
}

// readFiles returns the files that a pattern matches, from the repository's root. There must be some.
func readFiles(t testing.TB, pattern string) (files []rules.File) {
	t.Helper()
	names, err := filepath.Glob("../../" + pattern)
	if err != nil || len(names) == 0 {
		t.Fatalf("no file matches %s: %v", pattern, err)
	}
	for _, name := range names {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, rules.File{Name: name, Data: data})
	}
	return files
}

func parseTexts(texts ...string) (*rules.Set, error) {
	var files []rules.File
	for i, text := range texts {
		files = append(files, rules.File{Name: fmt.Sprintf("dir/%c.yaml", 'a'+i), Data: []byte(text)})
	}
	return rules.Parse(files...)
}

func wantError(t *testing.T, want string, texts ...string) {
	t.Helper()
	set, err := parseTexts(texts...)
	var list rules.Errors
	if set != nil || !errors.As(err, &list) || !strings.Contains(err.Error(), want) {
		t.Errorf("%.200q: error %.500v, want one with %q", texts, err, want)
	}
}

// oneRule returns a file whose one rule, "r", has the given fields in flow style, and a limit unless they have one.
func oneRule(fields string) string {
	if !strings.HasPrefix(fields, "limit:") {
		fields = "limit: 1/minute, " + fields
	}
	return "client_ip: peer\nrules: [{name: r, " + fields + "}]"
}

// request reads "METHOD [HOST]PATH", then "name: value" lines, then after an empty line the body.
// The pseudo-header ":peer" sets the peer.
func request(s string) *rules.Request {
	head, body, _ := strings.Cut(s, "\n\n")
	lines := strings.Split(head, "\n")
	r := &rules.Request{Body: body, Host: "example.com", Peer: "192.0.2.1"}
	r.Method, r.Path, _ = strings.Cut(lines[0], " ")
	if i := strings.IndexByte(r.Path, '/'); i > 0 {
		r.Host, r.Path = r.Path[:i], r.Path[i:]
	}
	for _, line := range lines[1:] {
		if name, value, _ := strings.Cut(line, ": "); name == ":peer" {
			r.Peer = value
		} else {
			r.Headers = append(r.Headers, rules.Header{Name: name, Value: value})
		}
	}
	return r
}

func match(set *rules.Set, r *rules.Request) *rules.Match {
	m := &rules.Match{}
	set.Match(r, m)
	return m
}

// keys spells a match as "<a,b> <c,>" for two charges, followed by "invalid" or "unjudged" for each fault.
func keys(m *rules.Match) string {
	return describe(m, func(i int) string { return "<" + strings.Join(m.Key(i), ",") + ">" })
}

// prices spells each charge as its limits and cost.
func prices(m *rules.Match) string {
	return describe(m, func(i int) string { return fmt.Sprint(m.Charges[i].Limits, "x", m.Charges[i].Cost) })
}

func describe(m *rules.Match, charge func(i int) string) string {
	var words []string
	for i := range m.Charges {
		words = append(words, charge(i))
	}
	for _, f := range m.Faults {
		words = append(words, map[bool]string{true: "invalid", false: "unjudged"}[f.Invalid])
	}
	return strings.Join(words, " ")
}

// A row is a request, and what it should owe.
type row struct{ request, want string }

func check(t *testing.T, yaml string, spell func(*rules.Match) string, rows ...row) {
	t.Helper()
	set, m := parse(t, yaml), &rules.Match{}
	for _, row := range rows {
		set.Match(request(row.request), m)
		if got := spell(m); got != row.want {
			t.Errorf("%s\nrequest %.300q\n got %.300q\nwant %q", yaml, row.request, got, row.want)
		}
	}
}

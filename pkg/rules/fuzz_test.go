package rules_test

import (
	"errors"
	"strings"
	"testing"

	"extauthz/pkg/limit"
	"extauthz/pkg/rules"
)

func FuzzParse(f *testing.F) {
	for _, file := range append(readFiles(f, "testdata/examples/*/rules.yaml"), readFiles(f, "testdata/bad-rules/*.yaml")...) {
		f.Add(file.Data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		set, err := rules.Parse(rules.File{Name: "f", Data: data})
		if list := rules.Errors(nil); errors.As(err, &list) {
			for _, e := range list {
				if e.Line < 1 || e.Column < 1 || strings.ContainsAny(e.Message, "\r\n") || strings.Contains(e.Message, "runtime error") {
					t.Errorf("error %q has no place, or is not one line of advice", e)
				}
			}
			return
		}
		for _, r := range set.Rules() {
			if !limit.ValidName(r.Summary().Name) || len(r.Limits()) == 0 && !r.LimitFromAttribute() {
				t.Errorf("accepted %+v, which reads %v", r.Summary(), r.Attributes())
			}
		}
		checkExplained(t, set, request(usualRequest), &rules.Match{})
	})
}

// FuzzLimit brings its text in a claim, so that no YAML stands between it and the reader of limits.
func FuzzLimit(f *testing.F) {
	for _, s := range []string{"100/minute", "1,000 per 1h30m", "10/s burst 50", "7", "1/0.5s"} {
		f.Add(s)
	}
	set := parse(f, oneRule("limit: jwt.rate or 1/s, algorithm: token_bucket"))
	read := func(s string) []limit.Limit {
		return match(set, &rules.Request{Claims: object{"rate": s}}).Charges[0].Limits
	}
	f.Fuzz(func(t *testing.T, s string) {
		for _, l := range read(s) {
			if l.N < 0 || max(l.N, l.Burst) > limit.MaxCount || l.Window < 1e6 || l.Window > limit.MaxWindow || l.Window%1e6 != 0 {
				t.Errorf("%q gives %#v, which is out of range", s, l)
			}
			if again := read(l.String())[0]; again.String() != l.String() {
				t.Errorf("%q gives %s, which reads back as %s", s, l, again)
			}
		}
	})
}

func FuzzRequest(f *testing.F) {
	for _, s := range []string{usualRequest, "HEAD /a/..;/%2f?k=%&k[]\nk: ,\ncookie: k=\",k", postMultipart + part("k", "a") + "--B--", postForm + "k=a&n=1e9"} {
		f.Add(s)
	}
	set, m := parse(f, newDice(1).rules(30)), &rules.Match{}
	f.Fuzz(func(t *testing.T, s string) {
		checkExplained(t, set, request(s), m)
		for _, c := range m.Charges {
			if c.Cost < 1 || c.Cost > limit.MaxCount {
				t.Errorf("cost %d", c.Cost)
			}
		}
	})
}

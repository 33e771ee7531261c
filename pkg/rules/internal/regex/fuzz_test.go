package regex

import (
	"strings"
	"testing"
)

// FuzzShortcuts checks that looking for plain text first never changes an answer.
func FuzzShortcuts(f *testing.F) {
	for _, seed := range [][2]string{
		{`.*(crawler|spider)1/[0-9.]+.*`, "a spider1/2.0"}, {`^/v\d+/users`, "/v1/users"}, {`(ab)*c|d?`, ""},
		{`(?i).*ask.*`, "a\u017f\u212a"}, {`.*bot`, "a BOT"}, {`a\x{FFFD}`, "a\xff"}, {`[Aa]b(c+|de)`, "Abcc"}, {`É.`, "é\n"},
	} {
		f.Add(seed[0], seed[1], false)
		f.Add(seed[0], seed[1], true)
	}
	f.Fuzz(func(t *testing.T, s, value string, ignoreCase bool) {
		parsed, err := parse(s, ignoreCase)
		if err != nil || parsed.size() > 1000 {
			return
		}
		r, err := parsed.compile()
		if err != nil {
			return
		}
		if want := r.compiled.MatchString(value); r.Match(value) != want || want && !strings.HasPrefix(value, r.Prefix) {
			t.Errorf("%q matches %q: %v, but its prefix is %q and its needles %v", s, value, want, r.Prefix, r.needles)
		}
	})
}

package rules_test

import (
	"slices"
	"testing"

	"extauthz/pkg/rules"
)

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
		set, err := rules.Parse(rules.File{Name: "rules.yaml", Data: []byte("rules: [{name: r, limit: 1/s, key: " + c.key + "}]")})
		if err != nil {
			t.Fatal(err)
		}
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

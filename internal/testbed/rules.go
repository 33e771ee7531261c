package testbed

import "extauthz/pkg/rules"

// ParseRules loads text as a file named rules.yaml. A mistake in it is fatal.
func ParseRules(t T, text string) *rules.Set {
	t.Helper()
	set, err := rules.Parse(rules.File{Name: "rules.yaml", Data: []byte(text)})
	Must(t, err)
	return set
}

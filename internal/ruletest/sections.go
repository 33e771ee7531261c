package ruletest

import "extauthz/internal/yamltree"

// The kinds of map in a test file.
var (
	topFields = &yamltree.Section{What: "the file's top level", Fields: []string{"rules", "tests"}, HoldsAnchors: true}

	testFields    = section("a test", "name", "start", "steps")
	stepFields    = section("a step", "send", "times", "respond", "expect", "wait")
	sendFields    = section("`send`", "method", "url", "ip", "headers", "body", "jwt", "principal", "context", "metadata")
	expectFields  = section("`expect`", "status", "rule", "retry_after", "headers", "body")
	respondFields = section("`respond`", "status", "headers")

	// sections are where a misplaced field is said to belong: in the first that has it.
	sections = []*yamltree.Section{stepFields, sendFields, expectFields, testFields, topFields}
)

func section(what string, names ...string) *yamltree.Section {
	return &yamltree.Section{What: what, Fields: names, IfRepeated: "keep one, or start the next item with a dash"}
}

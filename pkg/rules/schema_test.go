package rules

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"extauthz/pkg/limit"
)

type schemaNode struct {
	Description                                string
	Enum                                       []string
	Properties, PatternProperties, Definitions map[string]schemaNode
}

func TestSchemaNamesWhatTheParserKnows(t *testing.T) {
	var root schemaNode
	if err := json.Unmarshal(Schema(), &root); err != nil {
		t.Fatal(err)
	}
	defined := root.Definitions
	for section, node := range map[*section]schemaNode{
		topFields: root, defaultsFields: defined["defaults"], clientIPFields: defined["client_ip"], issuerFields: defined["issuer"],
		ruleFields: defined["rule"], overrideFields: defined["override"], responseFields: defined["response"],
		afterFields: defined["after_response"], conditionFields: defined["operator"],
	} {
		if got, want := slices.Sorted(maps.Keys(node.Properties)), slices.Sorted(slices.Values(section.fields)); !slices.Equal(got, want) {
			t.Errorf("%s: the schema has %v, and the parser %v", section.what, got, want)
		}
		for name, property := range node.Properties {
			if property.Description == "" {
				t.Errorf("%s: %s has no description", section.what, name)
			}
		}
	}
	for field, want := range map[string][]string{"algorithm": limit.AlgorithmNames[:], "on_error": limit.OnErrorNames[:]} {
		if got := defined["rule"].Properties[field].Enum; !slices.Equal(got, want) {
			t.Errorf("%s: the schema has %v, and the parser %v", field, got, want)
		}
	}

	clause := defined["clause"]
	patterns := regexp.MustCompile(strings.Join(slices.Collect(maps.Keys(clause.PatternProperties)), "|"))
	for _, name := range sourceNames {
		if _, ok := clause.Properties[name]; !ok && !patterns.MatchString(name+"x") {
			t.Errorf("the schema lacks attribute %s", name)
		}
	}
	for _, name := range functionNames {
		if !patterns.MatchString(name + "(path)") {
			t.Errorf("the schema lacks function %s", name)
		}
	}
}

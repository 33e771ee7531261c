package rules

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"extauthz/internal/yamltree"
	"extauthz/pkg/limit"
	"extauthz/pkg/rules/internal/attr"
	"extauthz/pkg/rules/internal/cond"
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
	for section, node := range map[*yamltree.Section]schemaNode{
		topFields: root, defaultsFields: defined["defaults"], clientIPFields: defined["client_ip"], issuerFields: defined["issuer"],
		ruleFields: defined["rule"], overrideFields: defined["override"], responseFields: defined["response"],
		afterFields: defined["after_response"], cond.Operators: defined["operator"],
	} {
		if got, want := slices.Sorted(maps.Keys(node.Properties)), slices.Sorted(slices.Values(section.Fields)); !slices.Equal(got, want) {
			t.Errorf("%s: the schema has %v, and the parser %v", section.What, got, want)
		}
		for name, property := range node.Properties {
			if property.Description == "" {
				t.Errorf("%s: %s has no description", section.What, name)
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
	for _, name := range attr.SourceNames {
		if _, ok := clause.Properties[name]; !ok && !patterns.MatchString(name+"x") {
			t.Errorf("the schema lacks attribute %s", name)
		}
	}
	for _, name := range attr.FunctionNames {
		if !patterns.MatchString(name + "(path)") {
			t.Errorf("the schema lacks function %s", name)
		}
	}
}

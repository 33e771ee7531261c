package rules_test

import (
	"bytes"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"gopkg.in/yaml.v3"

	"extauthz/pkg/rules"
)

var (
	yamlBlock = regexp.MustCompile("(?ms)^( *)```ya?ml[^\n]*\n(.*?)^ *```")
	// A rule test's "rules:" names a file, and Prometheus's and Kubernetes' are indented.
	rulesList = regexp.MustCompile(`(?m)^rules:\s*(\[|#|-\s)`)
)

// examples returns the example files, and each rules file that the documentation shows.
func examples(t *testing.T) []rules.File {
	files := readFiles(t, "testdata/examples/*/rules.yaml")
	for _, page := range append(readFiles(t, "*.md"), readFiles(t, "docs/*.md")...) {
		for _, at := range yamlBlock.FindAllSubmatchIndex(page.Data, -1) {
			indent, block := string(page.Data[at[2]:at[3]]), string(page.Data[at[4]:at[5]])
			if block = strings.ReplaceAll("\n"+block, "\n"+indent, "\n")[1:]; rulesList.MatchString(block) {
				line := bytes.Count(page.Data[:at[4]], []byte("\n"))
				files = append(files, rules.File{Name: page.Name, Data: []byte(strings.Repeat("\n", line) + block)})
			}
		}
	}
	return files
}

func compileSchema(t *testing.T) func(data []byte) error {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(rules.Schema()))
	compiler := jsonschema.NewCompiler()
	if err != nil || compiler.AddResource("schema.json", document) != nil {
		t.Fatal("the schema is not JSON:", err)
	}
	schema, err := compiler.Compile("schema.json")
	if err != nil {
		t.Fatal(err)
	}
	return func(data []byte) error {
		var value any
		if err := yaml.Unmarshal(data, &value); err != nil {
			t.Fatal(err)
		}
		return schema.Validate(value)
	}
}

func TestEveryExampleLoadsAndFitsTheSchema(t *testing.T) {
	validate, shown := compileSchema(t), 0
	for _, f := range examples(t) {
		if strings.HasSuffix(f.Name, ".md") {
			shown++
		}
		if _, err := rules.Parse(f); err != nil {
			t.Error(err)
		} else if err := validate(f.Data); err != nil {
			t.Errorf("%s: %v", f.Name, err)
		}
	}
	if shown < 20 {
		t.Errorf("found only %d examples in the documentation", shown)
	}
}

func TestSchemaAndParserAgree(t *testing.T) {
	validate := compileSchema(t)
	for seed := range uint64(5) {
		if err := validate([]byte(newDice(seed).rules(20))); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
	bad := []string{"{}", "rules:", "rules: [{name: a}]", "rules: [{limit: 1/s}]", "rules: []\nclient_ip: proxy", "rules: []\njwt: [{issuer: a}]"}
	for _, fields := range []string{
		"limit: 5", "limits: 1/s", "algorithm: gcra", "shadow: 1", "key: []", "match: {}", "match: {shadow: true}", "match: {header: x}",
		"match: {path: {prefix: /a, suffix: b}}", "overrides: [{limit: 2/s}]", "overrides: [{match: {path: /}}]", "cost: -1", "ban: 5",
		"response: {status: 42}", "after_response: {}", "after_response: {cost: body.n}",
	} {
		bad = append(bad, oneRule(fields))
	}
	for _, text := range bad {
		if _, err := parseTexts(text); err == nil || validate([]byte(text)) == nil {
			t.Errorf("%s\nthe parser says %v, and the schema %v", text, err, validate([]byte(text)))
		}
	}
}

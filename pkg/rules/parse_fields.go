package rules

import (
	"cmp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"extauthz/internal/text"
	"extauthz/internal/yamltree"
)

// A section is a kind of map in a rules file, and the fields that it may have.
type section struct {
	what   string
	fields []string
}

var (
	topFields      = &section{"the file's top level", []string{"rules", "defaults", "client_ip", "jwt", "timezone"}}
	defaultsFields = &section{"`defaults`", []string{"unless", "on_error", "shadow", "response"}}
	clientIPFields = &section{"`client_ip`", []string{"header", "trusted_proxies", "trusted_hops"}}
	issuerFields   = &section{"an entry of `jwt`", []string{"issuer", "audiences", "jwks_url", "jwks_file"}}
	ruleFields     = &section{"a rule", []string{
		"name", "match", "unless", "key", "limit", "algorithm", "max_delay", "cost",
		"overrides", "ban", "shadow", "on_error", "response", "after_response",
	}}
	overrideFields  = &section{"an override", []string{"match", "limit", "cost"}}
	responseFields  = &section{"`response`", []string{"status", "body", "content_type", "headers", "quota_headers"}}
	afterFields     = &section{"`after_response`", []string{"count", "cost"}}
	conditionFields = &section{"a condition", []string{"prefix", "suffix", "contains", "regex", "present", "not"}}

	sections = []*section{ruleFields, topFields, responseFields, afterFields, clientIPFields, issuerFields, conditionFields}
)

// otherWords advises on the names that other limiters use.
var otherWords = map[string]string{
	"burst":       "write it in the limit, as in `limit: 10/second burst 50`, with `algorithm: token_bucket`",
	"window":      "write it in the limit, as in `limit: 100/minute`",
	"period":      "write it in the limit, as in `limit: 100/minute`",
	"unit":        "write it in the limit, as in `limit: 100/minute`",
	"description": "write it as a comment, after `#`",
	"dryrun":      "did you mean `shadow`?",
	"exact":       "write the value itself, with no operator",
	"equals":      "write the value itself, with no operator",
	"in":          "write the list itself, with no operator",
}

var wordJoiner = strings.NewReplacer("_", "", "-", "", " ", "")

// squeeze makes the spellings of a word equal: "on_error", "On-Error" and "onError".
func squeeze(word string) string { return wordJoiner.Replace(strings.ToLower(word)) }

// findWord returns the index of the word that s spells, or -1.
func findWord(words []string, s string) int {
	if i := slices.Index(words, s); i >= 0 {
		return i
	}
	s = squeeze(s)
	return slices.IndexFunc(words, func(word string) bool { return squeeze(word) == s })
}

// A fieldSet is a map's known fields. The zero value has none.
type fieldSet []field

type field struct {
	word        string
	name, value *yaml.Node // value is nil if a mistake in the field has been reported
}

func (s fieldSet) find(word string) field {
	for _, f := range s {
		if f.word == word {
			return f
		}
	}
	return field{}
}

func (s fieldSet) has(word string) bool        { return s.find(word).name != nil }
func (s fieldSet) name(word string) *yaml.Node { return s.find(word).name }
func (s fieldSet) get(word string) *yaml.Node  { return s.find(word).value }

// fields reports a map's unknown, repeated and empty fields, and returns the rest. It returns nil if n is no map.
func (p *parser) fields(n *yaml.Node, in *section) fieldSet {
	if n == nil || p.full() {
		return nil
	}
	if n.Kind != yaml.MappingNode || len(n.Content) == 0 {
		p.errorf(n, "%s needs fields, each as `name: value` on a line of its own; write %s", in.what, text.Choices(in.fields))
		return nil
	}
	set, misspelled := make(fieldSet, 0, min(len(n.Content)/2, len(in.fields))), fieldSet(nil)
	for i := 0; i < len(n.Content) && !p.full(); i += 2 {
		name, value := n.Content[i], n.Content[i+1]
		known := findWord(in.fields, name.Value)
		switch {
		case in == topFields && strings.HasPrefix(strings.ToLower(name.Value), "x-"):
		case known < 0:
			p.errorf(name, "unknown field %s; %s", text.Quote(name.Value), in.advise(name.Value, value))
			// Having been told of the slip, nobody needs telling that the field is missing.
			misspelled = append(misspelled, field{word: text.Closest(name.Value, in.fields), name: name})
		case set.has(in.fields[known]):
			p.repeated(name, set.name(in.fields[known]))
		case p.hasValue(name, value):
			set = append(set, field{in.fields[known], name, value})
		default:
			set = append(set, field{word: in.fields[known], name: name})
		}
	}
	return append(set, misspelled...)
}

func (s *section) advise(name string, value *yaml.Node) string {
	if advice := cmp.Or(otherWords[squeeze(name)], misplaced(name)); advice != "" {
		return advice
	}
	if _, err := parseAttribute(name); err == nil && s == ruleFields {
		return "it is an attribute, so indent it under `match:`"
	}
	if s == topFields && value.Anchor != "" && text.Closest(name, s.fields) == "" {
		return "to hold anchors, name it " + text.Quote("x-"+name)
	}
	return text.Advise(name, s.fields)
}

// misplaced advises on a field that is right at another depth, and otherwise returns "".
func misplaced(name string) string {
	for _, s := range sections {
		if findWord(s.fields, name) >= 0 {
			return "it belongs to " + s.what + ", so check its indentation"
		}
	}
	return ""
}

func (p *parser) repeated(name, first *yaml.Node) {
	p.errorf(name, "%s is already set on line %d; keep one, with a list for several values", text.Quote(name.Value), first.Line)
}

// hasValue reports a field that has nothing after its colon.
func (p *parser) hasValue(name, value *yaml.Node) bool {
	switch {
	case !yamltree.IsEmpty(value):
		return true
	case value.Value != "":
		p.errorf(value, "%s means no value in YAML; put it in quotes if it is text, or remove %s", text.Quote(value.Value), text.Quote(name.Value))
	case name.Value == "rules":
		p.errorf(name, "`rules` is empty; list rules under it, or write `rules: []` if there are to be none")
	default:
		p.errorf(name, "%s is empty; give it a value, indented if on the next line, or remove it", text.Quote(name.Value))
	}
	return false
}

// filled reports a list's item that has nothing after its dash.
func (p *parser) filled(n *yaml.Node, what string) bool {
	if yamltree.IsEmpty(n) {
		p.errorf(n, "%s is empty; write it after the dash, or remove the dash", what)
	}
	return !yamltree.IsEmpty(n)
}

// items returns a list's items. Anything else counts as a list of one.
// A list inside a list gives its own items, since YAML has no other way to join anchored lists.
func (p *parser) items(n *yaml.Node, what string) []*yaml.Node { return p.appendItems(nil, n, what) }

func (p *parser) appendItems(items []*yaml.Node, n *yaml.Node, what string) []*yaml.Node {
	switch {
	case n == nil || p.full():
		return items
	case n.Kind != yaml.SequenceNode:
		return append(items, n)
	case len(n.Content) == 0:
		p.errorf(n, "%s is an empty list; put something in it, or remove it", what)
	}
	for _, item := range n.Content {
		if p.filled(item, "an item of "+what) {
			items = p.appendItems(items, item, what)
		}
	}
	return items
}

// scalar returns a value's text as typed.
func (p *parser) scalar(n *yaml.Node, what string) (string, bool) {
	switch {
	case n == nil || p.full():
		return "", false
	case n.Kind != yaml.ScalarNode:
		p.errorf(n, "%s takes one value, not a list or a map; put text that starts with `{` or `[`, or that has `: `, in single quotes", what)
		return "", false
	case n.Style == 0 && (strings.HasPrefix(n.Value, "“") || strings.HasPrefix(n.Value, "‘")):
		p.errorf(n, "%s is in curly quotes, which YAML takes for part of the text; write straight quotes", text.Quote(n.Value))
		return "", false
	}
	return n.Value, true
}

// word returns a value's text without the spaces around it. It must not be empty.
func (p *parser) word(n *yaml.Node, what string) (string, bool) {
	s, ok := p.scalar(n, what)
	if s = strings.TrimSpace(s); ok && s == "" {
		p.errorf(n, "%s is empty; give it a value, or remove it", what)
	}
	return s, s != ""
}

// choice returns the index of the word that n spells, or else zero.
func (p *parser) choice(n *yaml.Node, what string, words []string) int {
	s, ok := p.word(n, what)
	i := findWord(words, s)
	if ok && i < 0 {
		p.errorf(n, "unknown %s %s; %s", strings.Trim(what, "`"), text.Quote(s), text.Advise(s, words))
	}
	return max(i, 0)
}

func (p *parser) boolean(n *yaml.Node, what string, fallback bool) bool {
	s, ok := p.word(n, what)
	switch strings.ToLower(s) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
		return false
	}
	if ok {
		p.errorf(n, "%s is %s; write `true` or `false`", what, text.Quote(s))
	}
	return fallback
}

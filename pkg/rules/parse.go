package rules

import (
	"fmt"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"extauthz/internal/yamltree"
	"extauthz/pkg/rules/internal/cond"
)

// MaxSize bounds the bytes of all rules files together.
const MaxSize = 16 << 20

// A File is a rules file. Its name appears in errors, and a relative jwks_file starts from its folder.
type File struct {
	Name string
	Data []byte
}

// An Error is one mistake in a rules file. Line and Column count from 1.
type Error struct {
	File         string
	Line, Column int
	// Message says what is wrong and what to write.
	Message string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s:%d:%d: %s", e.File, e.Line, e.Column, e.Message)
}

// Errors lists the mistakes that [Parse] found, in the order of files and lines.
type Errors []*Error

// Error gives each mistake a line.
func (es Errors) Error() string {
	lines := make([]string, len(es))
	for i, e := range es {
		lines[i] = e.Error()
	}
	return strings.Join(lines, "\n")
}

// Parse reads files as one set of rules. Its error is of type [Errors], and lists every mistake.
func Parse(files ...File) (*Set, error) {
	if err := checkSize(files); err != nil {
		return nil, Errors{err}
	}
	p := newParser()
	for _, f := range files {
		p.parseFile(f)
	}
	p.checkWhole(files[0].Name)
	var errs Errors
	for _, m := range p.Mistakes() {
		errs = append(errs, &Error{m.File, m.Line, m.Column, m.Message})
	}
	if errs != nil {
		return nil, errs
	}
	for _, r := range p.set.rules {
		r.setZone(p.zone)
	}
	p.set.buildIndex()
	return p.set, nil
}

func checkSize(files []File) *Error {
	if len(files) == 0 {
		return &Error{"rules", 1, 1, "there is no rules file; write one that has a `rules:` list"}
	}
	size := 0
	for _, f := range files {
		if size += len(f.Data); size > MaxSize {
			return &Error{f.Name, 1, 1, fmt.Sprintf("the rules are larger than %d MB in all; use patterns and overrides in place of repeated rules", MaxSize>>20)}
		}
	}
	return nil
}

// A parser builds a set. It goes on after a mistake, to find the others; what it builds then is thrown away.
// Like its checker's, its methods take nil for a field that is left out or already reported, and return a default.
type parser struct {
	*yamltree.Checker
	conditions *cond.Parser
	prover     cond.Prover
	indexer    cond.Indexer // for overrides

	set      *Set
	keys     map[string]*key           // by their text
	settings map[string]yamltree.Place // where each stands
	zone     *time.Location

	// What some file is, or has.
	unreadable, hasRules, hasClientIP bool
}

func newParser() *parser {
	checker := &yamltree.Checker{IfEmpty: "write `rules: []` if there are to be no rules", Sections: sections, OtherWords: otherWords}
	p := &parser{
		Checker:    checker,
		conditions: cond.NewParser(checker),
		set:        &Set{byName: map[string]*Rule{}},
		keys:       map[string]*key{},
		settings:   map[string]yamltree.Place{},
	}
	p.prover.Allow(proofBudget)
	return p
}

// parseFile keeps nothing of the file's tree, which takes twice the memory of its rules.
func (p *parser) parseFile(f File) {
	root := p.Read(f.Name, f.Data)
	if root == nil {
		p.unreadable = true
		return
	}
	if root.Kind != yaml.MappingNode {
		p.unreadable = true
		p.Errorf(root, "a rules file is a map; start it with `rules:`, and list the rules under that")
		return
	}
	top := p.Fields(root, topFields)
	p.hasRules = p.hasRules || top.Has("rules")
	p.hasClientIP = p.hasClientIP || top.Has("client_ip")
	p.parseSettings(top)
	defaults := p.parseDefaults(top.Get("defaults"))
	if top.Get("defaults") != nil && !top.Has("rules") {
		p.Errorf(top.Name("defaults"), "`defaults` serves only the rules of its own file, and this one has none; move it beside them")
	}
	p.parseRules(top.Get("rules"), defaults)
}

func (p *parser) parseRules(list *yaml.Node, defaults *Rule) {
	if list == nil {
		return
	}
	if list.Kind != yaml.SequenceNode {
		p.Errorf(list, "`rules` is a list; start each rule with `- name:`")
		return
	}
	for i, n := range list.Content {
		list.Content[i] = nil // so that the tree shrinks while the set grows
		if !p.Full() && p.Filled(n, "a rule") {
			p.parseRule(n, defaults)
		}
	}
}

// checkWhole finds what no file has but one must. An unreadable file might have it.
func (p *parser) checkWhole(firstFile string) {
	if p.unreadable {
		return
	}
	if !p.hasRules {
		start := yamltree.Place{File: firstFile, Line: 1, Column: 1}
		p.ErrorAt(start, "there is no `rules:` list; add one, or write `rules: []` if there are to be no rules")
	}
	if at := p.conditions.FirstIP; at != nil && !p.hasClientIP {
		p.ErrorAt(*at, "`ip` needs a top-level `client_ip` that says where the client's address comes from; "+clientIPChoices)
	}
}

package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"gopkg.in/yaml.v3"

	"extauthz/internal/yamltree"
	"extauthz/pkg/rules/internal/regex"
)

// MaxSize bounds the bytes of all rules files together.
const MaxSize = 16 << 20

// maxErrors bounds the mistakes that are listed.
const maxErrors = 1000

// A File is a rules file. Its name appears in errors, and a relative jwks_file starts from its folder.
type File struct {
	Name string
	Data []byte
}

// Parse reads files as one set of rules. Its error is of type [Errors], and lists every mistake.
func Parse(files ...File) (*Set, error) {
	if err := checkSize(files); err != nil {
		return nil, Errors{err}
	}
	p := &parser{
		set:   &Set{byName: map[string]*Rule{}},
		files: files, mistakes: map[mistake]bool{}, settings: map[string]place{},
		attributes: map[string]*attribute{}, expressions: map[string]expression{}, keys: map[string]*key{},
		routed: map[string]*attribute{}, regexes: map[regexSource]*regex.Regex{}, reachBudget: reachBudget,
	}
	// Rules need the settings, which may be in any file.
	tops := make([]fieldSet, len(files))
	for p.file = range files {
		tops[p.file] = p.parseTop()
	}
	for p.file = range files {
		p.parseRules(tops[p.file])
	}
	p.checkWhole(tops)
	if len(p.mistakes) > 0 {
		return nil, p.errors()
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
// Its methods take nil for a field that is left out or already reported, and return a default.
type parser struct {
	set   *Set
	files []File
	file  int // the one in hand
	yaml  yamltree.Reader

	mistakes    map[mistake]bool
	reports     int // counts a mistake each time that an alias repeats it
	unreadable  bool
	brokenMatch bool // of the rule in hand

	settings map[string]place // where each setting stands
	zone     *time.Location
	firstIP  *place

	// Equal things are built once, and found again by their text.
	attributes  map[string]*attribute
	expressions map[string]expression
	keys        map[string]*key
	routed      map[string]*attribute // those bound to the rule in hand
	regexes     map[regexSource]*regex.Regex

	regexSteps  int
	literals    int // counted towards maxLiterals
	reachBudget int
}

type place struct{ file, line, column int }

type mistake struct {
	place
	message string
}

func (p *parser) placeOf(n *yaml.Node) place { return place{p.file, n.Line, n.Column} }

// full reports whether no more mistakes will be listed, so that long loops can stop.
func (p *parser) full() bool { return len(p.mistakes) > maxErrors }

func (p *parser) errorAt(at place, message string) {
	if p.reports++; !p.full() {
		p.mistakes[mistake{at, message}] = true
	}
}

func (p *parser) errorf(n *yaml.Node, format string, args ...any) {
	p.errorAt(p.placeOf(n), fmt.Sprintf(format, args...))
}

// check reports err, if there is one, as a mistake at n.
func (p *parser) check(n *yaml.Node, err error) (ok bool) {
	if err != nil {
		p.errorAt(p.placeOf(n), err.Error())
	}
	return err == nil
}

func (p *parser) errors() Errors {
	var all []mistake
	for m := range p.mistakes {
		all = append(all, m)
	}
	slices.SortFunc(all, func(a, b mistake) int {
		return cmp.Or(a.file-b.file, a.line-b.line, a.column-b.column, cmp.Compare(a.message, b.message))
	})
	errs := make(Errors, len(all))
	for i, m := range all {
		errs[i] = &Error{p.files[m.file].Name, m.line, m.column, m.message}
	}
	if len(errs) > maxErrors {
		errs[maxErrors].Message = fmt.Sprintf("more than %d mistakes; mend those above to see the rest", maxErrors)
	}
	return errs
}

// parseTop reads a file's top level, and the settings there.
func (p *parser) parseTop() fieldSet {
	root, problems := p.yaml.Read(p.files[p.file].Data)
	for _, problem := range problems {
		p.errorAt(place{p.file, problem.Line, problem.Column}, problem.Message)
	}
	if root == nil || root.Kind != yaml.MappingNode {
		if p.unreadable = true; root != nil {
			p.errorf(root, "a rules file is a map; start it with `rules:`, and list the rules under that")
		}
		return fieldSet{}
	}
	top := p.fields(root, topFields)
	p.parseSettings(top)
	return top
}

func (p *parser) parseRules(top fieldSet) {
	defaults := p.parseDefaults(top.get("defaults"))
	if top.get("defaults") != nil && !top.has("rules") {
		p.errorf(top.name("defaults"), "`defaults` serves only the rules of its own file, and this one has none; move it beside them")
	}
	list := top.get("rules")
	if list == nil {
		return
	}
	if list.Kind != yaml.SequenceNode {
		p.errorf(list, "`rules` is a list; start each rule with `- name:`")
		return
	}
	for _, n := range list.Content {
		if !p.full() && p.filled(n, "a rule") {
			p.parseRule(n, defaults)
		}
	}
}

// checkWhole finds what no file has but one must. An unreadable file might have it.
func (p *parser) checkWhole(tops []fieldSet) {
	if p.unreadable {
		return
	}
	if !slices.ContainsFunc(tops, func(top fieldSet) bool { return top.has("rules") }) {
		p.errorAt(place{0, 1, 1}, "there is no `rules:` list; add one, or write `rules: []` if there are to be no rules")
	}
	if p.firstIP != nil && !slices.ContainsFunc(tops, func(top fieldSet) bool { return top.has("client_ip") }) {
		p.errorAt(*p.firstIP, "`ip` needs a top-level `client_ip` that says where the client's address comes from; "+clientIPChoices)
	}
}

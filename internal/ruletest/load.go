package ruletest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"extauthz/internal/reload"
	"extauthz/internal/text"
	"extauthz/internal/yamltree"
	"extauthz/pkg/rules"
)

const (
	// mostTimes bounds one step, and mostRequests a file: about a minute's work.
	mostTimes    = 1_000_000
	mostRequests = 10_000_000
)

// defaultStart begins a day, a week, a month and a year.
var defaultStart = time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)

// Load reads a test file and the rules that it names. Its error lists every mistake with its place.
func Load(path string) (*File, error) {
	data, err := read(path)
	if err != nil {
		return nil, err
	}
	p := &parser{Checker: yamltree.Checker{IfEmpty: "write `rules: rules.yaml`, and a list of `tests:`", Sections: sections}}
	f, rulesErr := p.parse(p.Read(path, data))
	var mistakes rules.Errors
	for _, m := range p.Mistakes() {
		mistakes = append(mistakes, &rules.Error{File: m.File, Line: m.Line, Column: m.Column, Message: m.Message})
	}
	if mistakes != nil {
		return nil, errors.Join(mistakes, rulesErr)
	}
	return f, rulesErr
}

func read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, rules.MaxSize+1))
	if len(data) > rules.MaxSize {
		return nil, fmt.Errorf("%s: larger than %d MB; split it into several files", path, rules.MaxSize>>20)
	}
	return data, err
}

// A parser reads a test file. It goes on after a mistake, to find the others.
// Like its checker's, its methods take nil for a field that is left out or already reported, and return a default.
type parser struct {
	yamltree.Checker
	set      *rules.Set // nil if the rules did not load
	requests int
}

// require reports each of the named fields that a map lacks.
func (p *parser) require(n *yaml.Node, f yamltree.Fields, what string, names ...string) {
	for _, name := range names {
		if f != nil && !f.Has(name) {
			p.Errorf(n, "%s has no %s; add it", what, text.Quote(name))
		}
	}
}

// parse returns an error only for mistakes in the rules themselves.
func (p *parser) parse(root *yaml.Node) (*File, error) {
	if list := listOfRules(root); list != nil {
		p.Errorf(list, "this looks like a rules file; a test file names its rules, as in `rules: rules.yaml`, and lists `tests:`")
		return nil, nil
	}
	top := p.Fields(root, topFields)
	p.require(root, top, "the file", "rules", "tests")
	err := p.loadRules(top.Get("rules"))
	f := &File{path: p.File(), set: p.set}
	for _, n := range p.Items(top.Get("tests"), "`tests`") {
		f.tests = append(f.tests, p.test(n))
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

func listOfRules(root *yaml.Node) *yaml.Node {
	if root == nil || root.Kind != yaml.MappingNode {
		return nil
	}
	for pair := range slices.Chunk(root.Content, 2) {
		if yamltree.Squeeze(pair[0].Value) == "rules" && pair[1].Kind == yaml.SequenceNode {
			return pair[0]
		}
	}
	return nil
}

func (p *parser) loadRules(n *yaml.Node) (err error) {
	path, ok := p.Word(n, "`rules`")
	if !ok {
		return nil
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(p.File()), path)
	}
	if p.set, err = reload.Load(path); err != nil && !errors.As(err, &rules.Errors{}) {
		p.Errorf(n, "%v; the path starts from this file's folder", err)
		return nil
	}
	return err
}

func (p *parser) test(n *yaml.Node) test {
	f := p.Fields(n, testFields)
	p.require(n, f, "this test", "name", "steps")
	name, _ := p.Word(f.Get("name"), "`name`")
	before := p.Reports()
	steps := p.steps(f.Get("steps"), p.start(f.Get("start")))
	readWell := f.Get("steps") != nil && p.Reports() == before
	if readWell && !slices.ContainsFunc(steps, func(s step) bool { return len(s.expect) > 0 }) {
		p.Errorf(n, "this test expects nothing, so it cannot fail; add `expect:` to a step")
	}
	return test{name: name, steps: steps}
}

// steps returns those that send, each with the time that the waits before it come to.
func (p *parser) steps(n *yaml.Node, now time.Time) (steps []step) {
	for _, item := range p.Items(n, "`steps`") {
		f := p.Fields(item, stepFields)
		if f.Has("wait") {
			now = p.wait(f, now)
		} else if f != nil {
			p.require(item, f, "this step", "send")
			steps = append(steps, p.step(item, f, now))
		}
	}
	return steps
}

func inRange(t time.Time) bool { return 1971 <= t.Year() && t.Year() < 2200 }

func (p *parser) start(n *yaml.Node) time.Time {
	s, ok := p.Word(n, "`start`")
	if !ok {
		return defaultStart
	}
	t, err := time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(s, " ", "T", 1)))
	if err != nil || !inRange(t) {
		p.Errorf(n, "`start` is %s; write a time with its zone, from 1971 to 2199, such as `2027-01-31T23:59:00Z` or `2027-01-31T23:59:00+08:00`", text.Quote(s))
		return defaultStart
	}
	return t
}

func (p *parser) wait(f yamltree.Fields, now time.Time) time.Time {
	if f.Several() {
		p.Errorf(f.Name("wait"), "`wait` is a step of its own; put it before or after this one, with a dash")
	}
	spelled, ok := p.Word(f.Get("wait"), "`wait`")
	if !ok {
		return now
	}
	d, err := rules.ParseDuration(spelled)
	if err == nil && !inRange(now.Add(d)) {
		err = errors.New("this takes the clock past the year 2199; start earlier")
	}
	if !p.Check(f.Get("wait"), err) {
		return now
	}
	return now.Add(d)
}

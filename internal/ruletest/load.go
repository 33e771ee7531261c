package ruletest

import (
	"cmp"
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

	topLevel = "the file's top level"
)

// defaultStart begins a day, a week, a month and a year.
var defaultStart = time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)

// Load reads a test file and the rules that it names. Its error lists every mistake with its place.
func Load(path string) (*File, error) {
	data, err := read(path)
	if err != nil {
		return nil, err
	}
	p := &parser{file: path}
	reader := yamltree.Reader{IfEmpty: "write `rules: rules.yaml`, and a list of `tests:`"}
	root, problems := reader.Read(data)
	for _, problem := range problems {
		p.errorf(&yaml.Node{Line: problem.Line, Column: problem.Column}, "%s", problem.Message)
	}
	f, rulesErr := p.parse(root)
	if len(p.mistakes) == 0 {
		return f, rulesErr
	}
	slices.SortStableFunc(p.mistakes, func(a, b *rules.Error) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) })
	return nil, errors.Join(p.mistakes, rulesErr)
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

// parse returns an error only for mistakes in the rules themselves.
func (p *parser) parse(root *yaml.Node) (*File, error) {
	if list := listOfRules(root); list != nil {
		p.errorf(list, "this looks like a rules file; a test file names its rules, as in `rules: rules.yaml`, and lists `tests:`")
		return nil, nil
	}
	top := p.fields(root, topLevel, "rules", "tests")
	p.require(root, top, "the file", "rules", "tests")
	err := p.loadRules(top.get("rules"))
	f := &File{path: p.file, set: p.set}
	for _, n := range p.list(top.get("tests"), "`tests`") {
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
		if pair[0].Value == "rules" && pair[1].Kind == yaml.SequenceNode {
			return pair[0]
		}
	}
	return nil
}

func (p *parser) loadRules(n *yaml.Node) (err error) {
	path, ok := p.scalar(n, "`rules`")
	if !ok {
		return nil
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(p.file), path)
	}
	if p.set, err = reload.Load(path); err != nil && !errors.As(err, &rules.Errors{}) {
		p.errorf(n, "%v; the path starts from this file's folder", err)
		return nil
	}
	return err
}

func (p *parser) test(n *yaml.Node) test {
	f := p.fields(n, "a test", "name", "start", "steps")
	p.require(n, f, "this test", "name", "steps")
	name, _ := p.scalar(f.get("name"), "`name`")
	mistakesBefore := len(p.mistakes)
	steps := p.steps(f.get("steps"), p.start(f.get("start")))
	readWell := f.get("steps") != nil && len(p.mistakes) == mistakesBefore
	if readWell && !slices.ContainsFunc(steps, func(s step) bool { return len(s.expect) > 0 }) {
		p.errorf(n, "this test expects nothing, so it cannot fail; add `expect:` to a step")
	}
	return test{name: name, steps: steps}
}

// steps returns those that send, each with the time that the waits before it come to.
func (p *parser) steps(n *yaml.Node, now time.Time) (steps []step) {
	for _, item := range p.list(n, "`steps`") {
		f := p.fields(item, "a step", "send", "times", "respond", "expect", "wait")
		if f.has("wait") {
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
	s, ok := p.scalar(n, "`start`")
	if !ok {
		return defaultStart
	}
	t, err := time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(strings.TrimSpace(s), " ", "T", 1)))
	if err != nil || !inRange(t) {
		p.errorf(n, "`start` is %s; write a time with its zone, from 1971 to 2199, such as `2027-01-31T23:59:00Z` or `2027-01-31T23:59:00+08:00`", text.Quote(s))
		return defaultStart
	}
	return t
}

func (p *parser) wait(s fields, now time.Time) time.Time {
	if len(s) > 1 {
		p.errorf(s["wait"].name, "`wait` is a step of its own; put it before or after this one, with a dash")
	}
	spelled, ok := p.scalar(s.get("wait"), "`wait`")
	if !ok {
		return now
	}
	d, err := rules.ParseDuration(spelled)
	if err == nil && !inRange(now.Add(d)) {
		err = errors.New("this takes the clock past the year 2199; start earlier")
	}
	if err != nil {
		p.errorf(s.get("wait"), "%v", err)
		return now
	}
	return now.Add(d)
}

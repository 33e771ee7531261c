package ruletest

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"extauthz/internal/engine"
	"extauthz/internal/text"
	"extauthz/internal/yamltree"
	"extauthz/pkg/rules"
)

// A check is one thing expected of an answer.
type check struct {
	// want says what, in words.
	want  string
	holds func(*engine.Answer) bool
	// got, if not nil, describes a part of the answer that its summary leaves out.
	got func(*engine.Answer) string
}

func (p *parser) expect(n *yaml.Node) (checks []check) {
	if n.Kind == yaml.ScalarNode {
		return []check{p.verdictCheck(n)}
	}
	f := p.Fields(n, expectFields)
	if f.Get("status") != nil {
		status := p.status(f.Get("status"))
		checks = append(checks, check{want: fmt.Sprint("status ", status), holds: func(a *engine.Answer) bool { return a.Status == status }})
	}
	if name, ok := p.trimmed(f.Get("rule"), "`rule`"); ok {
		checks = append(checks, p.ruleCheck(f.Get("rule"), name))
	}
	if wait, ok := p.Word(f.Get("retry_after"), "`retry_after`"); ok {
		checks = append(checks, p.retryCheck(f.Get("retry_after"), wait))
	}
	for _, h := range p.headers(f.Get("headers")) {
		checks = append(checks, headerCheck(h.Name, h.Value))
	}
	if body, ok := p.trimmed(f.Get("body"), "`body`"); ok {
		checks = append(checks, bodyCheck(body))
	}
	return checks
}

func (p *parser) verdictCheck(n *yaml.Node) check {
	s, ok := p.Word(n, "`expect`")
	word := yamltree.Squeeze(s)
	if ok && word != "allow" && word != "deny" {
		p.Errorf(n, "`expect` is %s; write `allow` or `deny`, or under it %s", text.Quote(s), text.Choices(expectFields.Fields))
	}
	return check{want: word, holds: func(a *engine.Answer) bool { return (a.Refusal == nil) == (word == "allow") }}
}

// ruleCheck goes by the rule that Envoy's access log would name.
func (p *parser) ruleCheck(n *yaml.Node, name string) check {
	if name == "" {
		return check{want: "no rule against it", holds: func(a *engine.Answer) bool { return a.Objection() == nil }}
	}
	if p.set != nil && p.set.Rule(name) == nil {
		var names []string
		for _, r := range p.set.Rules() {
			names = append(names, r.Name)
		}
		advice := "write the name of one in the rules file"
		if meant := text.Closest(name, names); meant != "" {
			advice = "did you mean " + text.Quote(meant) + "?"
		}
		p.Errorf(n, "there is no rule %s; %s", text.Quote(name), advice)
	}
	return check{want: "rule " + name, holds: func(a *engine.Answer) bool {
		return a.Objection() != nil && strings.EqualFold(a.Objection().Rule.Name, name)
	}}
}

func (p *parser) retryCheck(n *yaml.Node, wait string) check {
	seconds, err := strconv.ParseUint(wait, 10, 32)
	if err != nil {
		d, err := rules.ParseDuration(wait)
		if err != nil || d%time.Second != 0 {
			p.Errorf(n, "`retry_after` is %s; write whole seconds, such as `900` or `15m`", text.Quote(wait))
		}
		seconds = uint64(d / time.Second)
	}
	want := strconv.FormatUint(seconds, 10)
	return check{want: "retry_after " + want, holds: func(a *engine.Answer) bool { return cmp.Or(headerOf(a, "retry-after"), "0") == want }}
}

func headerCheck(name, value string) check {
	describe := func(value string) string {
		if value == "" {
			return "no " + name + " header"
		}
		return name + ": " + value
	}
	return check{
		want:  describe(value),
		holds: func(a *engine.Answer) bool { return headerOf(a, name) == value },
		got:   func(a *engine.Answer) string { return describe(headerOf(a, name)) },
	}
}

func bodyCheck(part string) check {
	if part == "" {
		return check{want: "no body", holds: func(a *engine.Answer) bool { return a.Body == "" }, got: describeBody}
	}
	return check{want: "a body with " + part, holds: func(a *engine.Answer) bool { return strings.Contains(a.Body, part) }, got: describeBody}
}

func describeBody(a *engine.Answer) string {
	if a.Body == "" {
		return "no body"
	}
	return "the body " + strings.TrimSpace(a.Body)
}

func headerOf(a *engine.Answer, name string) string {
	for _, h := range a.Headers {
		if h.Name == name {
			return h.Value
		}
	}
	return ""
}

// summarise says what became of a request, and why.
func summarise(a *engine.Answer) string {
	r := a.Objection()
	switch {
	case a.Refusal != nil:
		s := fmt.Sprintf("deny, status %d, rule %s", a.Status, r.Rule.Name)
		if wait := headerOf(a, "retry-after"); wait != "" {
			s += ", retry_after " + wait
		}
		if r.Reason != "" {
			s += " (" + r.Reason + ")"
		}
		return s
	case r != nil:
		return "allow, though shadow rule " + r.Rule.Name + " would deny"
	case len(a.Results) == 0:
		return "allow (no rule applies; `extauthz explain` tells why)"
	}
	var left []string
	for i, outcome := range a.Decision.Outcomes {
		for l, quota := range outcome.Quotas {
			c := &a.Match.Charges[i]
			left = append(left, fmt.Sprintf("%s has %d left of %v", c.Policy.Name, quota.Remaining, c.Limits[l]))
		}
	}
	return "allow (" + cmp.Or(strings.Join(left, ", "), "no limit applies") + ")"
}

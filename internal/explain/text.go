package explain

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"extauthz/internal/engine"
	"extauthz/internal/terminal"
	"extauthz/pkg/rules"
)

// mostMisses bounds the rules listed that did not come near to matching.
const mostMisses = 10

// WriteText writes the report for a terminal.
func (r *Report) WriteText(to *terminal.Page) {
	p := page{to}
	request := terminal.Safe(r.Request.Method + " " + r.Request.Host + r.Request.Path)
	if r.Request.IP != "" {
		request += " from " + r.Request.IP
	}
	p.Line("%s", p.Paint(terminal.Bold, request))

	var misses []Rule
	for _, rule := range r.Rules {
		if rule.Outcome == rules.NoMatch && !rule.Failed.NearMiss {
			misses = append(misses, rule)
		} else {
			p.rule(rule)
		}
	}
	p.misses(misses)
	p.answer(r.Answer)
	for _, note := range r.Notes {
		p.Line("\n%s %s", p.Paint(terminal.Yellow, "Note:"), note)
	}
}

type page struct{ *terminal.Page }

func (p page) rule(r Rule) {
	style, heading := headingOf(r)
	p.Line("\n%s %s %s", p.Paint(terminal.Bold, r.Name), p.Paint(style, heading),
		p.Paint(terminal.Dim, fmt.Sprintf("(%s:%d)", r.Definition.File, r.Definition.Line)))
	switch r.Outcome {
	case rules.Applies:
		p.charges(r)
	case rules.NoMatch:
		p.Field("because", describeFailure(r.Failed))
	default:
		p.Field("because", r.Reason)
	}
}

func headingOf(r Rule) (terminal.Style, string) {
	switch {
	case r.Outcome == rules.NoMatch:
		return terminal.Yellow, "nearly matches"
	case r.Outcome == rules.Exempt:
		return terminal.Yellow, "exempts this request"
	case r.Outcome == rules.Invalid:
		return terminal.Red, "cannot read this request"
	case r.Outcome == rules.Unjudged:
		return terminal.Red, "cannot be judged"
	case r.Verdict == engine.Denied.String():
		return terminal.Red, "applies, and denies"
	case r.Verdict == engine.ShadowDenied.String():
		return terminal.Yellow, "applies in shadow, and would deny"
	case r.Definition.Shadow:
		return terminal.Green, "applies in shadow"
	}
	return terminal.Green, "applies"
}

func (p page) charges(r Rule) {
	for _, override := range r.Overrides {
		p.Field("override", override)
	}
	for _, c := range r.Charges {
		p.charge(c, &r.Definition)
	}
	p.Field("ban", r.Definition.Ban)
	after := r.Rule.AfterResponse
	if len(after.Count) > 0 {
		statuses := strings.ReplaceAll(strings.Trim(fmt.Sprint(after.Count), "[]"), " ", ", ")
		p.Field("response", "charged now, and given back unless the status is "+statuses)
	}
	if after.CostHeader != "" {
		p.Field("response", "the cost is an estimate, which the "+after.CostHeader+" header replaces")
	}
}

func (p page) charge(c rules.ChargeExplanation, rule *rules.Summary) {
	if len(c.Key) == 0 {
		p.Field("key", "none: one counter for all callers")
	}
	for i, part := range c.Key {
		p.Field("key", rule.Key[i]+" = "+cmp.Or(terminal.Safe(part), "(missing: such requests share a counter)"))
	}
	p.Field("id", c.ID)
	if len(c.Limits) == 0 {
		p.Field("limit", "unlimited")
	} else {
		p.Field("limit", strings.Join(c.Limits, ", ")+" ("+rule.Algorithm+")")
	}
	if c.Cost != 1 || rule.Cost != "" {
		p.Field("cost", fmt.Sprint(c.Cost))
	}
}

func describeFailure(f *rules.FailedCondition) string {
	seen := "absent"
	if len(f.Seen) > 0 {
		seen = terminal.Safe(strings.Join(f.Seen, " or "))
	}
	return fmt.Sprintf("%s is %s; the rule wants %s", f.Attribute, seen, f.Condition)
}

func (p page) misses(misses []Rule) {
	if len(misses) == 0 {
		return
	}
	p.Line("\n%s", p.Paint(terminal.Bold, "No match"))
	shown, width := misses[:min(len(misses), mostMisses)], 0
	for _, r := range shown {
		width = max(width, len(r.Name))
	}
	for _, r := range shown {
		p.Line("  %-*s  %s", width, r.Name, p.Paint(terminal.Dim, describeFailure(r.Failed)))
	}
	if more := len(misses) - len(shown); more > 0 {
		p.Line("  and %d more, which --json lists", more)
	}
}

func (p page) answer(a Answer) {
	verdict := p.Paint(terminal.Green, "is allowed")
	if a.Rule != "" {
		status := strings.TrimSpace(fmt.Sprintf("%d %s", a.Status, http.StatusText(a.Status))) // not every status has a name
		verdict = p.Paint(terminal.Red, "gets "+status) + " from " + a.Rule
	}
	p.Line("\n%s %s", p.Paint(terminal.Bold, "A first request"), verdict)
	for _, header := range a.Headers {
		p.Line("  %s", header)
	}
	for line := range strings.Lines(a.Body) {
		p.Line("  %s", strings.TrimRight(line, "\r\n"))
	}
}

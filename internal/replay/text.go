package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"extauthz/internal/terminal"
	"extauthz/pkg/limit"
)

// shownCallers is how many of a rule's most-denied callers the text lists.
const shownCallers = 5

// WriteText writes the report for a terminal.
func (r *Report) WriteText(p *terminal.Page) {
	p.Line("%s from %s to %s UTC", p.Paint(terminal.Bold, terminal.Count(r.Requests, "request")), r.From.Format(time.DateTime), r.To.Format(time.DateTime))
	denied := share(r.Denied, r.Requests) + " would be denied"
	if r.ShadowDenied > 0 {
		denied += ", and " + share(r.ShadowDenied, r.Requests) + " more by shadow rules"
	}
	p.Line("%s", denied)
	if r.Skipped > 0 {
		p.Line("%s The first:\n  %v", p.Paint(terminal.Yellow, terminal.Count(r.Skipped, "line")+" skipped."), r.FirstSkipped)
	}
	if r.Late > 0 {
		p.Line("%s Denials and peaks may be overstated.\n  Give each log as a file of its own, oldest line first.",
			p.Paint(terminal.Yellow, terminal.Count(r.Late, "request")+" came too far out of order to be judged on time."))
	}
	for i := range r.Rules {
		r.writeRule(p, &r.Rules[i])
	}
}

func (r *Report) writeRule(p *terminal.Page, rule *RuleReport) {
	about := strings.Join(rule.Limits, ", ")
	if rule.Shadow {
		about += ", in shadow"
	}
	p.Line("\n%s %s", p.Paint(terminal.Bold, rule.Name), p.Paint(terminal.Dim, "("+about+")"))
	lacks := strings.Join(rule.Lacks, ", ")
	if rule.Unjudged == r.Requests {
		p.Line("  %s the log lacks %s", p.Paint(terminal.Yellow, "not replayed:"), lacks)
		return
	}
	p.Field("matched", terminal.Number(rule.Matched))
	p.Field("denied", share(rule.Denied, rule.Matched))
	if rule.Unjudged > 0 {
		p.Field("unjudged", p.Paint(terminal.Yellow, terminal.Number(rule.Unjudged))+", where the log lacks "+lacks)
	}
	for _, peak := range rule.Peaks {
		p.Field("peak", fmt.Sprintf("per %s: median %s, p99 %s, highest %s (%s)", peak.Window,
			terminal.Number(peak.Median), terminal.Number(peak.P99), terminal.Number(peak.Highest), terminal.Count(peak.Callers, "caller")))
	}
	if rule.Denied > 0 {
		r.writeDenials(p, rule)
	}
}

// writeDenials says when a rule denied, and whom.
func (r *Report) writeDenials(p *terminal.Page, rule *RuleReport) {
	tallest, step := slices.Max(rule.Denials), time.Duration(r.Chart.StepSeconds)*time.Second
	p.Field("over time", "|"+p.Paint(terminal.Red, bars(rule.Denials, tallest))+"|")
	p.Field("", p.Paint(terminal.Dim, fmt.Sprintf("from %s, %s a column, up to %s",
		r.Chart.From.Format(time.DateTime), limit.AppendDuration(nil, step), terminal.Number(tallest))))
	label := "callers"
	for _, c := range rule.MostDenied[:min(len(rule.MostDenied), shownCallers)] {
		width := len(terminal.Number(rule.MostDenied[0].Denied))
		p.Field(label, fmt.Sprintf("%*s denied  %s  %s", width, terminal.Number(c.Denied), p.Paint(terminal.Dim, c.ID), describeKey(c.Key)))
		label = ""
	}
}

// share never rounds to none or all unless it is so.
func share(part, whole int64) string {
	if part == 0 {
		return "0"
	}
	percent := 100 * float64(part) / float64(whole)
	switch {
	case percent < 0.1:
		return terminal.Number(part) + " (under 0.1%)"
	case part < whole:
		percent = min(percent, 99.9)
	}
	return fmt.Sprintf("%s (%.1f%%)", terminal.Number(part), percent)
}

func bars(counts []int64, tallest int64) string {
	heights := []rune(" ▁▂▃▄▅▆▇█")
	var b strings.Builder
	for _, count := range counts {
		b.WriteRune(heights[(count*8+tallest-1)/tallest])
	}
	return b.String()
}

func describeKey(key []string) string {
	parts := make([]string, len(key))
	for i, part := range key {
		parts[i] = cmp.Or(terminal.Safe(part), "(missing)")
	}
	return cmp.Or(strings.Join(parts, ", "), "(all callers)")
}

package rules

import (
	"fmt"
	"strconv"
	"strings"

	"extauthz/internal/text"
	"extauthz/pkg/limit"
)

// A Summary describes a rule in short strings, for display. Long lists of values are cut short.
type Summary struct {
	Name string `json:"name"`
	File string `json:"file"`
	Line int    `json:"line"`
	// Match is empty for a rule that takes every request.
	Match         string   `json:"match,omitempty"`
	Unless        string   `json:"unless,omitempty"`
	Key           []string `json:"key,omitempty"`
	Limits        []string `json:"limits"`
	Algorithm     string   `json:"algorithm"`
	Cost          string   `json:"cost,omitempty"`
	Overrides     []string `json:"overrides,omitempty"`
	Ban           string   `json:"ban,omitempty"`
	Shadow        bool     `json:"shadow,omitempty"`
	OnError       string   `json:"on_error"`
	AfterResponse string   `json:"after_response,omitempty"`
}

// Summary describes the rule.
func (r *Rule) Summary() Summary {
	s := Summary{
		Name: r.Name, File: r.File, Line: r.Line, Match: r.match.String(), Unless: r.unless.String(),
		Key: text.Strings(r.key.parts), Limits: r.tariff.limits.describe(), Algorithm: r.shape.Algorithm.String(),
		Shadow: r.Shadow, OnError: r.OnError.String(), AfterResponse: r.AfterResponse.describe(),
	}
	if r.tariff.cost != unitCost {
		s.Cost = r.tariff.cost.String()
	}
	for i := range r.overrides {
		s.Overrides = append(s.Overrides, r.describeOverride(i))
	}
	if r.Ban > 0 {
		s.Ban = string(limit.AppendDuration(nil, r.Ban))
	}
	return s
}

func (r *Rule) describeOverride(i int) string {
	o := &r.overrides[i]
	var changes []string
	if o.limits != r.tariff.limits {
		changes = o.limits.describe()
	}
	if o.cost != r.tariff.cost {
		changes = append(changes, "cost "+o.cost.String())
	}
	return o.match.String() + " → " + strings.Join(changes, ", ")
}

func (l *limits) describe() []string {
	all := text.Strings(l.fixed)
	for _, read := range l.read {
		all = append(all, read.from.String()+" or "+(&limits{fixed: read.fallback}).describe()[0])
	}
	if len(all) == 0 {
		return []string{"unlimited"}
	}
	return all
}

func (c *cost) String() string {
	if len(c.from) == 0 {
		return strconv.FormatInt(c.fallback, 10)
	}
	return fmt.Sprintf("%s or %d", c.from, c.fallback)
}

func (a AfterResponse) describe() string {
	var parts []string
	if len(a.Count) > 0 {
		parts = append(parts, "count "+text.List(text.Strings(a.Count), len(a.Count)))
	}
	if a.CostHeader != "" {
		parts = append(parts, "cost header."+a.CostHeader)
	}
	return strings.Join(parts, ", ")
}

// String spells the range as a rules file would: "401", "5xx" or "500-504".
func (r StatusRange) String() string {
	switch {
	case r.From == r.To:
		return strconv.Itoa(r.From)
	case r.From%100 == 0 && r.To == r.From+99:
		return strconv.Itoa(r.From/100) + "xx"
	}
	return fmt.Sprintf("%d-%d", r.From, r.To)
}

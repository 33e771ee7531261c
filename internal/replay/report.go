package replay

import (
	"time"

	"extauthz/internal/accesslog"
)

// A Report is what the rules would have done. It holds callers' keys in clear, as the logs do.
type Report struct {
	Requests int64 `json:"requests"`
	// Denied counts the requests that would have been refused.
	Denied int64 `json:"denied"`
	// Skipped counts the lines that gave no request.
	Skipped int64 `json:"skipped"`
	// ShadowDenied counts the requests that only shadow rules were against.
	ShadowDenied int64 `json:"shadow_denied"`
	// Late counts the requests that were logged too far out of order, and so judged after their time.
	Late         int64           `json:"late"`
	FirstSkipped *accesslog.Skip `json:"first_skipped,omitempty"`
	// From and To are the times of the first request and the last.
	From  time.Time    `json:"from"`
	To    time.Time    `json:"to"`
	Chart Chart        `json:"chart"`
	Rules []RuleReport `json:"rules"`
}

// A Chart is the time axis of every rule's Denials.
type Chart struct {
	From        time.Time `json:"from"`
	StepSeconds int64     `json:"step_seconds"`
}

// A RuleReport is one rule's part in a [Report].
type RuleReport struct {
	Name   string   `json:"name"`
	Shadow bool     `json:"shadow,omitempty"`
	Limits []string `json:"limits"`
	// Matched counts the requests that the rule applied to.
	Matched int64 `json:"matched"`
	// Denied counts those that it was against, in shadow or not. Several rules may be against one request.
	Denied int64 `json:"denied"`
	// Unjudged counts the requests kept from the rule because their lines lack something in Lacks.
	Unjudged   int64    `json:"unjudged"`
	Lacks      []string `json:"lacks,omitempty"`
	MostDenied []Caller `json:"most_denied"`
	// Peaks has an entry for each window of the rule's limits that saw use.
	Peaks []Peak `json:"peaks"`
	// Denials has a count for each step of the report's Chart.
	Denials []int64 `json:"denials"`
}

// A Caller is one of those that a rule denied most.
type Caller struct {
	// Key has the key's parts, with "" for a missing one.
	Key []string `json:"key"`
	ID  string   `json:"id"`
	// Denied is exact while the rule has denied up to 1,000 callers, and a lower bound beyond that.
	Denied int64 `json:"denied"`
}

// A Peak sums up the most that each caller asked for in any one window, allowed or not.
type Peak struct {
	// Window is spelled as in a limit: "minute", "10s".
	Window  string `json:"window"`
	Callers int64  `json:"callers"`
	Median  int64  `json:"median"`
	P99     int64  `json:"p99"`
	Highest int64  `json:"highest"`
}

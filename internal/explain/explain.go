// Package explain says what a set of rules makes of one request, and how it would be answered.
package explain

import (
	"context"
	"time"

	"extauthz/internal/engine"
	"extauthz/pkg/limit"
	"extauthz/pkg/redislimit"
	"extauthz/pkg/rules"
)

// A Report is what every rule makes of a request. It holds the request's values in clear.
type Report struct {
	Request rules.CanonicalRequest `json:"request"`
	// Rules has an entry for each rule, in the order of the files.
	Rules []Rule `json:"rules"`
	// Answer is what the request would get from a caller that has spent nothing.
	Answer Answer `json:"answer"`
	// Notes point out what the request lacks, where that may come as a surprise.
	Notes []string `json:"notes,omitempty"`
}

// A Rule is one rule's part in a [Report].
type Rule struct {
	rules.RuleExplanation
	// Verdict is one of [engine.VerdictNames], or empty if the rule had no say.
	Verdict string `json:"verdict,omitempty"`
	// Definition is the rule as its file has it.
	Definition rules.Summary `json:"definition"`
}

// An Answer is what the client would be told.
type Answer struct {
	// Status is 200 if the request may pass.
	Status int `json:"status"`
	// Rule names the rule that refused the request, if one did.
	Rule string `json:"rule,omitempty"`
	// Headers are each "name: value".
	Headers []string `json:"headers"`
	Body    string   `json:"body,omitempty"`
}

// Explain judges a request against counters of its own, which start empty. hasher may be nil.
func Explain(set *rules.Set, hasher *limit.Hasher, r *rules.Request) (*Report, error) {
	now := time.Now()
	limiter, err := redislimit.New(redislimit.Options{Now: func() time.Time { return now }})
	if err != nil {
		return nil, err
	}
	r, tokens := watchTokens(r)
	var answer engine.Answer
	if err := engine.New(set, limiter, hasher).Check(context.Background(), r, &answer); err != nil {
		return nil, err
	}

	explanation := set.Explain(r, hasher)
	report := &Report{Request: explanation.Request, Rules: make([]Rule, len(explanation.Rules)), Answer: answerOf(&answer)}
	for i, e := range explanation.Rules {
		report.Rules[i] = Rule{RuleExplanation: e, Definition: e.Rule.Summary()}
	}
	for _, result := range answer.Results {
		report.Rules[result.Rule.Index].Verdict = result.Verdict.String()
	}
	report.noteAddress(set)
	report.noteTokens(set, r, tokens)
	return report, nil
}

// answerOf copies from an engine's answer what the client is told.
func answerOf(a *engine.Answer) Answer {
	answer := Answer{Status: a.Status, Headers: []string{}, Body: a.Body}
	if a.Refusal != nil {
		answer.Rule = a.Refusal.Rule.Name
	}
	for _, h := range a.Headers {
		answer.Headers = append(answer.Headers, h.Name+": "+h.Value)
	}
	return answer
}

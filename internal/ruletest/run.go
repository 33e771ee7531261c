// Package ruletest runs files of rule tests on a simulated clock, through the engine that serves requests.
package ruletest

import (
	"context"
	"fmt"
	"strings"
	"time"

	"extauthz/internal/engine"
	"extauthz/internal/terminal"
	"extauthz/pkg/redislimit"
	"extauthz/pkg/rules"
)

// A File is a test file with its rules, ready to run.
type File struct {
	path  string
	set   *rules.Set
	tests []test
}

type test struct {
	name  string
	steps []step
}

// A Failure is the first answer in a test that was not as expected.
type Failure struct {
	// File and Line are those of the step's expect.
	File string
	Line int
	Test string
	// Request, Expected and Got are in words.
	Request, Expected, Got string
}

func (f *Failure) String() string {
	return fmt.Sprintf("%s:%d: %s\n  sent      %s\n  expected  %s\n  got       %s", f.File, f.Line, f.Test, f.Request, f.Expected, f.Got)
}

// Len is the number of tests.
func (f *File) Len() int { return len(f.tests) }

// Run runs each test from empty counters, and returns a failure for each that fails.
func (f *File) Run(ctx context.Context) (failures []*Failure, err error) {
	for _, t := range f.tests {
		failure, err := t.run(ctx, f.set)
		if err != nil {
			return nil, fmt.Errorf("%s: %s: %w", f.path, t.name, err)
		}
		if failure != nil {
			failure.File, failure.Test = f.path, t.name
			failures = append(failures, failure)
		}
	}
	return failures, nil
}

func (t *test) run(ctx context.Context, set *rules.Set) (*Failure, error) {
	var now time.Time
	limiter, err := redislimit.New(redislimit.Options{Now: func() time.Time { return now }})
	if err != nil {
		return nil, err
	}
	e := engine.New(set, limiter, nil)
	for _, s := range t.steps {
		now = s.at
		if failure, err := s.run(ctx, e); failure != nil || err != nil {
			return failure, err
		}
	}
	return nil, nil
}

func (s *step) run(ctx context.Context, e *engine.Engine) (*Failure, error) {
	var a engine.Answer
	for n := 1; n <= s.times; n++ {
		if err := e.Check(ctx, s.request, &a); err != nil {
			return nil, err
		}
		if failure := s.judge(&a, n); failure != nil {
			return failure, nil
		}
		if s.respond != nil && a.Ticket != "" {
			if err := e.Settle(a.Ticket, *s.respond); err != nil {
				return nil, err
			}
		}
	}
	return nil, nil
}

// judge checks the answer to the step's nth request.
func (s *step) judge(a *engine.Answer, n int) *Failure {
	var unmet, details []string
	for _, c := range s.expect {
		if c.holds(a) {
			continue
		}
		unmet = append(unmet, c.want)
		if c.got != nil {
			details = append(details, c.got(a))
		}
	}
	if unmet == nil {
		return nil
	}
	request := terminal.Safe(s.request.Method + " " + s.request.Host + s.request.Path)
	if s.times > 1 {
		request += fmt.Sprintf(" (request %d of %d)", n, s.times)
	}
	return &Failure{Line: s.line, Request: request, Expected: strings.Join(unmet, ", "), Got: strings.Join(append(details, summarise(a)), "; ")}
}

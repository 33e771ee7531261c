// Package engine takes a request to its answer. The server and every tool go through it, so they cannot disagree.
package engine

import (
	"context"
	"net/http"
	"sync/atomic"

	"extauthz/pkg/limit"
	"extauthz/pkg/redislimit"
	"extauthz/pkg/rules"
)

// An Engine answers requests by the current rules. It is safe for concurrent use.
type Engine struct {
	// Limiter and Hasher are as given to [New].
	Limiter *redislimit.Limiter
	Hasher  *limit.Hasher

	rules   atomic.Pointer[rules.Set]
	reports reportWatch
}

// New returns an Engine. The hasher may be nil.
func New(set *rules.Set, limiter *redislimit.Limiter, hasher *limit.Hasher) *Engine {
	e := &Engine{Limiter: limiter, Hasher: hasher}
	e.SetRules(set)
	return e
}

// Rules returns the current rules.
func (e *Engine) Rules() *rules.Set { return e.rules.Load() }

// SetRules replaces the rules. Requests under way finish by the old ones, and usage is kept.
func (e *Engine) SetRules(set *rules.Set) { e.rules.Store(set) }

// Check fills in the answer to a request, and charges it if it is allowed. Reusing an Answer saves
// allocations. An error means that there is no answer, as when ctx has ended.
func (e *Engine) Check(ctx context.Context, r *rules.Request, a *Answer) error {
	switch err := e.Decide(ctx, r, a); {
	case err != nil:
		return err
	case a.Allowed():
		a.addQuotaHeaders()
	default:
		a.refuse(isGRPC(r))
	}
	return nil
}

// Decide is [Engine.Check] with no client to tell: it leaves out the headers, and a refusal's status and body.
func (e *Engine) Decide(ctx context.Context, r *rules.Request, a *Answer) error {
	a.reset(e.Hasher)
	e.Rules().Match(r, &a.Match)
	if a.judgeFaults(); a.Refusal == nil {
		decision, err := e.Limiter.Take(ctx, a.Match.Charges)
		if err != nil {
			return err
		}
		a.judgeCharges(decision)
	}
	if a.Refusal != nil {
		return nil
	}
	a.Status = http.StatusOK
	if a.Ticket = ticketFor(a, r); a.Ticket != "" {
		e.reports.expect()
	}
	return nil
}

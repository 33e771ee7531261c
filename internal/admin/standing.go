package admin

import (
	"slices"
	"strings"
	"time"

	"extauthz/internal/engine"
	"extauthz/pkg/limit"
)

// A Standing is where a caller stands under a rule. It is the answer to usage, reset, ban and unban.
type Standing struct {
	Rule string `json:"rule"`
	// Callers has several entries where a key such as "header.x-api-key or ip" leaves open which was meant.
	Callers []Caller `json:"callers"`
	// Notes are sentences on what the numbers do not show.
	Notes []string `json:"notes,omitempty"`
}

// A Caller is one id's ban and counters. Seconds are rounded up.
type Caller struct {
	ID string `json:"id"`
	// BannedSeconds is what is left of a ban, or zero.
	BannedSeconds int64     `json:"banned_seconds"`
	Counters      []Counter `json:"counters"`
}

// A Counter is a caller's usage in one window.
type Counter struct {
	Window string `json:"window"`
	// Used is nil for a leaky bucket, which keeps a queue and no count.
	Used *int64 `json:"used,omitempty"`
	// Limit is the first that the rules file gives for this window. Without one, Remaining is nil and WaitSeconds is zero.
	Limit     string `json:"limit,omitempty"`
	Remaining *int64 `json:"remaining,omitempty"`
	// ResetSeconds is how long until more quota returns, and WaitSeconds until a request of cost 1 fits.
	ResetSeconds int64 `json:"reset_seconds"`
	WaitSeconds  int64 `json:"wait_seconds"`
}

func (c Counter) isFull() bool { return c.WaitSeconds > 0 }

func (s *server) standing(sub *subject) (*Standing, error) {
	// The store does not open a counter whose limit is zero, but another tier may have used it.
	probes := slices.Clone(sub.limits)
	for i := range probes {
		probes[i].N = max(probes[i].N, 1)
	}
	standing, tiered := &Standing{Rule: sub.rule.Name}, sub.tiered()
	for _, id := range sub.ids {
		outcome, err := s.Engine.Limiter.Usage(limit.Charge{Policy: &sub.rule.Policy, ID: id, Limits: probes, Cost: 1})
		if err != nil {
			return nil, err
		}
		caller := Caller{ID: id.String(), BannedSeconds: engine.Seconds(outcome.Ban), Counters: []Counter{}}
		for i, quota := range outcome.Quotas {
			caller.Counters = append(caller.Counters, newCounter(sub.limits[i], probes[i], quota, tiered))
		}
		standing.Callers = append(standing.Callers, caller)
	}
	standing.Notes = s.notes(sub, standing.Callers)
	return standing, nil
}

// tiered reports whether a caller's limit depends on its request, which a key alone does not tell.
func (sub *subject) tiered() bool {
	return sub.rule.LimitFromAttribute() || len(sub.rule.Summary().Overrides) > 0
}

func newCounter(l, probe limit.Limit, quota limit.Quota, tiered bool) Counter {
	c := Counter{Window: spell(l.Window), ResetSeconds: engine.Seconds(quota.Reset)}
	if l.Algorithm != limit.LeakyBucket {
		c.Used = new(probe.Capacity() - quota.Remaining)
	}
	switch {
	case l.N > 0:
		c.Limit, c.Remaining, c.WaitSeconds = l.String(), new(max(quota.Remaining, 0)), engine.Seconds(quota.Wait)
	case !tiered:
		c.Limit, c.Remaining = l.String(), new(int64(0))
	}
	return c
}

func (s *server) notes(sub *subject, callers []Caller) (notes []string) {
	note := func(applies bool, text string) {
		if applies {
			notes = append(notes, text)
		}
	}
	rule, key := sub.rule, sub.rule.Summary().Key
	algorithm := rule.LimitFor(time.Second).Algorithm
	overAndFree := slices.ContainsFunc(callers, func(c Caller) bool {
		return c.BannedSeconds == 0 && slices.ContainsFunc(c.Counters, Counter.isFull)
	})
	note(len(key) == 0, "This rule has one counter for all callers, so a ban denies every request that it matches.")
	note(len(callers) > 1, "The key has an id for each attribute that it could come from, in the order of: "+strings.Join(key, "; ")+".")
	note(sub.tiered(), "This caller's own limit may differ from the one shown, since that depends on its requests.")
	note(sub.tiered() && (algorithm == limit.TokenBucket || algorithm == limit.LeakyBucket),
		"Since its last request, the bucket is taken to have refilled at the rate shown, or else at one a window.")
	note(rule.LimitFromAttribute() && !sub.picked, "A limit that a request brings may have a counter of its own. Name its window to read or reset it.")
	note(rule.Ban > 0 && overAndFree, "This caller is at the limit shown, and a request over its limit starts a ban. A reset clears its usage.")
	note(rule.Shadow, "This is a shadow rule: it denies nothing, not even a banned caller.")
	note(s.Engine.Limiter.Status().Store == "embedded", "There is no Redis, so these counters are this sidecar's alone.")
	return notes
}

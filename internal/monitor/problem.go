package monitor

import (
	"time"

	"extauthz/internal/engine"
)

// A problem ends once the rule has judged a request and failed on none for problemPatience, so that
// a rule that fails on only some routes is logged once. With no request to tell by, it ends after problemExpiry.
const (
	problemPatience = time.Minute
	problemExpiry   = time.Hour
)

// A problem is why a rule cannot be judged. The zero value means that it never had one.
type problem struct {
	reason   string // empty once it has ended
	lastSeen time.Time
	judged   uint64 // how many requests the rule had judged by then
}

func (t *tally) noteUnjudged(reason string) {
	if t.unjudged.Load() == nil {
		kept := reason // only this branch allocates
		t.unjudged.Store(&kept)
	}
}

// reviewProblem brings the rule's problem up to date, and reports whether it has just begun or ended.
func (t *tally) reviewProblem(now time.Time) (changed bool) {
	was, judged := t.problem.reason, t.count(engine.Allowed)+t.count(engine.Denied)
	if reason := t.unjudged.Swap(nil); reason != nil {
		t.problem = problem{reason: *reason, lastSeen: now, judged: judged}
		return was == ""
	}
	quiet := now.Sub(t.problem.lastSeen)
	mended := quiet >= problemPatience && judged > t.problem.judged
	if was != "" && (mended || quiet >= problemExpiry) {
		t.problem.reason = ""
		return true
	}
	return false
}

// Unjudged names a rule that cannot be judged, through no fault of its callers.
type Unjudged struct {
	Rule string `json:"rule"`
	// Reason says the cause and the fix.
	Reason string `json:"reason"`
}

func (m *Monitor) logProblem(u Unjudged) {
	if u.Reason == "" {
		m.Log.Info("a rule no longer meets requests that it cannot judge", "rule", u.Rule)
		return
	}
	m.Log.Warn("a rule cannot be judged", "rule", u.Rule, "reason", u.Reason)
}

package replay

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"extauthz/internal/accesslog"
	"extauthz/internal/engine"
	"extauthz/internal/topk"
	"extauthz/pkg/limit"
	"extauthz/pkg/rules"
)

const (
	// sketchSize is how many denied callers of a rule are counted exactly, and mostDenied how many are listed.
	sketchSize = 1000
	mostDenied = 10
	// idleCallers is how many callers the rules together remember beyond their windows.
	idleCallers = 100_000
)

// A tally is what one rule has done so far.
type tally struct {
	rule   *rules.Rule
	needs  []need
	report RuleReport
	denied *topk.Sketch[caller]
	peaks  []*peaks
}

type caller struct {
	id  limit.ID
	key string // its parts, joined by NUL
}

func newTally(rule *rules.Rule, needs []need, ruleCount int) *tally {
	t := &tally{rule: rule, needs: needs, denied: topk.New[caller](sketchSize)}
	t.report = RuleReport{Name: rule.Name, Shadow: rule.Shadow, Limits: rule.Summary().Limits, MostDenied: []Caller{}, Peaks: []Peak{}}
	for _, l := range rule.Limits() {
		t.peaks = append(t.peaks, newPeaks(l.Window, max(idleCallers/ruleCount, sketchSize)))
	}
	return t
}

// count adds the rule's say on one request, and reports whether it was against.
func (t *tally) count(a *engine.Answer, r *engine.Result) (denied bool) {
	t.report.Matched++
	if !r.Verdict.Against() {
		return false
	}
	t.report.Denied++
	if id, found := a.ID(r); found {
		t.denied.Add(caller{id, strings.Join(a.Match.Key(r.Charge), "\x00")})
	}
	return true
}

// ask adds a request to what its caller asked for, whether or not it was allowed.
func (t *tally) ask(now int64, c *limit.Charge, e *accesslog.Entry) {
	cost := t.finalCost(c.Cost, e)
	if cost == 0 {
		return
	}
	for _, p := range t.peaks {
		if slices.ContainsFunc(c.Limits, func(l limit.Limit) bool { return l.Window.Milliseconds() == p.window }) {
			p.add(now, c.ID, cost)
		}
	}
}

// finalCost is what after_response would make of an estimate, had the request been allowed.
func (t *tally) finalCost(estimate int64, e *accesslog.Entry) int64 {
	after, response := &t.rule.AfterResponse, engine.Response{Status: e.Status, Headers: e.Headers}
	if e.Status != 0 && !after.Counts(e.Status) {
		return 0
	}
	if cost, found := response.Number(after.CostHeader); found {
		return cost
	}
	return estimate
}

// noteLacks accounts for the requests whose lines recorded only these fields.
func (t *tally) noteLacks(logged accesslog.Fields, requests int64) {
	if lacks := unmet(t.needs, logged); len(lacks) > 0 {
		t.report.Lacks = append(t.report.Lacks, lacks...)
		t.report.Unjudged += requests
	}
}

func (t *tally) finish(denials []int64) RuleReport {
	r := t.report
	slices.Sort(r.Lacks)
	r.Lacks, r.Denials = slices.Compact(r.Lacks), denials
	parts := len(t.rule.Summary().Key)
	for _, top := range t.denied.Top(mostDenied) {
		key := append([]string{}, strings.SplitN(top.Key.key, "\x00", parts)...) // never null in JSON
		r.MostDenied = append(r.MostDenied, Caller{key, top.Key.id.String(), int64(top.Count)})
	}
	slices.SortFunc(r.MostDenied, func(a, b Caller) int { return cmp.Or(cmp.Compare(b.Denied, a.Denied), slices.Compare(a.Key, b.Key)) })
	for _, p := range t.peaks {
		if peak := p.finish(); peak.Callers > 0 {
			peak.Window = spellWindow(time.Duration(p.window) * time.Millisecond)
			r.Peaks = append(r.Peaks, peak)
		}
	}
	return r
}

// spellWindow gives what follows the slash in a limit.
func spellWindow(window time.Duration) string {
	_, spelled, _ := strings.Cut(limit.Limit{Window: window}.String(), "/")
	return spelled
}

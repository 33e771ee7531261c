// Package replay runs access logs through rules at the logs' own times, and reports what the
// rules would have done. Its memory follows the live counters, not the logs' length.
package replay

import (
	"context"
	"errors"
	"io"
	"time"

	"golang.org/x/sync/errgroup"

	"extauthz/internal/accesslog"
	"extauthz/internal/engine"
	"extauthz/internal/timeq"
	"extauthz/pkg/limit"
	"extauthz/pkg/redislimit"
	"extauthz/pkg/rules"
)

// Run replays the logs, merged by time. A rule judges only the lines that record all that it
// reads. hasher may be nil.
func Run(ctx context.Context, set *rules.Set, hasher *limit.Hasher, logs []accesslog.Source) (*Report, error) {
	r := &run{set: set, hasher: hasher, views: map[accesslog.Fields]*view{}, timeline: newTimeline(len(set.Rules()))}
	var headers wishList
	for _, rule := range set.Rules() {
		r.tallies = append(r.tallies, newTally(rule, headers.needsOf(set, rule), len(set.Rules())))
	}
	reader, err := accesslog.NewReader(logs, headers)
	if err != nil {
		return nil, err
	}
	if r.limiter, err = redislimit.New(redislimit.Options{Now: func() time.Time { return time.UnixMilli(r.now) }}); err != nil {
		return nil, err
	}

	batches := make(chan []*accesslog.Entry, 8)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return read(ctx, reader, batches) })
	group.Go(func() error { return r.judgeAll(batches) })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	r.report.Skipped, r.report.FirstSkipped = reader.Skipped()
	return r.finish(), nil
}

// read runs beside the judging, so that a second core does the parsing.
func read(ctx context.Context, reader *accesslog.Reader, batches chan<- []*accesslog.Entry) error {
	defer close(batches)
	for {
		batch, err := readBatch(reader)
		if len(batch) == 0 {
			return err
		}
		select {
		case batches <- batch:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// readBatch returns no entries at the end, or with an error.
func readBatch(reader *accesslog.Reader) ([]*accesslog.Entry, error) {
	batch := make([]*accesslog.Entry, 0, 512)
	for len(batch) < cap(batch) {
		e, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		batch = append(batch, e)
	}
	return batch, nil
}

// A run is a replay under way.
type run struct {
	set     *rules.Set
	hasher  *limit.Hasher
	limiter *redislimit.Limiter
	views   map[accesslog.Fields]*view
	// now is the simulated time in Unix milliseconds. It never goes back.
	now     int64
	pending timeq.Queue[response]
	request rules.Request
	answer  engine.Answer

	report   Report
	tallies  []*tally // by the rule's index
	timeline *timeline
}

// A view has the rules that can judge the lines which record certain fields. Views share counters.
type view struct {
	engine   *engine.Engine
	requests int64
}

// A response is one that an after_response rule waits for.
type response struct {
	by     *engine.Engine
	ticket string
	engine.Response
}

func (r *run) viewOf(logged accesslog.Fields) *view {
	v := r.views[logged]
	if v == nil {
		able := r.set.Only(func(rule *rules.Rule) bool { return len(unmet(r.tallies[rule.Index].needs, logged)) == 0 })
		v = &view{engine: engine.New(able, r.limiter, r.hasher)}
		r.views[logged] = v
	}
	return v
}

func (r *run) judgeAll(batches <-chan []*accesslog.Entry) error {
	for batch := range batches {
		for _, e := range batch {
			if err := errors.Join(r.advance(e.Time), r.judge(e)); err != nil {
				return err
			}
		}
	}
	return nil
}

// advance moves the clock to a request's time, settling the responses that end on the way.
func (r *run) advance(to int64) error {
	if r.report.Requests == 0 {
		r.report.From = time.UnixMilli(to).UTC()
	}
	if to < r.now {
		r.report.Late++
		to = r.now
	}
	for r.pending.Due(to) {
		var due response
		r.now, due = r.pending.Pop()
		if err := due.by.Settle(due.ticket, due.Response); err != nil {
			return err
		}
	}
	r.now = to
	r.timeline.reach(to)
	return nil
}

func (r *run) judge(e *accesslog.Entry) error {
	v, a := r.viewOf(e.Logged), &r.answer
	r.request = rules.Request{Method: e.Method, Host: e.Host, Path: e.Path, Peer: e.Peer, Headers: e.Headers}
	if err := v.engine.Decide(context.Background(), &r.request, a); err != nil {
		return err
	}
	if a.Ticket != "" {
		r.pending.Push(r.now+e.Duration, response{v.engine, a.Ticket, engine.Response{Status: e.Status, Headers: e.Headers}})
	}
	v.requests++
	r.count(e, a)
	return nil
}

// count adds one request and its answer to the totals, and to the tally of each rule that had a say.
func (r *run) count(e *accesslog.Entry, a *engine.Answer) {
	r.report.Requests++
	if a.Refusal != nil {
		r.report.Denied++
	} else if a.Objection() != nil {
		r.report.ShadowDenied++
	}
	for i := range a.Results {
		if result := &a.Results[i]; r.tallies[result.Rule.Index].count(a, result) {
			r.timeline.add(result.Rule.Index)
		}
	}
	for i := range a.Match.Charges {
		r.tallies[a.Match.Hits[i].Rule.Index].ask(r.now, &a.Match.Charges[i], e)
	}
}

func (r *run) finish() *Report {
	report := r.report
	report.To = time.UnixMilli(r.now).UTC()
	report.Chart = Chart{From: time.UnixMilli(r.timeline.first * r.timeline.step).UTC(), StepSeconds: r.timeline.step / 1000}
	report.Rules = make([]RuleReport, len(r.tallies))
	for i, t := range r.tallies {
		for logged, v := range r.views {
			t.noteLacks(logged, v.requests)
		}
		report.Rules[i] = t.finish(r.timeline.series(i))
	}
	return &report
}

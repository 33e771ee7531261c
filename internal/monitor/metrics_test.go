package monitor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"extauthz/internal/engine"
	"extauthz/internal/testbed"
	"extauthz/pkg/rules"
)

func TestEveryVerdictIsCounted(t *testing.T) {
	f := newFixture(t, someRules)
	f.send(5, request("/api", "alice"))
	f.send(1, request("/api", ""))
	f.send(1, request("/unmatched", "alice"))
	f.send(2, withBody("/sms", rules.BodyWithheld, ""))
	f.send(3, withBody("/sms", rules.BodyCut, `{"pho`))
	f.send(4, withBody("/strict", rules.BodyWithheld, ""))
	f.ObserveBatch(3)
	f.ObserveReport(nil)
	f.ObserveReport(errors.New("no"))
	f.wantSeries(
		`decisions_total{rule="api",verdict="allowed"} 3`, `decisions_total{rule="api",verdict="denied"} 3`,
		`decisions_total{rule="trial",verdict="allowed"} 2`, `decisions_total{rule="trial",verdict="shadow_denied"} 4`,
		`decisions_total{rule="sms",verdict="skipped"} 2`, `decisions_total{rule="sms",verdict="invalid"} 3`,
		`decisions_total{rule="strict",verdict="unavailable"} 4`, `decisions_total{rule="login",verdict="denied"} 0`,
		`missing_keys_total{rule="api"} 1`, `check_duration_seconds_count 16`, `refusals_total 10`, `fallbacks_total 0`,
		`batch_size_sum 3`, `reports_total{result="settled"} 1`, `reports_total{result="failed"} 1`, `rules 6`,
	)
	text := f.scrape()
	if strings.Contains(text, "redis_up") {
		t.Error("redis_up is there without Redis")
	}
	if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("promlint: %v, %v", problems, err)
	}
}

func TestDurationsFallInTheirBuckets(t *testing.T) {
	f := newFixture(t, someRules)
	for i, d := range []time.Duration{time.Millisecond, time.Millisecond + time.Microsecond, time.Minute} {
		f.stripes.all[i].durations.observe(d)
	}
	f.wantSeries(`check_duration_seconds_bucket{le="0.0005"} 0`, `check_duration_seconds_bucket{le="0.001"} 1`,
		`check_duration_seconds_bucket{le="1"} 2`, `check_duration_seconds_bucket{le="+Inf"} 3`, `check_duration_seconds_sum 60.002001`)

	var held engine.Answer
	held.Decision.Held = time.Hour
	f.ObserveCheck(t.Context(), request("/", ""), &held, time.Now().Add(-time.Hour+time.Minute))
	f.wantSeries(`check_duration_seconds_bucket{le="1"} 3`)
}

func TestCountsFollowNamesAcrossReloads(t *testing.T) {
	f := newFixture(t, someRules)
	r := request("/api", "alice")
	f.send(1, r)
	underWay := f.decide(r)

	// The engine has the new rules a moment before the Monitor is told.
	f.Engine.SetRules(testbed.ParseRules(t, "rules: [{name: fresh, limit: 9/hour}, {name: api, limit: 9/hour}]"))
	f.send(1, r)
	f.ObserveReload(nil)
	f.ObserveCheck(t.Context(), r, underWay, time.Now())
	f.wantSeries(`decisions_total{rule="api",verdict="allowed"} 3`, `decisions_total{rule="fresh",verdict="allowed"} 1`, `rules 2`)
	if strings.Contains(f.scrape(), "trial") || len(f.Status().MostDenied) > 0 {
		t.Error("a removed rule still has series or offenders")
	}

	f.ObserveReload(errors.New("rules.yaml:1:1: no"))
	f.wantSeries(`rules_last_reload_successful 0`)
	f.reload(someRules)
	f.wantSeries(`rules_last_reload_successful 1`, `decisions_total{rule="trial",verdict="allowed"} 0`)
}

func TestNoCountIsLostToConcurrentReloads(t *testing.T) {
	f := newFixture(t, someRules)
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() { f.send(250, request("/closed", "alice")) })
	}
	for range 10 {
		f.reload("rules: [{name: closed, limit: 0/s}]")
		f.tick(time.Now())
		f.reload(someRules)
		f.Status()
	}
	all.Wait()
	f.wantSeries(`decisions_total{rule="closed",verdict="denied"} 1000`)
}

func TestCallersAddNoSeriesAndBoundedMemory(t *testing.T) {
	f := newFixture(t, someRules)
	r := request("/closed", "first")
	a := f.send(1, r)
	before := strings.Count(f.scrape(), "\nextauthz_")
	for i := range 3 * stripeCount * offenderCapacity {
		copy(a.Match.Charges[0].ID[:], fmt.Sprintf("%12d", i))
		f.ObserveCheck(t.Context(), r, a, time.Now())
	}
	if after := strings.Count(f.scrape(), "\nextauthz_"); after != before {
		t.Errorf("series went from %d to %d", before, after)
	}
	if held := len(f.stripes.offenderCounts()); held < offenderCapacity || held > stripeCount*offenderCapacity {
		t.Errorf("the sketches hold %d callers, want up to %d each", held, offenderCapacity)
	}
}

// hotPaths gives, for each kind of Check, a function that observes one.
func hotPaths(t testing.TB) map[string]func() {
	f := newFixture(t, someRules)
	f.send(2, request("/api", "alice"))
	observer := func(r *rules.Request, change func(*engine.Answer)) func() {
		a, start := f.decide(r), time.Now()
		return func() {
			change(a)
			f.ObserveCheck(context.Background(), r, a, start)
		}
	}
	same := func(*engine.Answer) {}
	return map[string]func(){
		"allowed":             observer(request("/login", "alice"), same),
		"denied":              observer(request("/closed", "alice"), same),
		"denied by two rules": observer(request("/api", "alice"), same),
		"unjudged":            observer(withBody("/sms", rules.BodyWithheld, ""), same),
		"denied, new callers": observer(request("/closed", "bob"), func(a *engine.Answer) {
			if id := &a.Match.Charges[0].ID; id[0] == 255 {
				id[0], id[1] = 0, id[1]+1
			} else {
				id[0]++
			}
		}),
	}
}

func TestObserveCheckDoesNotAllocate(t *testing.T) {
	for name, observe := range hotPaths(t) {
		if n := testing.AllocsPerRun(2000, observe); n != 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}

func BenchmarkObserveCheck(b *testing.B) {
	for name, observe := range hotPaths(b) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				observe()
			}
		})
	}
	b.Run("denied, on every core", func(b *testing.B) {
		observe := hotPaths(b)["denied"]
		b.ResetTimer()
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				observe()
			}
		})
	})
}

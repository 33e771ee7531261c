package monitor

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"extauthz/internal/engine"
	"extauthz/pkg/rules"
)

// pass lets simulated time go by, and the work that falls due in it finish.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestDenialsAreSampledAndHoldNoKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := running(t, someRules)
		f.send(100, request("/closed", "sk-secret"))
		f.send(3, request("/api", "sk-secret"))
		pass(logPeriod)
		id := f.idOf("api", "sk-secret")
		f.wantLogged(linesPerRule, "msg=denial rule=closed verdict=denied id="+id+" wait=never")
		f.wantLogged(1, "msg=denial rule=api verdict=denied id="+id+" wait=1h0m0s")
		f.wantLogged(2, "msg=denial rule=trial verdict=shadow_denied")
		f.wantLogged(1, `msg="more denials were not logged" count=95`)

		f.send(1, request("/closed", "sk-secret"))
		pass(logPeriod)
		f.wantLogged(linesPerRule+1, "rule=closed")
		f.wantLogged(1, "not logged")
		f.wantLogged(0, "sk-secret")
	})
}

func TestManyRulesShareOneAllowanceAndCloseFlushes(t *testing.T) {
	text := "rules:\n"
	for i := range 100 {
		text += fmt.Sprintf("  - {name: r%d, limit: 0/s}\n", i)
	}
	f := newFixture(t, text)
	f.send(2, request("/", ""))
	f.Close()
	f.wantLogged(linesPerPeriod, "msg=denial")
	f.wantLogged(1, fmt.Sprint("count=", 200-linesPerPeriod))
}

func TestAnUnjudgedRuleIsLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := running(t, someRules)
		blind, sighted := withBody("/sms", rules.BodyWithheld, ""), withBody("/sms", rules.BodyWhole, `{"phone":"1"}`)
		for range 3 {
			f.send(10, blind)
			pass(10 * time.Minute) // a quiet rule is not a mended one
		}
		f.wantLogged(1, `msg="a rule cannot be judged" rule=sms`)
		f.wantLogged(1, "with_request_body")
		f.wantSeries(`rule_unjudged{rule="sms"} 1`)
		if s := f.Status(); s.UnjudgedRules != 1 || s.Unjudged[0].Rule != "sms" {
			t.Errorf("unjudged: %+v", s.Unjudged)
		}

		f.send(1, sighted)
		pass(Step)
		f.wantSeries(`rule_unjudged{rule="sms"} 0`)
		f.wantLogged(1, "no longer")

		f.send(1, blind)
		pass(Step)
		f.wantLogged(2, "a rule cannot be judged")
		pass(problemExpiry)
		f.wantSeries(`rule_unjudged{rule="sms"} 0`)
	})
}

func TestAnUnwiredAccessLogIsNoticed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := running(t, someRules)
		pass(time.Minute)
		ticket := f.send(1, request("/login", "alice")).Ticket
		pass(20 * time.Second)
		f.wantSeries("reports_missing 0")
		pass(2 * time.Minute)
		f.wantSeries("reports_missing 1")
		f.wantLogged(1, "envoy.access_loggers.http_grpc")
		if f.Status().ReportsMissing != ReportsFix {
			t.Error("the status lacks the fix")
		}

		f.ObserveReport(f.Engine.Settle(ticket, engine.Response{Status: 200}))
		pass(Step)
		f.wantSeries("reports_missing 0")
		f.wantLogged(1, "no longer missing")

		for range 20 {
			f.ObserveReport(errors.New("cannot use Redis"))
			pass(Step)
		}
		f.wantLogged(1, "could not be applied")
	})
}

func TestSilenceIsNoticed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := running(t, someRules)
		for i, step := range []struct {
			send   int
			wait   time.Duration
			silent bool
		}{{0, 0, true}, {1, 0, false}, {0, 50 * time.Second, false}, {0, 20 * time.Second, true}, {1, Step, false}} {
			f.send(step.send, request("/unmatched", ""))
			pass(step.wait)
			if got := f.Status().Silent; got != step.silent {
				t.Errorf("step %d: silent is %v", i, got)
			}
		}
	})
}

func TestHistoryAndOffendersCoverFiveMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := running(t, someRules)
		f.send(5, request("/api", "alice"))
		pass(2 * time.Minute)
		f.send(4, request("/api", "alice"))
		f.send(9, request("/closed", "bob"))
		pass(Step)

		denied := make([]uint32, Steps)
		denied[Steps-61], denied[Steps-1] = 3, 4
		listed, matched := f.Rules("", 3)
		if matched != 6 || listed[0].Name != "closed" || listed[2].Name != "trial" || !slices.Equal(listed[1].Chart.Denied, denied) {
			t.Errorf("%d rules, starting %+v", matched, listed)
		}
		s, alice := f.Status(), f.idOf("api", "alice")
		if s.Chart.Allowed[Steps-61] != 2 || s.Chart.Denied[Steps-1] != 13 {
			t.Errorf("traffic: %+v", s.Chart)
		}
		want := []Offender{{"closed", f.idOf("closed", "bob"), false, 9}, {"trial", alice, true, 8}, {"api", alice, false, 7}}
		if !slices.Equal(s.MostDenied, want) {
			t.Errorf("most denied: %v, want %v", s.MostDenied, want)
		}

		pass(Steps * Step)
		if s := f.Status(); len(s.MostDenied) > 0 || s.Chart.Denied != nil || f.table.Load().byName["api"].history.steps != nil {
			t.Errorf("five quiet minutes left %+v", s)
		}
	})
}

func TestRulesAreFoundByName(t *testing.T) {
	f := newFixture(t, "rules: [{name: old-API, limit: 0/s}, {name: other, limit: 1/s}, {name: api, limit: 1/s}]")
	f.send(1, request("/", ""))
	f.tick(time.Now())
	if listed, matched := f.Rules("Api", 1); matched != 2 || len(listed) != 1 || listed[0].Name != "api" {
		t.Errorf("%d rules, starting %+v", matched, listed)
	}
}

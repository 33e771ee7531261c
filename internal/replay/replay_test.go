package replay

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"extauthz/internal/accesslog"
	"extauthz/internal/testbed"
	"extauthz/pkg/limit"
)

var start = time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)

// line is a JSON line with some more fields.
func line(at time.Duration, fields string) string {
	return fmt.Sprintf(`{"start_time":%q,"method":"GET","path":"/",%s}`+"\n", start.Add(at).Format(time.RFC3339Nano), fields)
}

func replay(t testing.TB, yaml, log string) *Report {
	t.Helper()
	set := testbed.ParseRules(t, yaml)
	report, err := Run(t.Context(), set, nil, []accesslog.Source{{Name: "log", Reader: strings.NewReader(log)}})
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestReportAgreesWithBruteForce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	asked, allowed, peaks, denied := map[string][]time.Duration{}, map[string][]time.Duration{}, map[string]int64{}, map[string]int64{}
	recent := func(times []time.Duration, now time.Duration) []time.Duration {
		return slices.DeleteFunc(times, func(at time.Duration) bool { return at <= now-time.Minute })
	}
	var lines []string
	var now time.Duration
	chart, total := make([]int64, columns), int64(0)
	for range 3000 {
		now += time.Duration(1+random.IntN(1000)) * time.Millisecond
		key := fmt.Sprint("k", random.IntN(1+random.IntN(21)))
		lines = append(lines, line(now, `"k":"`+key+`"`))
		asked[key] = append(recent(asked[key], now), now)
		peaks[key] = max(peaks[key], int64(len(asked[key])))
		if allowed[key] = recent(allowed[key], now); len(allowed[key]) < 10 {
			allowed[key] = append(allowed[key], now)
		} else {
			denied[key]++
			chart[now/(30*time.Second)]++
			total++
		}
	}
	for some := range slices.Chunk(lines, 20) {
		slices.Reverse(some)
	}

	r := replay(t, "rules: [{name: r, key: header.k, limit: 10/minute}]", strings.Join(lines, ""))
	equal(t, "requests, denied, late", []int64{r.Requests, r.Denied, r.Late}, []int64{3000, total, 0})
	equal(t, "chart", r.Chart, Chart{start, 30})
	equal(t, "denials", r.Rules[0].Denials, chart[:now/(30*time.Second)+1])
	equal(t, "most denied", r.Rules[0].MostDenied[0].Key, []string{"k0"})
	for _, c := range r.Rules[0].MostDenied {
		equal(t, c.Key[0], c.Denied, denied[c.Key[0]])
	}
	sorted := slices.Sorted(maps.Values(peaks))
	equal(t, "peaks", r.Rules[0].Peaks, []Peak{{"minute", 21, sorted[10], sorted[20], sorted[20]}})
}

func TestRulesJudgeOnlyLinesThatHaveWhatTheyRead(t *testing.T) {
	r := replay(t, `
client_ip: peer
rules:
  - {name: body, key: body.phone or ip, limit: 0/s}
  - {name: ip, key: ip, limit: 1/s}
  - {name: key, key: header.x-key, limit: 1/s, shadow: true}
`, line(0, `"x_key":null`)+line(0, `"x_key":"-"`)+strings.Repeat(line(0, `"x_forwarded_for":"10.0.0.1,192.0.2.1"`), 3))
	equal(t, "denied, in shadow", []int64{r.Denied, r.ShadowDenied}, []int64{2, 1})
	var got []string
	for _, rule := range r.Rules {
		got = append(got, fmt.Sprint(rule.Matched, rule.Denied, rule.Unjudged, rule.Lacks))
	}
	equal(t, "matched, denied, unjudged", got, []string{"0 0 5 [body.phone ip]", "3 2 2 [ip]", "2 1 3 [header.x-key]"})
	equal(t, "key", r.Rules[1].MostDenied[0].Key, []string{"192.0.2.1"})
}

func TestResponsesSettleWhenTheyEnd(t *testing.T) {
	const logins = "rules: [{name: r, limit: 2/minute, after_response: {count: 401}}]"
	const tokens = "rules: [{name: r, limit: 100/minute, cost: 60, after_response: {cost: header.x-used}}]"
	for _, c := range []struct {
		rules, fields  string
		denied, peaked int64
	}{
		{logins, `"response_code":200,"duration":5`, 0, 0},
		{logins, `"response_code":401,"duration":5`, 3, 5},
		{logins, `"response_code":0`, 3, 5},
		{logins, `"response_code":200,"duration":2500`, 1, 0}, // the third finds two in flight
		{tokens, `"response_code":200,"x_used":"15"`, 2, 75},
		{tokens, `"response_code":200,"x_used":" 15 "`, 2, 75},
		{tokens, `"response_code":200`, 0, 0}, // not replayed
	} {
		log := ""
		for i := range 5 {
			log += line(time.Duration(i)*time.Second, c.fields)
		}
		r := replay(t, c.rules, log)
		equal(t, c.fields, []int64{r.Denied, append(r.Rules[0].Peaks, Peak{})[0].Highest}, []int64{c.denied, c.peaked})
	}
}

func TestLinesFarOutOfOrderAreCounted(t *testing.T) {
	const more = `"a":1`
	r := replay(t, "rules: []", line(time.Hour, more)+line(2*time.Hour, more)+line(0, more)+line(900*limit.Day, more))
	equal(t, "requests, late", []int64{r.Requests, r.Late}, []int64{4, 1})
}

func TestPeaksKeepOnlyLiveCallersAndShortHistories(t *testing.T) {
	p := newPeaks(time.Second, 10)
	for now := range int64(100_000) {
		p.add(now, limit.ID{1, byte(now), byte(now >> 8), byte(now >> 16)}, 1)
		p.add(now, limit.ID{}, 7)
		if len(p.callers) > 2002 || len(p.callers[limit.ID{}].history) > 2*slicesPerWindow+2 {
			t.Fatalf("at %d there are %d callers, and the busy one has %d hits", now, len(p.callers), len(p.callers[limit.ID{}].history))
		}
	}
	if peak := p.finish(); peak.Callers != 100_001 || peak.P99 != 1 || peak.Highest < 7000 || peak.Highest > 7070 {
		t.Errorf("got %+v, want 100001 callers, p99 1, and a highest within 1%% above 7000", peak)
	}
}

// BenchmarkReplay takes 200,000 lines of Envoy's, at 1,000 a second, from log to report.
func BenchmarkReplay(b *testing.B) {
	const lines = 200_000
	for _, callers := range []int{10, 10_000, lines} {
		var log strings.Builder
		for i := range lines {
			c := i % callers
			fmt.Fprintf(&log, `[%s] "GET /api/orders/%d HTTP/1.1" 200 - 0 512 3 2 "10.%d.%d.%d" "curl/8.5.0" "976ac459-dc58-4d68-aa1c-d8905382bb06" "example.com" "10.0.0.1:80"`+"\n",
				start.Add(time.Duration(i)*time.Millisecond).Format(time.RFC3339Nano), i, c>>16, c>>8&255, c&255)
		}
		b.Run(fmt.Sprint(callers, " callers"), func(b *testing.B) {
			for b.Loop() {
				replay(b, "client_ip: peer\nrules: [{name: r, match: {path: /api/**}, key: ip, limit: 100/minute}]", log.String())
			}
			b.ReportMetric(float64(b.N*lines)/b.Elapsed().Seconds(), "lines/s")
		})
	}
}

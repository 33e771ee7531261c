package rules_test

import (
	"fmt"
	"testing"
	"time"

	"extauthz/pkg/limit"
	"extauthz/pkg/rules"
)

func TestOverrides(t *testing.T) {
	check(t, `
rules:
  - name: r
    limit: [10/second, 100/hour]
    cost: 2
    overrides:
      - {match: {header.plan: staff}, limit: unlimited}
      - {match: {header.plan: pro}, limit: [50/second, 900/day]}
      - {match: {header.plan: slow}, limit: 1/second, cost: 1}
      - {match: {path: /export}, cost: 5}
`, prices,
		row{"GET /", "[10/second 100/hour]x2"},
		row{"GET /\nplan: staff", "[]x2"},
		row{"GET /\nplan: pro", "[50/second 900/day]x2"},
		row{"GET /export\nplan: slow", "[1/second]x1"},
		row{"GET /export", "[10/second 100/hour]x5"},
		row{"GET /\nplan: staff,junk", "[10/second 100/hour]x2"},
		row{"GET /\nplan: pro,slow", "[1/second 900/day 100/hour]x2"},
		row{"GET /export\nplan: pro,", "[10/second 900/day 100/hour]x5"},
		row{"GET //export", "[10/second 100/hour]x5"},
	)
}

func TestMergedBucketsTakeTheLowerRateAndBurst(t *testing.T) {
	check(t, oneRule(`limit: 10/s burst 50, algorithm: token_bucket, overrides: [{match: {header.a: x}, limit: 20/s}]`), prices,
		row{"GET /", "[10/second burst 50]x1"}, row{"GET /\na: x,y", "[10/second burst 20]x1"})
	check(t, oneRule(`limit: [200/60s, 100/minute]`), prices, row{"GET /", "[100/minute]x1"})
}

func TestCost(t *testing.T) {
	var rows []row
	for sent, want := range map[string]int64{
		`500`: 500, `"500"`: 500, `" 5_00"`: 500, `5e2`: 500, `1.2`: 2, `0`: 1, `-7`: 1, `1e999`: limit.MaxCount, `99999999999999999999`: limit.MaxCount,
		`"NaN"`: 1000, `"lots"`: 1000, `null`: 1000, `true`: 1000, `[3, 9]`: 9, `1, "n": 7`: 7, `1, "n": null`: 1000,
	} {
		rows = append(rows, row{"POST /\n\n{\"n\": " + sent + "}", fmt.Sprint("[1/minute]x", want)})
	}
	// A strict application does not see "N", and uses its default.
	check(t, oneRule(`cost: body.n or 1000`), prices, append(rows, row{"POST /\n\n{\"N\": 1}", "[1/minute]x1000"})...)
	check(t, oneRule(`cost: header.n`), prices, row{"GET /", "[1/minute]x1"}, row{"GET /\nn: 2,5", "[1/minute]x5"})
	check(t, oneRule(`cost: 0`), prices, row{"GET /", "[1/minute]x0"})

	free := &rules.Request{Context: func(string) string { return "0" }}
	if got := prices(match(parse(t, oneRule(`cost: context.n or 5`)), free)); got != "[1/minute]x0" {
		t.Errorf("a cost of zero from the proxy gives %s", got)
	}
}

func TestLimitFromAClaim(t *testing.T) {
	set := parse(t, oneRule(`limit: [jwt.rate or 100/minute, 5000/day]`))
	for _, c := range []struct {
		claim any
		want  string
	}{
		{nil, "[5000/day 100/minute]x1"},
		{"7 / Second", "[5000/day 7/second]x1"},
		{float64(250), "[5000/day 250/minute]x1"},
		{"9000/day", "[5000/day]x1"},
		{"0/s", "[5000/day 0/second]x1"},
		{"unlimited", "[5000/day]x1"},
		{[]any{"1/s", "2/h"}, "[5000/day 1/second 2/hour]x1"},
		{"5/s burst 9", "[5000/day 100/minute]x1"},
		{"-1", "[5000/day 100/minute]x1"},
		{"1/2years", "[5000/day 100/minute]x1"},
	} {
		if got := prices(match(set, &rules.Request{Claims: map[string]any{"rate": c.claim}})); got != c.want {
			t.Errorf("claim %v gives %s, want %s", c.claim, got, c.want)
		}
	}
}

func TestLimitSpellings(t *testing.T) {
	for want, spellings := range map[string][]string{
		"100/minute":           {"100/minute", "100 / Minute", "100/min", "100/minutes", "100/60s", "100/m", "100/1 MIN", "100 per minute", "100r/m", "100 requests/minute", "0100/minute", "100\u00a0/\u00a0minute"},
		"1000/day":             {"1,000/day", "1_000/24h", "1 000 / d"},
		"5/90m":                {"5/1h30m", "5/1.5h", "5/1 hour 30 mins"},
		"1/500ms":              {"1/0.5s"},
		"0/second":             {"0/s"},
		"1/month":              {"1/mo", "1/30d"},
		"1000000000000/366d":   {"1000000000000/366d"},
		"10/second burst 5000": {"10/second burst 5000", "10/s, Burst=5,000"},
	} {
		for _, s := range spellings {
			check(t, oneRule(`limit: "`+s+`", algorithm: Token-Bucket`), prices, row{"GET /", "[" + want + "]x1"})
		}
	}
}

func TestParseDuration(t *testing.T) {
	for s, want := range map[string]time.Duration{
		"15m": 15 * time.Minute, "1d": limit.Day, "minute": time.Minute, "1h30m": 90 * time.Minute, "2 Weeks": 2 * limit.Week, "1ms": time.Millisecond, "1.1s": 1100 * time.Millisecond,
		"": 0, "15": 0, "0s": 0, "-1s": 0, "367d": 0, "0.5ms": 0, "1.5ms": 0, "1h m": 0, "1mss": 0, "1..2s": 0, "1e3s": 0, "h1m": 0,
	} {
		if got, err := rules.ParseDuration(s); got != want || (err != nil) != (want == 0) {
			t.Errorf("ParseDuration(%q) = %v, %v; want %v", s, got, err, want)
		}
	}
}

func TestCostIsTheLargestNumberThatCanBeRead(t *testing.T) {
	for sent, want := range map[string]int64{
		"1000x": 1000, "1000e-3": 1000, "%2B1000+1": 1000, "1e3x": 1000, "0x3e8": 1000, "0b1111101000": 1000, "１０００": 1000,
		"2x": 5, "2": 2, "2.5": 3, "-1000x": 5, "x1000": 5, "0xffffffffffffffffff": limit.MaxCount,
	} {
		check(t, oneRule(`cost: query.n or 5`), prices, row{"GET /?n=" + sent, fmt.Sprint("[1/minute]x", want)})
	}
}

func TestZeroBlocksUnderEveryAlgorithm(t *testing.T) {
	for _, algorithm := range limit.AlgorithmNames {
		want := "[0/second]x1"
		if algorithm == "calendar" {
			want = "[0/minute]x1"
		}
		for _, written := range []string{"0/s", "jwt.rate or 5/day"} {
			set := parse(t, oneRule("limit: "+written+", algorithm: "+algorithm))
			if got := prices(match(set, &rules.Request{Claims: object{"rate": "0/s"}})); got != want {
				t.Errorf("%s under %s gives %s, want %s", written, algorithm, got, want)
			}
		}
	}
}

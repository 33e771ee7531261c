package main

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"extauthz/internal/testbed"
)

// A command is one call of a tool, with its input files in place.
type command struct {
	args  []string
	want  string // a regexp that the output of a right answer matches
	lines int    // of input, if the figure is lines a second
}

func (c command) measure(t testbed.T) figures {
	binary, start := testbed.Binary(t), time.Now()
	p := testbed.Start(t, binary, c.args...)
	got := figures{}
	// The kernel's own peak for a child includes its parent's memory, so it is polled while it runs.
	for ; !p.Exited(); time.Sleep(time.Millisecond) {
		if peak := peakMemory(p.Pid()); peak > got[memory] {
			got[memory] = peak
		}
		if time.Since(start) > 5*time.Minute {
			t.Fatalf("%s is still running after five minutes", c.args[0])
		}
	}
	elapsed := time.Since(start)
	if code := p.Wait(); code != 0 || !regexp.MustCompile(c.want).MatchString(p.Output()) {
		t.Fatalf("%s exited with %d; want 0, and output that matches %q", c.args[0], code, c.want)
	}
	got[runTime], got[lines] = elapsed.Seconds()*1000, float64(c.lines)/elapsed.Seconds()
	return got
}

func rulesFile(t testbed.T, n int) string {
	return testbed.WriteFile(t, "rules.yaml", (&workload{others: plainRules(n)}).rules())
}

func validate(t testbed.T, rules int) command {
	return command{args: []string{"validate", rulesFile(t, rules)}, want: fmt.Sprintf(`\b%d,?000 rules`, rules/1000)}
}

func explain(t testbed.T, rules int) command {
	return command{
		args: []string{"explain", "--rules", rulesFile(t, rules), "-H", "x-api-key: ak_live_1", "https://api.example.com/api/v1/orders/42"},
		want: `ak_live_1`,
	}
}

// test runs tests of ten steps each, which use up a limit, wait, and use it up again.
func test(t testbed.T, steps int) command {
	const (
		send  = "      - send: {url: 'https://api.example.com/api/v1/orders/42', headers: {x-api-key: ak_live_1}}\n"
		allow = send + "        times: 50\n        expect: allow\n"
		deny  = send + "        expect: deny\n"
		cycle = allow + allow + deny + deny + "      - wait: 1m\n"
	)
	var text strings.Builder
	fmt.Fprintf(&text, "rules: %q\ntests:\n", rulesFile(t, 100))
	for i := range steps / 10 {
		fmt.Fprintf(&text, "  - name: test %d\n    steps:\n%s", i, cycle+cycle)
	}
	return command{args: []string{"test", testbed.WriteFile(t, "tests.yaml", text.String())}, want: fmt.Sprintf(`\b%d tests`, steps/10)}
}

// replay reads a log in Envoy's default format, of 1,000 requests a second from 10,000 addresses.
func replay(t testbed.T, lines int) command {
	const rules = "client_ip: peer\nrules:\n  - name: api\n    match:\n      path: /api/**\n    key: ip\n    limit: 5/day\n"
	const callers = 10_000
	log, err := os.Create(filepath.Join(t.TempDir(), "access.log"))
	testbed.Must(t, err)
	out, start := bufio.NewWriter(log), time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	for i := range lines {
		_, _ = fmt.Fprintf(out, `[%s] "GET /api/v1/orders/%d HTTP/1.1" 200 - 0 512 12 11 "198.18.%d.%d" "curl/8.5.0" `+
			`"8d7c1f0e-5b0a-4a53-9d38-2f6f3c1b7e44" "api.example.com" "192.0.2.20:8080"`+"\n",
			start.Add(time.Duration(i)*time.Millisecond).Format("2006-01-02T15:04:05.000Z"), i, i%callers/256, i%callers%256)
	}
	testbed.Must(t, out.Flush())
	testbed.Must(t, log.Close())
	return command{
		args:  []string{"replay", "--json", "--rules", testbed.WriteFile(t, "rules.yaml", rules), log.Name()},
		want:  fmt.Sprintf(`"denied": ?%d\b`, lines-5*callers),
		lines: lines,
	}
}

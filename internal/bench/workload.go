package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"extauthz/internal/bench/load"
	"extauthz/internal/testbed"
)

// A workload is rules, a deployment and traffic. Its zero value is the usual one: 100,000 callers
// under a sliding limit of 100 a minute each, on one Redis, with 128 calls in flight.
type workload struct {
	name string
	once bool // too slow to repeat, and steady enough not to

	limits    []rate
	algorithm string
	key       string // in place of the API key
	fields    string // more YAML for the rule
	others    string // YAML for more rules, which must not match
	admitsAll bool   // no call should be denied, whatever the limit

	store     store
	distance  time.Duration // added to each round trip to Redis
	envoy     bool          // traffic goes through Envoy to an application
	reloading bool          // the rules are loaded again twice a second

	request   load.Request
	tokenSize int // if set, callers bear JWTs of about this many bytes
	keys      int
	inOrder   bool
	inFlight  int
	rate      float64
	calls     int // if set, the run lasts for this many calls

	// command, if set, replaces all the above with one command line.
	command func(testbed.T) command
}

type store int

const (
	oneRedis store = iota
	embedded
	cluster
	overTLS // one Redis; both it and the Check listener speak TLS
)

// A rate is a limit that both sides can express.
type rate struct {
	n    int
	unit string
}

func (r rate) window() time.Duration {
	return map[string]time.Duration{"second": time.Second, "minute": time.Minute, "hour": time.Hour, "day": 24 * time.Hour}[r.unit]
}

// rates returns the limits, of which the first must be the tightest.
func (w *workload) rates() []rate {
	if w.limits == nil {
		return []rate{{100, "minute"}}
	}
	return w.limits
}

func (w *workload) callers() int { return cmp.Or(w.keys, 100_000) }

// rules returns extauthz's rules file.
func (w *workload) rules() string {
	var limits []string
	for _, r := range w.rates() {
		limits = append(limits, fmt.Sprintf("%d/%s", r.n, r.unit))
	}
	return fmt.Sprintf(`rules:
%s  - name: api
    match:
      path: /api/**
    key: %s
    limit: [%s]
    algorithm: %s
    %s
`, w.others, cmp.Or(w.key, "header.x-api-key"), strings.Join(limits, ", "), cmp.Or(w.algorithm, "sliding"), w.fields)
}

// otherRules returns n rules, whose conditions take turns. A # in a condition is the rule's number.
func otherRules(n int, conditions ...string) string {
	var text strings.Builder
	for i := range n {
		condition := strings.ReplaceAll(conditions[i%len(conditions)], "#", fmt.Sprint(i))
		fmt.Fprintf(&text, "  - name: other-%d\n    match:\n      %s\n    key: header.x-api-key\n    limit: 100/minute\n", i, condition)
	}
	return text.String()
}

// plainRules returns the other rules for a set of n that differ by path, host or a header's value.
func plainRules(n int) string {
	return otherRules(n-1, "path: /api/v1/things#/{id}", "host: tenant#.example.com", "header.x-tenant: tenant#")
}

// regexRules returns n rules that each need a regular expression.
func regexRules(n int) string {
	return otherRules(n, `path: {regex: '/api/v[0-9]+/things#/[0-9a-f]+'}`, `header.user-agent: {regex: '.*(crawler|spider)#/[0-9.]+.*'}`)
}

func moreHeaders(n int) map[string]string {
	headers := map[string]string{}
	for i := range n {
		headers[fmt.Sprintf("x-extra-%03d", i)] = strings.Repeat("v", 49)
	}
	return headers
}

// jsonBody returns an order of about size bytes, whose last field is the caller's phone number.
func jsonBody(size int) string {
	const item = `{"sku":"A-1001","quantity":2,"note":"leave at the door"},`
	return `{"items":[` + strings.Repeat(item, size/len(item)) + `{}],"phone":"+1` + load.Key + `"}`
}

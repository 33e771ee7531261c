package main

import (
	"fmt"
	"slices"
	"time"

	"extauthz/internal/bench/load"
	"extauthz/internal/testbed"
)

// A row is one figure of extauthz under a workload, and what it is held against.
type row struct {
	label     string
	figure    *figure
	workload  *workload
	other     run     // zero if the figure stands alone
	must, aim float64 // for the ratio of ours to the other's, or else for the figure itself; 0 for none
}

// A run is one server under one workload. Rows that name the same run share its figures.
type run struct {
	*workload
	server server
}

func (r run) String() string { return fmt.Sprintf("%s, %s", r.server, r.name) }

type server string

const (
	ours      server = "extauthz"
	peer      server = "envoyproxy/ratelimit"
	limitador server = "Limitador"
	nothing   server = "do-nothing server"
)

var unreachable = []rate{{1e9, "minute"}}

func headline() []row {
	var (
		many    = &workload{name: "many callers"}
		hot     = &workload{name: "hot key", keys: 1, limits: unreachable}
		flood   = &workload{name: "flood", keys: 100, limits: []rate{{10, "minute"}}}
		full    = &workload{name: "full logs", keys: 300, limits: []rate{{1e8, "second"}}}
		three   = &workload{name: "three limits", limits: []rate{{100, "minute"}, {1000, "hour"}, {10000, "day"}}}
		paced   = &workload{name: "on schedule", rate: 5000}
		serial  = &workload{name: "one at a time", inFlight: 1}
		proxied = &workload{name: "through Envoy", envoy: true}
		// Envoy sends us every header, and the peer only the key's, so this ratio depends on how many there are.
		bare = &workload{name: "through Envoy, bare", envoy: true, request: load.Request{Bare: true}}

		local     = &workload{name: "embedded store", store: embedded}
		unmatched = &workload{name: "no match", request: load.Request{Path: "/assets/v1/logo.svg?width=320"}, admitsAll: true}
		rules     = &workload{name: "5000 rules", others: plainRules(5000)}
		headers   = &workload{name: "60 more headers", request: load.Request{Headers: moreHeaders(60)}}
		oneHit    = &workload{name: "one hit each", once: true, inOrder: true, calls: 100_000}
		// A caller's turns come many milliseconds apart, so each hit is an entry of its own.
		filled = &workload{name: "128 hits each", once: true, inOrder: true, keys: 4000, calls: 4000 * 128, limits: []rate{{128, "hour"}}}
	)
	return []row{
		{"Many callers: 100,000 keys, 100/minute", decisions, many, run{many, peer}, 2, 3},
		{"Many callers", redisCPU, many, run{many, peer}, 0.7, 0.4},
		{"Many callers", memory, many, run{many, peer}, 0, 0},
		{"One hot key, never denied", decisions, hot, run{hot, peer}, 2, 3.5},
		{"Flood: 100 keys at 10/minute", decisions, flood, run{flood, peer}, 2, 3},
		{"Full logs: 300 keys at 10^8/second", decisions, full, run{full, peer}, 2, 3},
		{"Three limits on each request", decisions, three, run{three, peer}, 2, 3},
		{"5,000 calls a second, on schedule", p99, paced, run{paced, peer}, 1, 0.5},
		{"One call at a time", p50, serial, run{serial, peer}, 0.85, 0.6},
		{"Many callers, through Envoy", requests, proxied, run{proxied, peer}, 1.15, 1.4},
		{"Many callers, through Envoy", totalCPU, proxied, run{proxied, peer}, 0.6, 0.4},
		{"Through Envoy, with no header but the key", requests, bare, run{bare, peer}, 1.15, 1.4},

		{"Many callers, embedded store", decisions, local, run{many, nothing}, 0.55, 0.8},
		{"No rule matches", decisions, unmatched, run{many, nothing}, 0.85, 0.95},
		{"5,000 rules", decisions, rules, run{many, ours}, 0.85, 0.95},
		{"60 more headers", decisions, headers, run{many, ours}, 0.7, 0.9},
		{"Many callers on Redis", memory, many, run{}, 80, 40},
		{"A caller with one hit", redisBytes, oneHit, run{}, 150, 100},
		{"A caller with a full log, 128/hour", redisBytes, filled, run{}, 2000, 1000},
	}
}

// besideLimitador returns rows for the second peer, which is slower on Redis but can also count in
// memory. A flood on Redis is left out, since Limitador then admits too many to score.
func besideLimitador() (rows []row) {
	for _, w := range []*workload{
		{name: "many callers on Redis"},
		{name: "hot key on Redis", keys: 1, limits: unreachable},
		{name: "many callers in memory", store: embedded},
		{name: "hot key in memory", store: embedded, keys: 1, limits: unreachable},
		{name: "flood in memory", store: embedded, keys: 100, limits: []rate{{10, "minute"}}},
	} {
		rows = append(rows, row{"Beside Limitador, " + w.name, decisions, w, run{w, limitador}, 0, 0})
	}
	return rows
}

// without puts the do-nothing server in an absent peer's place, where the targets do not apply.
func without(absent server, rows []row) {
	for i, r := range rows {
		if r.other.server == absent {
			rows[i].other.server, rows[i].must, rows[i].aim = nothing, 0, 0
		}
	}
}

// extras returns the features that the headline leaves out, each at its usual size and at ten times that.
func extras() []row {
	plain, million := &workload{name: "many callers"}, &workload{name: "a million callers", keys: 1e6}
	usual, tenfold := features(1, plain, plain), features(10, plain, million)
	rows := []row{{"sliding, 1,000,000 callers", decisions, million, run{plain, ours}, 0, 0}}
	for i := range usual {
		rows = append(rows, usual[i], tenfold[i])
	}

	for _, ms := range []time.Duration{1, 10} {
		busy := &workload{name: fmt.Sprintf("Redis %d ms away", ms), distance: ms * time.Millisecond}
		paced := &workload{name: busy.name + ", 5,000 calls a second", distance: busy.distance, rate: 5000}
		rows = append(rows, row{busy.name, decisions, busy, run{busy, peer}, 0, 0}, row{paced.name, p50, paced, run{paced, peer}, 0, 0})
	}

	crowd := workload{once: true, inOrder: true, keys: 3e6, calls: 3e6}
	onRedis, inProcess := crowd, crowd
	onRedis.name, inProcess.name, inProcess.store = "3 million callers", "3 million callers, embedded", embedded
	rows = append(rows,
		row{"3 million distinct callers on Redis", memory, &onRedis, run{}, 96, 0},
		row{"3 million distinct callers, embedded store", memory, &inProcess, run{}, 256, 0})
	return slices.Concat(rows, besideLimitador(), tools())
}

// tools returns rows for the commands. The larger input is held against the smaller.
func tools() (rows []row) {
	for _, c := range []struct {
		label   string
		size    int
		command func(testbed.T, int) command
		once    bool
		figures []*figure
	}{
		{"validate, %s rules", 1000, validate, false, []*figure{runTime}},
		{"explain, %s rules", 1000, explain, false, []*figure{runTime}},
		{"test, %s steps", 100, test, false, []*figure{runTime}},
		{"replay, %s lines", 100_000, replay, true, []*figure{lines, memory}},
	} {
		sized := func(n int) *workload {
			name := fmt.Sprintf(c.label, format(float64(n)))
			return &workload{name: name, once: c.once, command: func(t testbed.T) command { return c.command(t, n) }}
		}
		small, large := sized(c.size), sized(10*c.size)
		for _, f := range c.figures {
			rows = append(rows, row{small.name, f, small, run{}, 0, 0}, row{large.name, f, large, run{small, ours}, 0, 0})
		}
	}
	return rows
}

// features returns a row for each feature at x times its usual size. crowd is the plain workload
// with x times the callers. A short run meets only some of a million, so nearly every call is a first.
func features(x int, plain, crowd *workload) (rows []row) {
	add := func(label string, size int, w workload, base *workload) {
		w.name = fmt.Sprintf(label, format(float64(size*x)))
		rows = append(rows, row{w.name, decisions, &w, run{base, ours}, 0, 0})
	}
	keys := crowd.callers()
	for _, algorithm := range []string{"fixed", "calendar", "token_bucket", "leaky_bucket"} {
		add(algorithm+", %s callers", 100_000, workload{algorithm: algorithm, keys: keys}, crowd)
	}
	add("Bans, %s callers", 100_000, workload{fields: "ban: 15m", keys: keys}, crowd)
	add("Cluster of three shards, %s callers", 100_000, workload{store: cluster, keys: keys}, crowd)
	add("TLS to extauthz and to Redis, %s callers", 100_000, workload{store: overTLS, keys: keys}, crowd)
	add("%s regex rules", 10, workload{others: regexRules(10 * x)}, plain)
	add("Key in a JSON body of %s bytes", 1000, workload{key: "body.phone", request: load.Request{Body: jsonBody(1000 * x)}}, plain)
	add("Reloading %s rules twice a second", 100, workload{others: plainRules(100 * x), reloading: true}, plain)

	cached := *regulars
	cached.key, cached.tokenSize = "jwt.sub", 500*x
	add("Cached JWTs of %s bytes", 500, cached, regulars)
	// More tokens than the cache holds take turns, so that none is still there when it comes again.
	add("New ES256 JWTs of %s bytes", 500, workload{key: "jwt.sub", tokenSize: 500 * x, keys: 50_000 / x, inOrder: true}, plain)

	// The application answers 200, so every charge is reported and given back.
	proxied := workload{name: "through Envoy, " + crowd.name, envoy: true, keys: keys}
	reported := proxied
	reported.name = fmt.Sprintf("after_response through Envoy, %s callers", format(float64(keys)))
	reported.fields, reported.admitsAll = "after_response: {count: [401]}", true
	return append(rows,
		row{reported.name, requests, &reported, run{&proxied, ours}, 0.7, 0},
		row{reported.name, memory, &reported, run{&proxied, ours}, 0, 0})
}

// regulars are few enough callers for their tokens to stay cached.
var regulars = &workload{name: "2,000 callers", keys: 2000, limits: []rate{{500, "minute"}}}

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"extauthz/internal/bench/load"
	"extauthz/internal/testbed"
)

// peerDomain is the name of a peer's only configuration.
const peerDomain = "bench"

// peerRules returns the peer's configuration, and the names of its descriptors: one for each limit.
func (w *workload) peerRules() (text string, names []string) {
	text = "domain: " + peerDomain + "\ndescriptors:\n"
	for i, r := range w.rates() {
		name := "api_key"
		if i > 0 {
			name += "_" + r.unit
		}
		text += fmt.Sprintf("  - {key: %s, rate_limit: {unit: %s, requests_per_unit: %d}}\n", name, r.unit, r.n)
		names = append(names, name)
	}
	return text, names
}

// startPeer starts envoyproxy/ratelimit at the best settings found for it.
func startPeer(t testbed.T, binary string, w *workload) *setup {
	redis, root := testbed.StartRedis(t), t.TempDir()
	config, descriptors := w.peerRules()
	folder := filepath.Join(root, "ratelimit", "config")
	testbed.Must(t, os.MkdirAll(folder, 0o700))
	testbed.Must(t, os.WriteFile(filepath.Join(folder, "bench.yaml"), []byte(config), 0o600))

	port := func() string { return strconv.Itoa(testbed.FreePort(t)) }
	grpcPort := port()
	cmd := exec.Command(binary)
	// Nothing is inherited: its settings have names as common as PORT. It would listen on every
	// interface and send to statsd, unless told otherwise.
	cmd.Env = []string{
		"HOST=127.0.0.1", "DEBUG_HOST=127.0.0.1", "GRPC_HOST=127.0.0.1",
		"PORT=" + port(), "DEBUG_PORT=" + port(), "GRPC_PORT=" + grpcPort, "USE_STATSD=false", "LOG_LEVEL=error",
		"RUNTIME_ROOT=" + root, "RUNTIME_SUBDIRECTORY=ratelimit", "RUNTIME_WATCH_ROOT=false",
		"REDIS_SOCKET_TYPE=tcp", "REDIS_URL=" + w.wayTo(t, redis), "LIMIT_RESPONSE_HEADERS_ENABLED=true",
		"REDIS_PIPELINE_WINDOW=150us", "REDIS_POOL_SIZE=1", "GOGC=1000", "LOCAL_CACHE_SIZE_IN_BYTES=10000000",
	}
	s := startServer(t, cmd, "127.0.0.1:"+grpcPort, load.ShouldRateLimit(peerDomain, descriptors...))
	s.redises = []*testbed.Redis{redis}
	return s
}

// startLimitador starts Limitador on the workload's store, with its response headers on.
func startLimitador(t testbed.T, binary string, w *workload) *setup {
	limits := ""
	for _, r := range w.rates() {
		limits += fmt.Sprintf("- {namespace: %s, max_value: %d, seconds: %.0f, conditions: [], variables: ['descriptors[0].api_key']}\n",
			peerDomain, r.n, r.window().Seconds())
	}
	var redises []*testbed.Redis
	storage := []string{"memory"}
	if w.store != embedded {
		redises = append(redises, testbed.StartRedis(t))
		storage = []string{"redis", "redis://" + w.wayTo(t, redises[0])}
	}
	port := strconv.Itoa(testbed.FreePort(t))
	cmd := exec.Command(binary, append([]string{
		"--rls-ip", "127.0.0.1", "--rls-port", port, "--http-ip", "127.0.0.1", "--http-port", strconv.Itoa(testbed.FreePort(t)),
		"--rate-limit-headers", "DRAFT_VERSION_03", testbed.WriteFile(t, "limits.yaml", limits),
	}, storage...)...)
	cmd.Env = []string{}
	s := startServer(t, cmd, "127.0.0.1:"+port, load.ShouldRateLimit(peerDomain, "api_key"))
	s.redises = redises
	return s
}

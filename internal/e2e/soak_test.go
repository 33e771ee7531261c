//go:build soak

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"extauthz/internal/bench/load"
	"extauthz/internal/testbed"
	"extauthz/internal/testbed/faults"
)

// TestSoak runs ten minutes of load from ever new callers, with a fault and a reload every five
// seconds. The first minutes fill the bounded caches; after them nothing may grow.
func TestSoak(t *testing.T) {
	const rounds, round = 120, 5 * time.Second
	text := func(n int) []byte {
		return fmt.Appendf(nil, `rules:
  - {name: api, key: header.x-api-key, limit: [%d/10s, 1000/minute]}
  - {name: passing-%d, key: header.x-api-key, algorithm: token_bucket, limit: 1/5s, ban: 5s, shadow: true}`, 5+n%3, n)
	}
	redis, rules := testbed.StartRedis(t), rulesFile(t, string(text(0)))
	proxy := faults.StartProxy(t, redis.Addr)
	sidecar := testbed.StartSidecar(t, rules, "--redis", "redis://"+proxy.Addr)

	finished := make(chan error, 1)
	go func() {
		result, err := load.Load{Addr: sidecar.Listen, Call: load.Check(load.Request{}), Keys: 3e6, Rate: 10_000, Duration: rounds * round}.Run()
		if err == nil {
			t.Logf("%.0f decisions a second; median %v, p99 %v", result.PerSecond(), result.Latency(0.5), result.Latency(0.99))
		}
		finished <- err
	}()

	random, samples := rand.New(rand.NewPCG(1, 6)), map[string][]float64{}
	for n := range rounds {
		testbed.Must(t, os.WriteFile(rules, text(n+1), 0o600))
		injectFault(t, random, proxy, redis)
		time.Sleep(round / 4)
		proxy.Heal()
		time.Sleep(round * 3 / 4)
		for _, name := range []string{"process_resident_memory_bytes", "go_goroutines", "process_open_fds"} {
			samples[name] = append(samples[name], metric(t, sidecar, name))
		}
	}
	testbed.Must(t, <-finished)
	if metric(t, sidecar, "extauthz_fallbacks_total") == 0 || metric(t, sidecar, "extauthz_redis_up") != 1 {
		t.Error("the faults had no effect, or Redis did not come back")
	}
	median := func(s []float64) float64 { return slices.Sorted(slices.Values(s))[len(s)/2] }
	for name, s := range samples {
		early, late := median(s[rounds/5:rounds*2/5]), median(s[rounds*4/5:])
		t.Logf("%s: %.0f in minutes 3 and 4, %.0f in minutes 9 and 10, at most %.0f", name, early, late, slices.Max(s))
		if late > early*1.15+2 {
			t.Errorf("%s grew", name)
		}
	}
}

package e2e

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"

	"extauthz/internal/testbed"
	"extauthz/internal/testbed/faults"
	"extauthz/pkg/limit"
	"extauthz/pkg/redislimit"
)

// Under on_error: deny, every 200 and 429 is Redis's word, and every 503 is an outage.
const faultRules = `
defaults: {on_error: deny}
rules:
  - {name: strict, match: {path: /strict}, key: header.x-api-key, limit: 5/second}
  - {name: tally, match: {path: /strict}, key: header.x-api-key, limit: [1000000/hour, 1000000/day]}
  - {name: local, match: {path: /local}, key: header.x-api-key, limit: 10/hour, on_error: local}`

// An event is one answer. The decision fell between sent and received.
type event struct {
	sent, received     time.Time
	status, retryAfter int
}

// injectFault starts one fault, chosen at random, on the way to Redis or in it.
func injectFault(t *testing.T, random *rand.Rand, proxy *faults.Proxy, redis *testbed.Redis) {
	[]func(){
		proxy.Cut, proxy.Swallow, proxy.Truncate,
		func() { proxy.Delay(time.Duration(random.IntN(250)) * time.Millisecond) },
		func() { testbed.Must(t, redis.Client.ScriptFlush(t.Context()).Err()) },
	}[random.IntN(5)]()
}

func TestPromisesHoldOverAHistoryOfFaults(t *testing.T) {
	const sidecars = 3
	redis, rules := testbed.StartRedis(t), rulesFile(t, faultRules)
	var proxies []*faults.Proxy
	var conns []*grpc.ClientConn
	for range sidecars {
		proxy := faults.StartProxy(t, redis.Addr)
		proxies = append(proxies, proxy)
		conns = append(conns, dial(t, testbed.StartSidecar(t, rules, "--redis", "redis://"+proxy.Addr).Listen, nil))
	}

	// Several callers share the key "crowd". Each of the others is alone, and waits as it is told.
	callers := [][2]string{{"/strict", "lone1"}, {"/strict", "lone2"}, {"/strict", "crowd"}, {"/strict", "crowd"}, {"/strict", "crowd"}, {"/local", "crowd"}}
	histories := make([][]event, len(callers))
	running, stop := context.WithCancel(t.Context())
	var group sync.WaitGroup
	for i, c := range callers {
		group.Go(func() { histories[i] = call(running, t, rand.New(rand.NewPCG(uint64(i), 5)), conns, c[0], c[1]) })
	}
	random := rand.New(rand.NewPCG(2027, 5))
	for range 14 {
		proxy := proxies[random.IntN(sidecars)]
		injectFault(t, random, proxy, redis)
		time.Sleep(time.Duration(150+random.IntN(400)) * time.Millisecond)
		proxy.Heal()
	}
	stop()
	group.Wait()

	crowd := slices.Concat(histories[2:5]...)
	if count(crowd, 200) < 10 || count(crowd, 429) == 0 || count(crowd, 503) == 0 {
		t.Fatalf("%d admitted, %d denied and %d unavailable test too little", count(crowd, 200), count(crowd, 429), count(crowd, 503))
	}
	for key, history := range map[string][]event{"lone1": histories[0], "lone2": histories[1], "crowd": crowd} {
		checkNeverOver(t, key, history)
		checkCharges(t, redis, key, history)
	}
	checkHonestWaits(t, histories[0])
	checkHonestWaits(t, histories[1])
	if local := histories[5]; count(local, 503) > 0 || count(local, 200) > 10*(1+sidecars) {
		t.Errorf("the local rule admitted %d, and was unavailable %d times", count(local, 200), count(local, 503))
	}
	for _, conn := range conns {
		testbed.Eventually(t, "shared limiting to resume", func() bool { status, _, _ := check(t.Context(), conn, "/strict", "after"); return status != 503 })
	}
}

func call(running context.Context, t *testing.T, random *rand.Rand, conns []*grpc.ClientConn, path, key string) (history []event) {
	for running.Err() == nil {
		ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
		e := event{sent: time.Now()}
		var err error
		if e.status, e.retryAfter, err = check(ctx, conns[random.IntN(len(conns))], path, key); err != nil {
			t.Errorf("a check got no answer: %v", err)
		}
		cancel()
		e.received = time.Now()
		history = append(history, e)
		if key != "crowd" {
			time.Sleep(time.Duration(e.retryAfter) * time.Second)
		}
		time.Sleep(time.Duration(random.IntN(20)) * time.Millisecond)
	}
	return history
}

func count(history []event, status int) (n int) {
	for _, e := range history {
		if e.status == status {
			n++
		}
	}
	return n
}

func checkNeverOver(t *testing.T, key string, history []event) {
	for _, first := range history {
		within := slices.DeleteFunc(slices.Clone(history), func(e event) bool {
			return e.sent.Before(first.sent) || e.received.Sub(first.sent) > time.Second-time.Millisecond
		})
		if n := count(within, 200); n > 5 {
			t.Fatalf("%s: %d admitted within a second of %v", key, n, first.sent)
		}
	}
}

// checkCharges wants both tallies equal, with every admitted request on them and no denied one.
// A request whose reply was lost may be there too, but only once.
func checkCharges(t *testing.T, redis *testbed.Redis, key string, history []event) {
	limiter, err := redislimit.New(redislimit.Options{URL: redis.URL(), Timeout: testbed.Patience})
	testbed.Must(t, err)
	defer func() { testbed.Must(t, limiter.Close()) }()
	o, err := limiter.Usage(limit.Charge{
		Policy: &limit.Policy{Name: "tally"}, ID: (*limit.Hasher)(nil).ID(limit.Key(nil).Append(limit.Supplied, key)),
		Limits: []limit.Limit{{N: 1e6, Window: time.Hour}, {N: 1e6, Window: limit.Day}},
	})
	testbed.Must(t, err)
	used, admitted := int(1e6-o.Quotas[0].Remaining), count(history, 200)
	if o.Quotas[0].Remaining != o.Quotas[1].Remaining || used < admitted || used > admitted+count(history, 503) {
		t.Errorf("%s: %+v for %d admitted and %d unavailable", key, o.Quotas, admitted, count(history, 503))
	}
}

func checkHonestWaits(t *testing.T, history []event) {
	for i := 1; i < len(history); i++ {
		if history[i-1].status == 429 && history[i].status == 429 {
			t.Errorf("a lone caller waited %d s as told, and was denied again", history[i-1].retryAfter)
		}
	}
}

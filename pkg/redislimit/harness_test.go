package redislimit

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	_ "time/tzdata"

	"extauthz/internal/testbed"
	"extauthz/pkg/limit"
)

// Tests that break nothing share these, each under a prefix of its own.
var (
	sharedRedis   *testbed.Redis
	sharedCluster *testbed.Cluster
)

func TestMain(m *testing.M) {
	code := 1
	if err := testbed.Run(func(t testbed.T) {
		sharedRedis, sharedCluster = testbed.StartRedis(t), testbed.StartCluster(t, 0)
		code = m.Run()
	}); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(code)
}

var background = context.Background()

// epoch is off every round second, minute and day.
var epoch = time.Date(2027, 1, 30, 22, 17, 41, 337e6, time.UTC)

// A rig is a Limiter on a supplied clock.
type rig struct {
	*Limiter
	t       testing.TB
	options Options
	elapsed *atomic.Int64
}

func newRig(t testing.TB, o Options) *rig {
	t.Helper()
	elapsed := new(atomic.Int64)
	o.Now = func() time.Time { return epoch.Add(time.Duration(elapsed.Load())) }
	return (&rig{t: t, options: withTestDefaults(o), elapsed: elapsed}).peer()
}

func withTestDefaults(o Options) Options {
	if o.Prefix == "" {
		o.Prefix = fmt.Sprintf("test%x:", rand.Uint64())
	}
	if o.Timeout == 0 {
		o.Timeout = testbed.Patience
	}
	return o
}

// peer returns another sidecar with the same store and clock.
func (r *rig) peer() *rig {
	r.t.Helper()
	l, err := New(r.options)
	testbed.Must(r.t, err)
	r.t.Cleanup(func() { testbed.Must(r.t, l.Close()) })
	return &rig{l, r.t, r.options, r.elapsed}
}

// onRealClock returns a Limiter as users run it.
func onRealClock(t testing.TB, o Options) *rig {
	return (&rig{t: t, options: withTestDefaults(o)}).peer()
}

// everywhere runs a test in-process, on one Redis and on a cluster.
func everywhere(t *testing.T, test func(t *testing.T, r *rig)) {
	for name, url := range map[string]string{"embedded": "", "redis": sharedRedis.URL(), "cluster": sharedCluster.URL()} {
		t.Run(name, func(t *testing.T) { test(t, newRig(t, Options{URL: url})) })
	}
}

func (r *rig) wait(d time.Duration) { r.elapsed.Add(int64(d)) }

// skipBans says whether nobody is known to be banned by hand, which lets a plain charge take the script's short way.
func (r *rig) skipBans(skip bool) {
	r.handBans.clearUntil.Store(0)
	if skip {
		r.handBans.clearUntil.Store(math.MaxInt64)
	}
}

func (r *rig) take(charges ...limit.Charge) limit.Decision {
	r.t.Helper()
	d, err := r.Take(background, charges)
	if err != nil {
		r.t.Errorf("Take: %v", err)
	}
	return d
}

// ask is take with no denial remembered, so that the script gives the answer.
func (r *rig) ask(charges ...limit.Charge) limit.Decision {
	r.t.Helper()
	r.denials = newDenials()
	return r.take(charges...)
}

// admits sends a request several times, and checks how many pass.
func (r *rig) admits(want, of int, charges ...limit.Charge) {
	r.t.Helper()
	got := 0
	for range of {
		if r.take(charges...).Allowed {
			got++
		}
	}
	if got != want {
		r.t.Fatalf("admitted %d of %d, want %d", got, of, want)
	}
}

func (r *rig) denies(wait time.Duration, charges ...limit.Charge) {
	r.t.Helper()
	if d := r.take(charges...); d.Allowed || d.RetryAfter != wait {
		r.t.Fatalf("allowed = %v with a wait of %v, want a denial for %v", d.Allowed, d.RetryAfter, wait)
	}
}

func (r *rig) hasLeft(want int64, c limit.Charge) {
	r.t.Helper()
	o, err := r.Usage(c)
	testbed.Must(r.t, err)
	if got := o.Quotas[0].Remaining; got != want {
		r.t.Fatalf("%s has %d left, want %d", c.Policy.Name, got, want)
	}
}

// together calls f from n goroutines at once, and counts the true answers.
func together(n int, f func(i int) bool) int {
	var count atomic.Int64
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() {
			if f(i) {
				count.Add(1)
			}
		})
	}
	group.Wait()
	return int(count.Load())
}

func idOf(caller any) limit.ID {
	return (*limit.Hasher)(nil).ID(limit.Key(nil).Append(limit.Supplied, fmt.Sprint(caller)))
}

func per(n int64, window time.Duration) limit.Limit { return limit.Limit{N: n, Window: window} }

func counting(a limit.Algorithm, n int64, window time.Duration) limit.Limit {
	return limit.Limit{Algorithm: a, N: n, Window: window}
}

func charge(rule string, caller any, limits ...limit.Limit) limit.Charge {
	return under(limit.Policy{Name: rule}, caller, limits...)
}

func under(p limit.Policy, caller any, limits ...limit.Limit) limit.Charge {
	return limit.Charge{Policy: &p, ID: idOf(caller), Limits: limits, Cost: 1}
}

func costing(cost int64, c limit.Charge) limit.Charge {
	c.Cost = cost
	return c
}

func (r *rig) nameOf(k key) string { return string(k.appendName(nil, r.options.Prefix)) }

// stored returns the keys under the rig's prefix on the shared Redis.
func (r *rig) stored() []string {
	keys, err := sharedRedis.Client.Keys(background, r.options.Prefix+"1:[^/]*").Result()
	testbed.Must(r.t, err)
	return keys
}

// queued counts the jobs that wait for a single Redis.
func (r *rig) queued() int {
	q := r.remote.link.Load().only.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiting)
}

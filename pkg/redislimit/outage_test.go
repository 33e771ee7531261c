package redislimit

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"extauthz/internal/testbed"
	"extauthz/internal/testbed/faults"
	"extauthz/pkg/limit"
)

// brief is a timeout that tests can afford to wait out, and that a busy machine still meets.
const brief = 600 * time.Millisecond

func logged(t *testing.T, o Options) (*rig, *testbed.Log) {
	book := &testbed.Log{}
	o.Log = slog.New(slog.NewTextHandler(book, nil))
	return onRealClock(t, o), book
}

func (r *rig) awaitUp() {
	r.t.Helper()
	testbed.Eventually(r.t, "Redis to be up", func() bool { return r.Status().Up })
}

func (r *rig) awaitProblem(cause string) {
	r.t.Helper()
	testbed.Eventually(r.t, "the problem "+cause, func() bool {
		for _, node := range r.Status().Nodes {
			if strings.Contains(node.Problem, cause) {
				return true
			}
		}
		return false
	})
}

// shared reports whether Redis decides a charge.
func (r *rig) shared(c limit.Charge) bool { return !r.take(c).Outcomes[0].Fallback }

func TestEachOutageIsNamedAndHealsUnaided(t *testing.T) {
	do := func(arguments ...any) func(*testing.T, *testbed.Redis) {
		return func(t *testing.T, s *testbed.Redis) { testbed.Must(t, s.Client.Do(background, arguments...).Err()) }
	}
	for name, outage := range map[string]struct {
		begin, end func(*testing.T, *testbed.Redis)
		cause      string
	}{
		"killed": {func(_ *testing.T, s *testbed.Redis) { s.Kill() }, func(_ *testing.T, s *testbed.Redis) { s.Restart() }, "connection refused"},
		"frozen": {func(_ *testing.T, s *testbed.Redis) { s.Freeze() }, func(_ *testing.T, s *testbed.Redis) { s.Thaw() }, "no answer in time"},
		"full":   {do("config", "set", "maxmemory", "1"), do("config", "set", "maxmemory", "0"), "out of memory"},
		"demoted": {
			func(t *testing.T, s *testbed.Redis) { do("replicaof", "127.0.0.1", testbed.FreePort(t))(t, s) },
			do("replicaof", "no", "one"), "is a replica",
		},
		"without TIME":    {do("acl", "setuser", "default", "-time"), do("acl", "setuser", "default", "+time"), "+time"},
		"without a right": {do("acl", "setuser", "default", "-evalsha"), do("acl", "setuser", "default", "+evalsha"), "evalsha"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testbed.StartRedis(t)
			r, book := logged(t, Options{URL: server.URL(), Timeout: brief})
			r.awaitUp()
			outage.begin(t, server)
			r.admits(3, 5, charge("local", "alice", per(3, time.Hour)))
			r.awaitProblem(outage.cause)
			outage.end(t, server)
			r.awaitUp()
			if !r.shared(charge("back", "alice", per(1, time.Hour))) {
				t.Error("Redis is up but not in use")
			}
			if log := book.String(); strings.Count(log, outage.cause) == 0 || strings.Count(log, "\n") > 5 {
				t.Errorf("want a line for each change, one with %q:\n%s", outage.cause, log)
			}
		})
	}
}

func TestLoading(t *testing.T) {
	t.Parallel()
	// While it loads, Redis answers only after each 2 MB.
	server := testbed.StartRedis(t, "--key-load-delay", "100000", "--rdbcompression", "no")
	r := onRealClock(t, Options{URL: server.URL(), Timeout: brief})
	c := charge("api", "alice", per(2, time.Hour))
	r.admits(2, 2, c)
	for i := range 15 {
		testbed.Must(t, server.Client.Set(background, idOf(i).String(), strings.Repeat("x", 2<<20), 0).Err())
	}
	testbed.Must(t, server.Client.Save(background).Err())
	var sawLoading atomic.Bool
	restarted := make(chan struct{})
	go together(1, func(int) bool {
		for ; ; time.Sleep(5 * time.Millisecond) {
			select {
			case <-restarted:
				return true
			default:
				r.take(charge("other", "alice", per(1e6, time.Hour)))
				sawLoading.CompareAndSwap(false, strings.Contains(r.Status().Nodes[0].Problem, "loading its data"))
			}
		}
	})
	server.Restart()
	close(restarted)
	if r.awaitUp(); !sawLoading.Load() {
		t.Error("the status never said that Redis was loading")
	}
	r.admits(0, 1, c)
}

func TestAbsentAtStart(t *testing.T) {
	t.Parallel()
	server := testbed.StartRedis(t)
	server.Kill()
	r := onRealClock(t, Options{URL: server.URL()})
	one := per(1, time.Hour)
	local := charge("local", "alice", one)
	allow := under(limit.Policy{Name: "allow", OnError: limit.Allow}, "alice", one)
	deny := under(limit.Policy{Name: "deny", OnError: limit.Deny}, "bob", one)
	shadow := under(limit.Policy{Name: "shadow", OnError: limit.Deny, Shadow: true}, "alice", one)

	if d := r.take(local, deny); d.Allowed || !d.Outcomes[1].Unavailable || d.RetryAfter != 0 {
		t.Errorf("got %+v, want a refusal as unavailable", d)
	}
	r.admits(3, 3, allow, shadow)
	r.admits(1, 3, local, allow)
	if _, err := r.Usage(local); err == nil || r.Status().Up {
		t.Error("Usage and Status do not tell of the outage")
	}

	server.Restart()
	r.awaitUp()
	r.admits(1, 1, local, deny) // local counters are not merged back
	server.Kill()
	r.admits(0, 1, local) // and they outlast a spell with Redis
}

func TestSilentRedisDelaysOnlyTheFirstFew(t *testing.T) {
	t.Parallel()
	server := testbed.StartRedis(t)
	var sent atomic.Int64
	r := onRealClock(t, Options{URL: server.URL(), Timeout: brief, OnBatch: func(jobs int) { sent.Add(int64(jobs)) }})
	r.awaitUp()
	server.Freeze()
	for i := range 200 {
		ctx, cancel := context.WithTimeout(background, 2*time.Second)
		d, err := r.Take(ctx, []limit.Charge{under(limit.Policy{Name: "api", OnError: limit.Allow}, i, per(1, time.Hour))})
		if err != nil || ctx.Err() != nil || !d.Allowed {
			t.Fatalf("got %+v, %v; want an answer within the deadline", d, err)
		}
		cancel()
	}
	if sent.Load() > nearTrips {
		t.Errorf("%d requests were sent to a silent Redis", sent.Load())
	}
}

func TestOverloadShedsAndSendsNothingExpired(t *testing.T) {
	t.Parallel()
	var stalled sync.RWMutex
	r, book := logged(t, Options{URL: sharedRedis.URL(), OnBatch: func(int) { stalled.RLock(); defer stalled.RUnlock() }})
	stalled.Lock()
	c := under(limit.Policy{Name: "api", OnError: limit.Allow}, "alice", per(1e6, time.Hour))
	hurried := func(int) bool {
		ctx, cancel := context.WithTimeout(background, 2*time.Second)
		defer cancel()
		d, err := r.Take(ctx, []limit.Charge{c})
		return err == nil && d.Outcomes[0].Fallback
	}
	const requests = 2*maxBatchJobs + 100
	if shed := together(requests, hurried); shed != requests {
		t.Errorf("shed %d of %d", shed, requests)
	}
	queued := r.queued()
	testbed.Eventually(t, "the overload to be logged", func() bool { return strings.Contains(book.String(), "faster than Redis") })
	stalled.Unlock()
	r.awaitUp()
	r.hasLeft(int64(1e6-requests+queued), c)
}

func TestCallerThatHangsUpIsNoOutage(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(background)
	r, book := logged(t, Options{URL: sharedRedis.URL(), OnBatch: func(int) { cancel() }})
	c := charge("api", "alice", per(5, time.Hour))
	_, _ = r.Take(ctx, []limit.Charge{c}) // either answer is fine
	if !r.shared(c) || strings.Contains(book.String(), "down") {
		t.Errorf("Redis was taken out of use:\n%s", book)
	}
}

func TestScriptCacheLost(t *testing.T) {
	t.Parallel()
	server := testbed.StartRedis(t)
	r := onRealClock(t, Options{URL: server.URL()})
	c := charge("api", "alice", per(5, time.Hour))
	for range 2 {
		testbed.Must(t, server.Client.ScriptFlush(background).Err())
		if !r.shared(c) {
			t.Fatal("decided without Redis")
		}
	}
	r.hasLeft(3, c)
}

func TestLostReplyIsChargedOnce(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*faults.Proxy){"swallowed": (*faults.Proxy).Swallow, "cut off": (*faults.Proxy).Truncate} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			proxy := faults.StartProxy(t, sharedRedis.Addr)
			var armed atomic.Bool
			r := onRealClock(t, Options{URL: "redis://" + proxy.Addr, Timeout: brief, OnBatch: func(int) {
				if armed.Swap(false) {
					lose(proxy)
				}
			}})
			r.awaitUp()
			c := charge("api", "alice", per(5, time.Hour))
			if armed.Store(true); r.shared(c) {
				t.Fatal("the reply was not lost")
			}
			testbed.Eventually(t, "the outage", func() bool { return !r.Status().Up })
			proxy.Heal()
			testbed.Eventually(t, "Redis to answer", func() bool { _, err := r.Usage(c); return err == nil })
			r.hasLeft(4, c)
		})
	}
}

func TestSeenBansOutlastRedis(t *testing.T) {
	t.Parallel()
	server := testbed.StartRedis(t)
	r := newRig(t, Options{URL: server.URL()})
	login := limit.Policy{Name: "login", Ban: time.Hour, OnError: limit.Allow}
	banned, pardoned := under(login, "alice", per(1, time.Minute)), under(login, "bob", per(1, time.Minute))
	r.admits(1, 2, banned)
	r.admits(1, 2, pardoned)
	testbed.Must(t, r.peer().Unban(pardoned.Policy, pardoned.ID))
	r.wait(time.Minute)
	r.admits(1, 1, pardoned)

	server.Kill()
	r.denies(59*time.Minute, banned)
	r.admits(2, 2, pardoned)
	r.wait(59 * time.Minute)
	r.admits(2, 2, banned)
}

func TestAnEarlierRequestDoesNotWipeASeenBan(t *testing.T) {
	bans, c, earlier := newSeenBans(), charge("login", "alice"), time.Now()
	bans.note(&c, earlier, epoch, time.Hour)
	bans.note(&c, earlier, epoch, 0)
	if left := bans.left(&c, epoch); left != time.Hour {
		t.Errorf("%v of the ban is left", left)
	}
}

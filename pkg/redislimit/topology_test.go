package redislimit

import (
	"net"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"extauthz/internal/testbed"
	"extauthz/internal/testbed/faults"
	"extauthz/pkg/limit"
)

// documentedACL returns the arguments of the ACL commands in the manual.
func documentedACL(t *testing.T) (commands [][]any) {
	for _, line := range regexp.MustCompile(`(?m)^ACL SETUSER .*`).FindAllString(testbed.ReadFile(t, "docs/redis.md"), -1) {
		var command []any
		for word := range strings.FieldsSeq(line) {
			command = append(command, word)
		}
		commands = append(commands, command)
	}
	if len(commands) != 2 {
		t.Fatalf("the manual has %d ACL commands, want one for any server and one more for a cluster", len(commands))
	}
	return commands
}

func TestTheDocumentedACLIsEnough(t *testing.T) {
	acl, server := documentedACL(t), testbed.StartRedis(t, "--requirepass", "other")
	testbed.Must(t, server.Client.Do(background, acl[0]...).Err())
	for _, node := range sharedCluster.Nodes {
		testbed.Must(t, node.Client.Do(background, acl[0]...).Err())
		testbed.Must(t, node.Client.Do(background, acl[1]...).Err())
	}
	for _, addr := range []string{server.Addr, sharedCluster.Nodes[0].Addr} {
		r := onRealClock(t, Options{URL: "redis://extauthz:PASSWORD@" + addr, Prefix: DefaultPrefix})
		c := under(limit.Policy{Name: "acl", Provisional: true, Ban: time.Hour}, r.instance, per(1, time.Hour))
		testbed.Must(t, r.Settle(r.receipt(c), Keep))
		r.admits(0, 1, c)
		testbed.Must(t, r.Reset(c))
		if !r.shared(c) || !r.Status().Up {
			t.Errorf("%+v", r.Status())
		}
	}
}

func TestPasswordIsAskedForAgain(t *testing.T) {
	t.Parallel()
	server := testbed.StartRedis(t, "--requirepass", "first-secret")
	var password atomic.Value
	password.Store("wrong-secret")
	r, book := logged(t, Options{URL: "redis://" + server.Addr, Password: func() (string, error) { return password.Load().(string), nil }})
	r.awaitProblem("wrong user or password")
	password.Store("first-secret")
	r.awaitUp()

	testbed.Must(t, server.Client.ConfigSet(background, "requirepass", "second-secret").Err())
	testbed.Must(t, server.Client.ClientKillByFilter(background, "type", "normal").Err())
	r.awaitProblem("wrong user or password")
	password.Store("second-secret")
	if r.awaitUp(); strings.Contains(book.String(), "-secret") {
		t.Errorf("a password is in the log:\n%s", book)
	}
	onRealClock(t, Options{URL: "redis://" + server.Addr}).awaitProblem("wants a password")
}

func TestURLs(t *testing.T) {
	t.Parallel()
	socket := filepath.Join(t.TempDir(), "s")
	server := testbed.StartRedis(t, "--unixsocket", socket)
	testbed.Eventually(t, "the socket", func() bool { conn, err := net.Dial("unix", socket); return err == nil && conn.Close() == nil })
	for url, store := range map[string]string{
		"unix://" + socket: "redis", " " + server.URL() + "/3\n": "redis", sharedCluster.URL(): "cluster",
		"redis://" + testbed.FreeAddr(t) + "?addr=" + sharedCluster.Nodes[1].Addr: "cluster",
	} {
		if r := onRealClock(t, Options{URL: url}); !r.shared(charge("api", "alice", per(1, time.Hour))) || r.Status().Store != store {
			t.Errorf("%q: %+v, want a working %s", url, r.Status(), store)
		}
	}
	for _, url := range []string{
		"localhost:6379", "redis:6379", "redis://:hunter2@", "http://:hunter2@localhost", "redis://:hunter2/x@localhost", "redis://:12/hunter2@localhost",
		"redis://:12?hunter2@localhost", "redis://:12#hunter2@localhost", "redis://:hunter2%zz@localhost", "redis://:hunter2@localhost?colour=red",
	} {
		if _, err := New(Options{URL: url}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want an error without the password", url, err)
		}
	}
	if _, err := New(Options{Prefix: "{app}:"}); err == nil {
		t.Error("a prefix that would choose the slot is accepted")
	}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	certs := testbed.NewCerts(t)
	server := testbed.StartRedisTLS(t, certs)
	r := onRealClock(t, Options{URL: server.URL(), TLS: certs.Client()})
	if !r.shared(charge("api", "alice", per(1, time.Hour))) {
		t.Fatalf("%+v", r.Status())
	}
	server.Restart()
	testbed.Eventually(t, "new connections", func() bool { return r.shared(charge("api", "bob", per(1e6, time.Hour))) })
	onRealClock(t, Options{URL: server.URL()}).awaitProblem("unknown authority")
}

// traffic keeps requests flowing from a few callers until stopped, and counts those that Redis decided and did not.
type traffic struct {
	shared, fellBack []atomic.Int64
	stop             func()
}

func startTraffic(r *rig, callers int) *traffic {
	tr := &traffic{shared: make([]atomic.Int64, callers), fellBack: make([]atomic.Int64, callers)}
	var stopped atomic.Bool
	var group sync.WaitGroup
	for i := range callers {
		group.Go(func() {
			for ; !stopped.Load(); time.Sleep(20 * time.Millisecond) {
				if r.shared(trafficCharge(i)) {
					tr.shared[i].Add(1)
				} else {
					tr.fellBack[i].Add(1)
				}
			}
		})
	}
	tr.stop = func() { stopped.Store(true); group.Wait() }
	r.t.Cleanup(tr.stop)
	return tr
}

func trafficCharge(caller int) limit.Charge { return charge("load", caller, per(1e6, time.Hour)) }

// awaitShared returns once Redis has decided a few more requests of every caller.
func (tr *traffic) awaitShared(t *testing.T) {
	t.Helper()
	before := make([]int64, len(tr.shared))
	for i := range before {
		before[i] = tr.shared[i].Load()
	}
	for i := range before {
		testbed.Eventually(t, "Redis to decide", func() bool { return tr.shared[i].Load() > before[i]+3 })
	}
}

// checkCharges stops the traffic, and checks that no request was charged twice, and that the
// counters lost no more than a few that were still on their way to a replica.
func (tr *traffic) checkCharges(t *testing.T, r *rig, lost int64) {
	t.Helper()
	tr.stop()
	for i := range tr.shared {
		o, err := r.Usage(trafficCharge(i))
		testbed.Must(t, err)
		if used, shared := 1e6-o.Quotas[0].Remaining, tr.shared[i].Load(); used < shared-lost || used > shared+min(tr.fellBack[i].Load(), 3) {
			t.Errorf("caller %d was charged %d times for %d decisions", i, used, shared)
		}
	}
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	s := testbed.StartSentinel(t, "secret")
	onRealClock(t, Options{URL: "redis://:secret@" + s.Addr}).awaitProblem("master_name")
	r := onRealClock(t, Options{URL: s.URL(), Timeout: brief})
	tr := startTraffic(r, 4)
	tr.awaitShared(t)
	s.Replica.CatchUp(s.Primary)
	s.Primary.Kill()
	tr.awaitShared(t)
	tr.checkCharges(t, r, 3)
	if role := s.Replica.Client.Info(background, "replication").Val(); !strings.Contains(role, "role:master") || r.Status().Store != "sentinel" {
		t.Errorf("the replica is not in use: %+v", r.Status())
	}
}

// When a host dies, the primary and the sentinel in use go silent together.
func TestSentinelFailoverWhileTheTrustedSentinelIsSilent(t *testing.T) {
	t.Parallel()
	s := testbed.StartSentinel(t, "secret")
	first, second := faults.StartProxy(t, s.Addr), faults.StartProxy(t, s.Addr)
	second.Cut()
	r := onRealClock(t, Options{URL: strings.Replace(s.URL(), s.Addr, first.Addr, 1) + "&addr=" + second.Addr, Timeout: brief})
	tr := startTraffic(r, 1)
	tr.awaitShared(t)
	second.Heal()
	first.Swallow()
	s.Primary.Freeze()
	testbed.Eventually(t, "the outage", func() bool { return !r.Status().Up })
	tr.awaitShared(t)
}

func TestClusterIsEvenlyLoaded(t *testing.T) {
	r := onRealClock(t, Options{URL: sharedCluster.URL()})
	for _, node := range sharedCluster.Nodes {
		testbed.Must(t, node.Client.ScriptFlush(background).Err())
	}
	if shared := together(900, func(i int) bool { return r.shared(charge("api", i, per(1, time.Hour))) }); shared != 900 {
		t.Fatalf("Redis decided %d of 900", shared)
	}
	for _, node := range sharedCluster.Nodes {
		if keys := len(node.Client.Keys(background, r.options.Prefix+"1:api:*").Val()); keys < 250 || keys > 350 {
			t.Errorf("%s has %d of 900 callers", node.Addr, keys)
		}
	}
}

func TestAllOrNothingAcrossSlotsUnderLoad(t *testing.T) {
	r := newRig(t, Options{URL: sharedCluster.URL()})
	peer := r.peer()
	tenant := charge("tenant", "{}", per(1000, time.Hour))
	admitted := together(300, func(i int) bool {
		return []*rig{r, peer}[i%2].take(tenant, charge("user", i%10, per(7, time.Hour))).Allowed
	})
	if admitted != 70 {
		t.Errorf("admitted %d, want 70", admitted)
	}
	r.hasLeft(930, tenant)
}

func slotOf(t *testing.T, c *testbed.Cluster, caller int) (slot, shard int) {
	n, err := c.Nodes[2].Client.ClusterKeySlot(background, idOf(caller).String()).Result()
	testbed.Must(t, err)
	return int(n), int(n) * 3 / 16384
}

func TestClusterResharding(t *testing.T) {
	t.Parallel()
	c := testbed.StartCluster(t, 0)
	r := onRealClock(t, Options{URL: c.URL()})
	tr := startTraffic(r, 12)
	tr.awaitShared(t)
	for caller := range tr.shared {
		slot, shard := slotOf(t, c, caller)
		c.MoveSlot(slot, c.Nodes[shard], c.Nodes[(shard+1)%3])
	}
	tr.awaitShared(t)
	tr.checkCharges(t, r, 0)
	for caller := range tr.fellBack {
		if n := tr.fellBack[caller].Load(); n > 0 {
			t.Errorf("caller %d fell back %d times: %+v", caller, n, r.Status())
		}
	}
}

func TestClusterFailover(t *testing.T) {
	t.Parallel()
	c := testbed.StartCluster(t, 1)
	r := onRealClock(t, Options{URL: c.URL(), Timeout: 2 * time.Second})
	tr := startTraffic(r, 12)
	tr.awaitShared(t)
	c.Nodes[3].CatchUp(c.Nodes[0])
	c.Nodes[0].Kill()
	tr.awaitShared(t)
	r.awaitUp()
	tr.checkCharges(t, r, 3)
	for caller := range tr.fellBack {
		if _, shard := slotOf(t, c, caller); (shard == 0) != (tr.fellBack[caller].Load() > 0) {
			t.Errorf("caller %d of shard %d fell back %d times", caller, shard, tr.fellBack[caller].Load())
		}
	}
}

func TestSilentShardCostsAnotherNothing(t *testing.T) {
	t.Parallel()
	c := testbed.StartCluster(t, 0)
	r := onRealClock(t, Options{URL: c.URL(), Timeout: 2 * time.Second})
	r.awaitUp()
	var callers [3]limit.Charge
	for caller := range 20 {
		_, shard := slotOf(t, c, caller)
		callers[shard] = charge("api", caller, per(1, time.Hour))
	}
	c.Nodes[0].Freeze()
	if d := r.take(callers[0], callers[1]); !d.Allowed || !d.Outcomes[0].Fallback || d.Outcomes[1].Fallback {
		t.Errorf("got %+v, want only the silent shard's charge decided without Redis", d)
	}
	c.Nodes[0].Thaw()
}

// The cluster client would by itself repeat a command whose connection closed.
func TestClusterNeverRepeatsACallThatRan(t *testing.T) {
	t.Parallel()
	c := testbed.StartCluster(t, 0)
	caller := 0
	for _, shard := slotOf(t, c, caller); shard != 0; _, shard = slotOf(t, c, caller) {
		caller++
	}
	request := charge("api", caller, per(5, time.Hour))
	proxy := faults.StartProxy(t, c.Nodes[0].Addr)
	_, port, _ := net.SplitHostPort(proxy.Addr)
	testbed.Must(t, c.Nodes[0].Client.ConfigSet(background, "cluster-announce-port", port).Err())
	testbed.Eventually(t, "the proxy's port to be known", func() bool {
		return strings.Contains(c.Nodes[1].Client.ClusterNodes(background).Val(), ":"+port+"@")
	})
	var armed atomic.Bool
	r := onRealClock(t, Options{URL: c.Nodes[1].URL(), OnBatch: func(int) {
		if armed.Swap(false) {
			proxy.Swallow()
		}
	}})
	// Warm connections are needed, since a new one's handshake would be swallowed before the call is sent.
	together(50, func(int) bool { return r.shared(charge("warm", caller, per(100, time.Hour))) })

	armed.Store(true)
	answered := make(chan bool)
	go func() { answered <- r.shared(request) }()
	testbed.Eventually(t, "the script to run", func() bool { return len(c.Nodes[0].Client.Keys(background, "*:api:*").Val()) > 0 })
	proxy.Heal() // which closes the swallowed connections
	<-answered
	testbed.Eventually(t, "the shard to answer", func() bool { _, err := r.Usage(request); return err == nil })
	r.hasLeft(4, request)
}

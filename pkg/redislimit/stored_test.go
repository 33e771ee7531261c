package redislimit

import (
	"encoding/hex"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"extauthz/internal/testbed"
	"extauthz/lua"
	"extauthz/pkg/limit"
)

// Every later version must read these counters whole. The fixture is never regenerated.
func TestFormat1StillReads(t *testing.T) {
	server := testbed.StartRedis(t)
	r := newRig(t, Options{URL: server.URL(), Prefix: DefaultPrefix})
	for line := range strings.Lines(testbed.ReadFile(t, "testdata/format-1.txt")) {
		if name, digits, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(name, DefaultPrefix) {
			value, err := hex.DecodeString(strings.ReplaceAll(digits, " ", ""))
			testbed.Must(t, err)
			testbed.Must(t, server.Client.Set(background, name, value, time.Hour).Err())
		}
	}
	r.wait(3 * time.Second)
	for _, want := range []struct {
		limit.Charge
		remaining int64
		reset     time.Duration
	}{
		{charge("once", "alice", per(5, time.Minute)), 4, 57 * time.Second},
		{charge("once", "alice", per(5, time.Hour)), 5, 0},
		{charge("once", "alice", per(5, 5*time.Minute)), 4, 5*time.Minute - 3*time.Second},
		{charge("several", "alice", per(5, time.Minute)), 4, 57 * time.Second},
		{charge("several", "alice", per(5, time.Hour)), 5, 0},
		{charge("several", "alice", per(5, limit.Day)), 4, limit.Day - 3*time.Second},
		{charge("log", "alice", per(10, 5*time.Minute)), 4, 5*time.Minute - 3*time.Second},
		{charge("log", "alice", per(10, time.Minute)), 4, 57 * time.Second},
		{charge("log", "alice", per(10, limit.Day)), 4, limit.Day - 3*time.Second},
		{charge("heavy", "alice", per(1e6, time.Minute)), 899_999, 57 * time.Second},
		{charge("heavy", "alice", per(1e6, limit.Day)), 899_999, limit.Day - 3*time.Second},
		{charge("fixed", "alice", counting(limit.Fixed, 10, time.Hour)), 3, time.Hour - 3*time.Second},
		{charge("plan", "alice", counting(limit.Calendar, 1000, limit.Month)), 750, time.Date(2027, 2, 1, 0, 0, 0, 0, time.UTC).Sub(r.now())},
		{charge("bucket", "alice", counting(limit.TokenBucket, 10, time.Minute)), 4, 3 * time.Second},
		{charge("drip", "alice", counting(limit.LeakyBucket, 6, time.Minute)), 0, 7 * time.Second},
	} {
		o, err := r.Usage(want.Charge)
		testbed.Must(t, err)
		if q := o.Quotas[0]; q.Remaining != want.remaining || q.Reset != want.reset {
			t.Errorf("%s %v: %d remain for %v, want %d for %v", want.Policy.Name, want.Limits, q.Remaining, q.Reset, want.remaining, want.reset)
		}
	}
	// These waits come from the older entries.
	r.denies(58*time.Second, costing(7, charge("log", "alice", per(10, time.Minute))))
	r.denies(limit.Day-2*time.Second, costing(7, charge("log", "alice", per(10, limit.Day))))
	r.denies(57*time.Second, costing(999_999, charge("heavy", "alice", per(1e6, time.Minute))))
	r.denies(limit.Day-3*time.Second, costing(999_999, charge("heavy", "alice", per(1e6, limit.Day))))
	r.denies(15*time.Minute-3*time.Second, under(limit.Policy{Name: "banned", Ban: time.Minute}, "alice"))
	r.denies(15*time.Minute-3*time.Second, charge("by-hand", "alice"))
	if !r.Lit(bansBeacon) {
		t.Error("the beacon for bans made by hand is dark")
	}

	// One failed login is confirmed and its ticket settled; a second is pending.
	login := under(limit.Policy{Name: "login", Provisional: true, Ban: time.Hour}, "alice", per(2, time.Minute))
	ticket := &receipt{nonce: 1295, charge: login, marks: []int64{epoch.UnixMilli(), 0}}
	testbed.Must(t, r.Settle(ticket.encode(), Keep))
	r.denies(57*time.Second, login)
	ticket.nonce++
	testbed.Must(t, r.Settle(ticket.encode(), Keep))
	r.denies(time.Hour, login)
}

func TestCountersAreSmallAndExpire(t *testing.T) {
	r := newRig(t, Options{URL: sharedRedis.URL()})
	var charges []limit.Charge
	for _, a := range allAlgorithms[:4] {
		charges = append(charges, costing(1.5e9, under(limit.Policy{Name: a.String(), Provisional: true, Ban: time.Hour}, "+15555550100", counting(a, 1e12, limit.Day))))
	}
	for step := range 1000 {
		// A spell on a small tier gives the log more entries than slices.
		charges[0].Limits[0].N, charges[0].Cost = 1e12, 1.5e9
		if step < 128 {
			charges[0].Limits[0].N, charges[0].Cost = 128, 1
		}
		if d := r.take(charges...); step%10 == 0 {
			testbed.Must(t, r.Settle(d.Outcomes[step/10%4].Receipt, 1))
		}
		r.wait(limit.Day / 500)
	}
	r.admits(1, 2, under(limit.Policy{Name: "banning", Ban: time.Hour}, "+15555550100", per(1, time.Hour)))

	longest := 0
	for _, name := range r.stored() {
		value, ttl := sharedRedis.Client.Get(background, name).Val(), sharedRedis.Client.PTTL(background, name).Val()
		if size := sharedRedis.Client.MemoryUsage(background, name).Val(); size > 2000 || ttl <= 0 || ttl > limit.Day+time.Minute {
			t.Errorf("%s takes %d bytes and has a TTL of %v", name, size, ttl)
		}
		if strings.Contains(name+value, "5555550100") {
			t.Errorf("%s holds the caller's key", name)
		}
		longest = max(longest, len(value))
	}
	if longest < 1400 {
		t.Fatalf("the longest value has %d bytes, so no log was full", longest)
	}
}

func TestKeysExpireWithTheirWindowOnRedisClock(t *testing.T) {
	r := onRealClock(t, Options{URL: sharedRedis.URL()})
	for _, a := range allAlgorithms {
		r.admits(1, 1, charge("api", "alice", counting(a, 1, limit.Week)))
	}
	names := r.stored()
	for _, name := range names {
		ttl := sharedRedis.Client.PTTL(background, name).Val()
		if ttl <= 0 || ttl > limit.Week || !strings.Contains(name, ":c7d{") && ttl < limit.Week-time.Minute {
			t.Errorf("%s has a TTL of %v", name, ttl)
		}
	}
	if len(names) != len(allAlgorithms) {
		t.Errorf("stored %v, want a key for each algorithm", names)
	}
}

func TestDamagedValuesHarmNoOtherRequest(t *testing.T) {
	r := newRig(t, Options{URL: sharedRedis.URL()})
	random := rand.New(rand.NewPCG(4, 4))
	foreign := []string{"", "hello", "42", "-7", "1e400", "nan", "0x10", "99999999999999", "\x01", strings.Repeat("\x02", 1<<16)}
	var charges []limit.Charge
	for i := range 400 {
		c := under(limit.Policy{Name: "api", Ban: time.Hour}, i, counting(allAlgorithms[i%5], 3, time.Minute))
		name, ban := r.nameOf(counterKey("api", c.ID, &c.Limits[0])), r.nameOf(banKey("api", c.ID))
		switch n := i / 5; {
		case n < len(foreign):
			testbed.Must(t, sharedRedis.Client.MSet(background, name, foreign[n], ban, foreign[n]).Err())
		case n == len(foreign):
			testbed.Must(t, sharedRedis.Client.LPush(background, name, "a list").Err())
		default:
			for range 3 {
				r.take(c)
				r.wait(time.Millisecond)
			}
			value := []byte(sharedRedis.Client.Get(background, name).Val())
			value[random.IntN(len(value))] = byte(random.Uint32())
			testbed.Must(t, sharedRedis.Client.Set(background, name, value, time.Hour).Err())
		}
		charges = append(charges, c)
	}
	failed := together(len(charges), func(i int) bool {
		damaged, bystander := r.take(charges[i]), r.take(charge("bystander", i, per(1, time.Minute)))
		return damaged.Outcomes[0].Fallback || i/5 <= len(foreign) && !damaged.Allowed || !bystander.Allowed || bystander.Outcomes[0].Fallback
	})
	if failed > 0 {
		t.Fatalf("%d requests were harmed: %+v", failed, r.Status())
	}
}

func TestAFullLogWithADamagedEntryStillDenies(t *testing.T) {
	r := newRig(t, Options{URL: sharedRedis.URL()})
	c := charge("api", "alice", per(2, time.Hour))
	for range 2 {
		r.admits(1, 1, c)
		r.wait(time.Second)
	}
	// The top byte of the older entry's time goes down by 128, which is over two hours.
	name := r.stored()[0]
	value := []byte(sharedRedis.Client.Get(background, name).Val())
	value[26] ^= 128
	testbed.Must(t, sharedRedis.Client.Set(background, name, value, time.Hour).Err())
	r.denies(time.Hour-2*time.Second, c)
}

func TestTheScriptsOwnExampleRuns(t *testing.T) {
	server := testbed.StartRedis(t)
	example := regexp.MustCompile(`redis-cli (--eval .*)`).FindStringSubmatch(lua.Script)[1]
	command := exec.Command("sh", "-c", "redis-cli -u "+server.URL()+" "+example)
	command.Dir = testbed.Root()
	out, err := command.CombinedOutput()
	testbed.Must(t, err)
	if want := []string{"0", "0", "60000", "60000", "0", "60000"}; !slices.Equal(strings.Fields(string(out)), want) {
		t.Fatalf("got %q, want %v", out, want)
	}
}

func TestEmbeddedStoreHoldsHalfAMillionCallers(t *testing.T) {
	r := newRig(t, Options{})
	for range 2 {
		for caller := range 100 {
			r.admits(1, 1, charge("api", caller, per(100, time.Minute)))
		}
		r.wait(time.Second)
	}
	if each := r.Status().LocalBytes / 100; each == 0 || each*500_000 > embeddedBudget {
		t.Errorf("a caller with two hits takes %d bytes", each)
	}
}

func TestJunkInMemoryFlushesNoOtherRule(t *testing.T) {
	const budget, regulars = 256 << 10, 100
	r := newRig(t, Options{})
	r.local = newLocal(budget, r.now)
	login := func(caller int) limit.Charge { return charge("login", caller, per(1, time.Minute)) }
	for caller := range regulars {
		r.admits(1, 1, login(caller))
	}
	for caller := range 4000 {
		r.admits(1, 1, charge("junk", caller, per(1, time.Hour)))
	}
	for caller := range regulars {
		r.admits(0, 1, login(caller))
	}
	if s := r.Status(); s.LocalBytes > budget || s.LocalBytes < budget*3/4 || s.Evictions < 2000 {
		t.Errorf("%d bytes are held of %d, after %d evictions", s.LocalBytes, budget, s.Evictions)
	}
}

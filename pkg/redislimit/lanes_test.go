package redislimit

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"extauthz/internal/testbed"
	"extauthz/pkg/limit"
)

// inOneCall decides requests of one charge each, in order, in a single script call to one Redis.
func (r *rig) inOneCall(requests []limit.Charge) (outcomes []limit.Outcome) {
	takings, jobs := make([]taking, len(requests)), make([]*job, len(requests))
	for i := range requests {
		takings[i] = r.newTaking(background, requests[i:i+1])
		takings[i].outcomes = make([]limit.Outcome, 1)
		jobs[i] = takings[i].job(firstPicks(1))
	}
	trip := newRound(r.remote.link.Load().only)
	trip.travel(jobs)
	trip.finish()
	for i, j := range jobs {
		testbed.Must(r.t, j.err)
		takings[i].read(firstPicks(1), j.reply, fromRedis)
		outcomes = append(outcomes, takings[i].outcomes[0])
	}
	return outcomes
}

// The in-memory store keeps each counter apart, so it shows what the lanes of a shared key must do,
// whichever of them each request names, and in whatever order.
func TestLanesCountAsIfApart(t *testing.T) {
	limits := []limit.Limit{per(3, time.Second), per(6, time.Minute), per(200, time.Hour), per(60, limit.Day), per(9, 5*time.Minute)}
	policies := []limit.Policy{{Name: "plain"}, {Name: "reported", Provisional: true, Ban: time.Second}}
	random := rand.New(rand.NewPCG(9, 1))
	request := func() limit.Charge {
		random.Shuffle(len(limits), func(a, b int) { limits[a], limits[b] = limits[b], limits[a] })
		named := slices.Clone(limits[:1+random.IntN(len(limits))])
		return costing(pick[int64](random, 1, 1, 1, 0, 2), under(pick(random, policies...), random.IntN(3), named...))
	}

	shared, apart := newRig(t, Options{URL: sharedRedis.URL()}), newRig(t, Options{})
	var receipts [][2][]byte
	denials := 0
	for step := range 1500 {
		shared.skipBans(step%2 == 0)
		apart.skipBans(step%2 == 0)
		requests := []limit.Charge{request(), request(), request(), request()}[:1+random.IntN(4)]
		for i, got := range shared.inOneCall(requests) {
			want := apart.ask(requests[i]).Outcomes[0]
			if want.Receipt != nil {
				receipts = append(receipts, [2][]byte{got.Receipt, want.Receipt})
			}
			if got.Receipt, want.Receipt = nil, nil; !reflect.DeepEqual(got, want) {
				t.Fatalf("step %d, %v: got %+v, want %+v", step, requests[i].Limits, got, want)
			}
			if want.Denied() {
				denials++
			}
		}
		for ; len(receipts) > 0 && random.IntN(3) > 0; receipts = receipts[1:] {
			final := pick[int64](random, 0, 0, Keep, 3)
			testbed.Must(t, shared.Settle(receipts[0][0], final))
			testbed.Must(t, apart.Settle(receipts[0][1], final))
		}
		if c := request(); random.IntN(20) == 0 {
			testbed.Must(t, shared.Reset(c))
			testbed.Must(t, apart.Reset(c))
		}
		pause := time.Millisecond * time.Duration(random.Int64N(pick[int64](random, 1, 1, 300, 300, 2e4, 2e4, 4e6, 3e7)))
		if step%50 == 0 {
			pause = limit.Day
		}
		shared.wait(pause)
		apart.wait(pause)
	}
	if denials < 100 {
		t.Fatalf("%d denials test too little", denials)
	}
}

func TestALaneOutlastsWritesToAnother(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		for _, kept := range sharedWindows {
			for _, written := range slices.DeleteFunc(slices.Clone(sharedWindows), func(w time.Duration) bool { return w == kept }) {
				caller := [2]time.Duration{kept, written}
				c := charge("api", caller, per(1, kept))
				r.admits(1, 1, c)
				r.wait(kept - time.Millisecond)
				r.admits(1, 2, charge("api", caller, per(1, written)))
				r.denies(time.Millisecond, c)
			}
		}
	})
}

// onlyKey returns the one key that the rig has stored, with its TTL by the rig's clock.
func (r *rig) onlyKey() (name string, ttl time.Duration) {
	r.t.Helper()
	names := r.stored()
	if len(names) != 1 {
		r.t.Fatalf("stored %v, want one key", names)
	}
	// On a supplied clock the script adds a minute.
	return names[0], sharedRedis.Client.PTTL(background, names[0]).Val() - time.Minute
}

func TestASharedKeyLastsAsLongAsItsLongestLane(t *testing.T) {
	for _, window := range sharedWindows[1:] {
		r := newRig(t, Options{URL: sharedRedis.URL()})
		short, long := charge("api", "alice", per(9, time.Second)), charge("api", "alice", per(9, window))
		lasts := func(want time.Duration) {
			t.Helper()
			if _, ttl := r.onlyKey(); ttl > want || ttl < want-10*time.Second {
				t.Fatalf("beside a window of %v, the TTL is %v, want %v", window, ttl, want)
			}
		}
		r.admits(2, 2, long)
		r.wait(window / 2)
		r.admits(1, 1, short)
		lasts(window / 2)
		testbed.Must(t, r.Reset(short))
		emptied := []string{r.nameOf(banKey("api", short.ID)), r.nameOf(confirmedKey("api", short.ID, &short.Limits[0]))}
		testbed.Must(t, sharedRedis.Client.Del(background, emptied...).Err())
		lasts(window / 2)
		r.hasLeft(7, long)

		// The longer lane is dropped at the first write after its end.
		r.wait(window/2 - time.Millisecond)
		r.admits(1, 1, short)
		r.hasLeft(7, long)
		r.wait(time.Second)
		r.admits(1, 1, short)
		lasts(time.Second)
		r.isInteger()
	}
}

// isInteger checks for a value that Redis can keep in no extra memory.
func (r *rig) isInteger() {
	r.t.Helper()
	name, _ := r.onlyKey()
	_, err := sharedRedis.Client.Get(background, name).Int64()
	testbed.Must(r.t, err)
}

func TestOneHitIsOneIntegerWhateverItsLanes(t *testing.T) {
	for lanes := 1; lanes < 1<<len(sharedWindows); lanes++ {
		r, c := newRig(t, Options{URL: sharedRedis.URL()}), charge("api", "alice")
		for i, window := range sharedWindows {
			if lanes>>i&1 == 1 {
				c.Limits = append(c.Limits, per(5, window))
			}
		}
		r.admits(1, 1, c)
		r.isInteger()
		for i, window := range sharedWindows {
			r.hasLeft(int64(5-lanes>>i&1), charge("api", "alice", per(5, window)))
		}
	}
}

func TestADamagedSharedKeyFailsNoCall(t *testing.T) {
	r := newRig(t, Options{URL: sharedRedis.URL()})
	all := charge("api", "alice", per(9, time.Second), per(9, time.Minute), per(9, limit.Day))
	for range 3 {
		r.admits(1, 1, all)
		r.wait(time.Millisecond)
		name, _ := r.onlyKey()
		sound := sharedRedis.Client.Get(background, name).Val()
		for i := range len(sound) {
			for _, damaged := range []string{sound[:i], sound[:i] + "." + sound[i+1:], sound[:i] + "\xff" + sound[i+1:]} {
				testbed.Must(t, sharedRedis.Client.Set(background, name, damaged, time.Hour).Err())
				r.inOneCall([]limit.Charge{charge("api", "alice", per(9, time.Hour)), all})
			}
		}
		testbed.Must(t, sharedRedis.Client.Set(background, name, sound, time.Hour).Err())
	}
}

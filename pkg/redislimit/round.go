package redislimit

import (
	"context"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"extauthz/lua"
	"extauthz/pkg/limit"
)

var scriptHash any = redis.NewScript(lua.Script).Hash()

// A round is one trip to a server: a single script call, or on a cluster a pipeline of one for each slot.
type round struct {
	shard   *shard
	batches []*batch // the first len(bySlot) are in use
	bySlot  map[limit.ID]*batch
	calls   []scriptCall // one for each batch in use
	// watchdog takes the server out of use once a trip has outlasted the timeout.
	watchdog *time.Timer
}

func newRound(s *shard) *round {
	return &round{shard: s, bySlot: map[limit.ID]*batch{}, watchdog: idleTimer(func() { s.fail(errSlow) })}
}

func (r *round) add(j *job) {
	var slot limit.ID
	if r.shard.link.cluster != nil {
		slot = j.keys[0].id
	}
	b := r.bySlot[slot]
	if b == nil {
		if len(r.batches) == len(r.bySlot) {
			r.batches = append(r.batches, newBatch())
		}
		b = r.batches[len(r.bySlot)]
		r.bySlot[slot] = b
	}
	b.add(j)
}

// A scriptCall is never sent again by the client, since it may have run although its reply was lost.
type scriptCall struct{ *redis.IntSliceCmd }

func (scriptCall) NoRetry() bool { return true }

// travel takes jobs to the server and back, and reports whether all went well and in time.
func (r *round) travel(jobs []*job) bool {
	for _, j := range jobs {
		r.add(j)
	}
	for _, b := range r.batches[:len(r.bySlot)] {
		r.calls = append(r.calls, scriptCall{redis.NewIntSliceCmd(context.Background(), r.arguments(b)...)})
	}
	r.watchdog.Reset(r.shard.remote.target.options.Timeout)
	start := time.Now()
	r.send(r.calls)
	r.resendUnknown(r.calls)
	well := r.watchdog.Stop()
	for _, call := range r.calls {
		if err := call.Err(); err != nil && !slotMoving(err) {
			r.shard.fail(err)
			well = false
		}
	}
	if well {
		r.shard.queue.timed(time.Since(start))
	}
	return well
}

// finish hands the jobs their replies, and readies the round for another trip.
func (r *round) finish() {
	for i, call := range r.calls {
		r.batches[i].finish(call.Result())
	}
	clear(r.bySlot)
	clear(r.calls)
	r.calls = r.calls[:0]
}

// send leaves each call's error in the call.
func (r *round) send(calls []scriptCall) {
	client, ctx := *r.shard.link.client.Load(), context.Background()
	if len(calls) == 1 {
		_ = client.Process(ctx, calls[0])
		return
	}
	pipeline := client.Pipeline()
	for _, call := range calls {
		_ = pipeline.Process(ctx, call)
	}
	_, _ = pipeline.Exec(ctx)
}

// resendUnknown repeats the calls that did not run because the server lacks the script. The first
// carries its source. Any that a redirect takes to another such server get a further pass.
func (r *round) resendUnknown(calls []scriptCall) {
	for {
		var again []scriptCall
		for i, call := range calls {
			if redis.HasErrorPrefix(call.Err(), "NOSCRIPT") && call.Args()[1] == scriptHash {
				arguments := slices.Clone(call.Args())
				if again == nil {
					arguments[0], arguments[1] = "eval", lua.Script
				}
				calls[i] = scriptCall{redis.NewIntSliceCmd(context.Background(), arguments...)}
				again = append(again, calls[i])
			}
		}
		if again == nil {
			return
		}
		r.send(again)
	}
}

func (r *round) arguments(b *batch) []any {
	o := &r.shard.remote.target.options
	// The client writes a *string without copying it, so all the names can share one allocation.
	text, ends, lanes := make([]byte, 0, 64*len(b.keys)), make([]int, len(b.keys)), make([]byte, len(b.keys))
	for i := range b.keys {
		text = b.keys[i].appendName(text, o.Prefix)
		ends[i], lanes[i] = len(text), '0'+b.keys[i].lane
	}
	all, names := string(text), make([]string, len(b.keys))
	arguments := append(make([]any, 0, 6+len(b.keys)+len(b.plans)), "evalsha", scriptHash, len(b.keys))
	start := 0
	for i, end := range ends {
		names[i], start = all[start:end], end
		arguments = append(arguments, &names[i])
	}

	var clock any = "now"
	if o.Now != nil {
		clock = o.Now().UnixMilli()
	}
	arguments = append(arguments, clock, b.appendProgram(text[:0]), lanes)
	for i := range b.plans {
		arguments = append(arguments, &b.plans[i])
	}
	return arguments
}

// slotMoving reports whether a cluster refused a call because its slot is changing hands.
func slotMoving(err error) bool {
	return err != nil && (redis.HasErrorPrefix(err, "TRYAGAIN") || redis.HasErrorPrefix(err, "MOVED") || redis.HasErrorPrefix(err, "ASK"))
}

package redislimit

import (
	"encoding/binary"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"extauthz/pkg/limit"
	"extauthz/pkg/redislimit/internal/luahost"
	"extauthz/pkg/redislimit/internal/memory"
)

// How many bytes of counters are kept in this process: as the only store, and beside Redis.
const (
	embeddedBudget = 72 << 20
	fallbackBudget = 24 << 20
)

// maxQueuedLocally bounds the jobs that wait for the script. Any more are shed at once.
const maxQueuedLocally = maxQueued

// local runs jobs in this process. It has no goroutine: a caller that finds the script idle runs
// it, for its own job and all that have queued, and then wakes the next in line to do the same.
type local struct {
	clock   func() time.Time
	onBatch func(jobs int)

	mu      sync.Mutex
	queue   []*job
	running bool

	// These belong to whoever is running the script.
	batch     *batch
	host      *luahost.Host
	store     *memory.Store
	now       int64
	lastBatch int

	size, evictions atomic.Uint64
}

func newLocal(budget int, clock func() time.Time, onBatch func(int)) *local {
	l := &local{clock: clock, onBatch: onBatch, batch: newBatch(), store: memory.New(budget)}
	l.host = luahost.New(
		func(k int) (string, bool) {
			group, id := l.batch.keys[k].inMemory()
			return l.store.Get(l.now, group, id)
		},
		func(k int, value string, ttl int64) {
			group, id := l.batch.keys[k].inMemory()
			l.store.Set(group, id, value, l.now+ttl)
		})
	return l
}

func (k *key) inMemory() (memory.Group, limit.ID) {
	if k.kind != ticketKind {
		return memory.Group{Rule: k.rule, Kind: k.kind, Window: k.detail, Precious: k.kind == banKind}, k.id
	}
	// Tickets have a share of their own, so that they crowd out no rule's counters.
	id := k.id
	binary.BigEndian.PutUint64(id[:], uint64(k.detail))
	return memory.Group{Rule: "/tickets", Kind: k.kind}, id
}

// errYourTurn wakes a queued job's caller to run the script.
var errYourTurn = errors.New("this job is next")

// do runs a job, and returns its reply.
func (l *local) do(j *job) ([]int64, error) {
	l.mu.Lock()
	if len(l.queue) == maxQueuedLocally {
		l.mu.Unlock()
		return nil, errOverloaded
	}
	l.queue = append(l.queue, j)
	busy := l.running
	l.running = true
	l.mu.Unlock()
	if busy {
		if <-j.done; !errors.Is(j.err, errYourTurn) {
			return j.reply, j.err
		}
	}
	l.runBatch()
	<-j.done
	return j.reply, j.err
}

// runBatch runs the jobs at the head of the queue, of which the first is the caller's.
func (l *local) runBatch() {
	b := l.batch
	letOthersJoin(l.lastBatch)
	l.mu.Lock()
	for _, j := range l.queue[:batchSize(l.queue)] {
		b.add(j)
	}
	l.queue = l.queue[:copy(l.queue, l.queue[len(b.jobs):])]
	l.mu.Unlock()

	l.lastBatch = len(b.jobs)
	l.onBatch(l.lastBatch)
	l.now = l.clock().UnixMilli()
	b.finish(l.host.Run(l.now, len(b.keys), b.program, b.plans))
	l.store.Tidy(l.now)
	l.size.Store(uint64(l.store.Size()))
	l.evictions.Store(l.store.Evictions())

	l.mu.Lock()
	if l.running = len(l.queue) > 0; l.running {
		l.queue[0].finish(nil, errYourTurn)
	}
	l.mu.Unlock()
}

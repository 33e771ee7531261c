package redislimit

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"sync"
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

// stripeCount is how many parts the callers are spread over, each with a lock and a share of the budget.
const stripeCount = 16

// local runs jobs in this process, each on its caller's goroutine. Jobs wait for each other only
// if they share a stripe: batching them for one script would leave a core idle.
type local struct {
	clock func() time.Time
	// seed keeps callers from choosing their stripe.
	seed    maphash.Seed
	stripes [stripeCount]stripe
}

type stripe struct {
	sync.Mutex
	*memory.Store
	_ [48]byte // to fill a cache line
}

func newLocal(budget int, clock func() time.Time) *local {
	l := &local{clock: clock, seed: maphash.MakeSeed()}
	for i := range l.stripes {
		l.stripes[i].Store = memory.New(budget / stripeCount)
	}
	return l
}

func (l *local) stripeOf(k *key) uint64 { return maphash.Bytes(l.seed, k.id[:]) % stripeCount }

// each visits the stripes whose bits are set. It goes upwards, so that two jobs cannot deadlock.
func (l *local) each(set uint64, visit func(*stripe)) {
	for ; set != 0; set &= set - 1 {
		visit(&l.stripes[bits.TrailingZeros64(set)])
	}
}

var hosts = sync.Pool{New: func() any { return luahost.New() }}

// do runs a job. The reply is valid until the job is released.
func (l *local) do(j *job) (reply []int64, err error) {
	var set uint64
	for i := range j.keys {
		set |= 1 << l.stripeOf(&j.keys[i])
	}
	l.each(set, (*stripe).Lock)
	defer l.each(set, (*stripe).Unlock)
	// Taken after the locks, so that jobs that wait need no host of their own.
	host := hosts.Get().(*luahost.Host)
	defer hosts.Put(host)

	now, cells := l.clock().UnixMilli(), make([]luahost.Cell, 0, 8)
	for i := range j.keys {
		group, id := j.keys[i].inMemory()
		cells = append(cells, luahost.Cell{Value: l.stripes[l.stripeOf(&j.keys[i])].Get(now, group, id)})
	}
	if j.room, err = host.Run(now, j.plan, cells, j.numbers, j.room[:0]); err != nil {
		return nil, err
	}
	for i, c := range cells {
		if c.TTL != 0 {
			group, id := j.keys[i].inMemory()
			l.stripes[l.stripeOf(&j.keys[i])].Set(group, id, c.Value, now+c.TTL)
		}
	}
	l.each(set, func(s *stripe) { s.Tidy(now) })
	return j.room, nil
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

// usage returns about how many bytes are held, and how many values have been evicted.
func (l *local) usage() (size, evictions uint64) {
	l.each(1<<stripeCount-1, func(s *stripe) {
		s.Lock()
		defer s.Unlock()
		size, evictions = size+uint64(s.Size()), evictions+s.Evictions()
	})
	return size, evictions
}

package monitor

import (
	"sync"
	"sync/atomic"
)

// stripeCount is how many copies there are of each counter that a Check adds to. Passing a cache line
// between cores costs more than all the counting, so each core mostly keeps to one copy, and readers add them up.
const stripeCount = 8

// A stripe is one copy of the counters that belong to no rule.
type stripe struct {
	// index picks the same stripe of a tally.
	index     int
	durations durations
	// omitted counts the denials that got no line in the log.
	refused, fallbacks, omitted atomic.Uint64
	offenders                   offenders

	_ [64]byte // keeps the next stripe off this one's last cache line
}

type stripes struct {
	all [stripeCount]stripe
	// nearby remembers a stripe for each core. Two cores may get the same one, which only costs time.
	nearby sync.Pool
	dealt  atomic.Uint32
}

func newStripes() *stripes {
	s := new(stripes)
	s.nearby.New = func() any { return &s.all[s.dealt.Add(1)%stripeCount] }
	for i := range s.all {
		s.all[i].index = i
	}
	s.rotateOffenders()
	return s
}

// local returns this core's stripe.
func (s *stripes) local() *stripe {
	mine := s.nearby.Get().(*stripe)
	s.nearby.Put(mine)
	return mine
}

func (s *stripes) sum(count func(*stripe) uint64) (n uint64) {
	for i := range s.all {
		n += count(&s.all[i])
	}
	return n
}

func (s *stripes) checks() uint64 {
	return s.sum(func(s *stripe) uint64 { return s.durations.count() })
}

func (s *stripes) refused() uint64 {
	return s.sum(func(s *stripe) uint64 { return s.refused.Load() })
}

func (s *stripes) fallbacks() uint64 {
	return s.sum(func(s *stripe) uint64 { return s.fallbacks.Load() })
}

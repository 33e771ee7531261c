package memory

import (
	"container/heap"

	"extauthz/pkg/limit"
)

// A shelf is one group's entries, with a heap that finds the soonest to expire. Each entry has a
// slot there, whose time is brought up to date only when it reaches the top. An entry that is
// emptied leaves its slot behind until then.
type shelf struct {
	table
	queue queue
	size  int
	// peak is the most slots since the map and the heap were made. Neither shrinks by itself.
	peak int
}

// set returns how much the shelf grew.
func (s *shelf) set(id limit.ID, value string, expires int64) int {
	if value == "" {
		return -s.remove(id)
	}
	replaced := s.put(id, value, expires)
	grown := len(value) - replaced
	if replaced == 0 {
		grown += overhead
		s.queue = append(s.queue, slot{expires, id})
		heap.Fix(&s.queue, len(s.queue)-1)
		s.peak = max(s.peak, len(s.queue))
	}
	s.size += grown
	return grown
}

// expired reports whether the soonest entry has expired.
func (s *shelf) expired(now int64) bool {
	for len(s.queue) > 0 && s.queue[0].expires <= now {
		if !s.refreshTop() {
			return true
		}
	}
	return false
}

// refreshTop reports whether the top slot was out of date.
func (s *shelf) refreshTop() bool {
	top := &s.queue[0]
	_, expires := s.get(top.id)
	if expires <= top.expires {
		return false
	}
	top.expires = expires
	heap.Fix(&s.queue, 0)
	return true
}

// dropSoonest returns how much the shelf shrank.
func (s *shelf) dropSoonest() int {
	for s.refreshTop() {
		continue
	}
	id := s.queue[0].id
	heap.Pop(&s.queue)
	return s.remove(id)
}

// remove returns how much the shelf shrank.
func (s *shelf) remove(id limit.ID) int {
	size := s.delete(id)
	if size == 0 {
		return 0
	}
	s.size -= overhead + size
	return overhead + size
}

// compact gives memory back once half of it is idle.
func (s *shelf) compact() {
	// Idle slots count against no budget, and there may be a shelf for each rule in each of many stores.
	const fewSlots = 64
	if s.peak < 2*len(s.entries)+fewSlots {
		return
	}
	s.queue, s.peak = make(queue, 0, len(s.entries)), len(s.entries)
	s.renew(0)
	for id, e := range s.entries {
		s.queue = append(s.queue, slot{e.expires, id})
	}
	heap.Init(&s.queue)
}

type slot struct {
	expires int64
	id      limit.ID
}

type queue []slot

func (q *queue) Len() int           { return len(*q) }
func (q *queue) Less(i, j int) bool { return (*q)[i].expires < (*q)[j].expires }
func (q *queue) Swap(i, j int)      { (*q)[i], (*q)[j] = (*q)[j], (*q)[i] }
func (q *queue) Push(s any)         { *q = append(*q, s.(slot)) }

// Pop returns nothing, since boxing the slot would allocate.
func (q *queue) Pop() any {
	*q = (*q)[:len(*q)-1]
	return nil
}

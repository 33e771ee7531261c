package memory

import (
	"container/heap"

	"extauthz/pkg/limit"
)

type entry struct {
	value   string
	expires int64
}

// A shelf is one group's entries, with a heap that finds the soonest to expire. Each entry has a
// slot there, whose time is brought up to date only when it reaches the top. An entry that is
// emptied leaves its slot behind until then.
type shelf struct {
	entries table
	queue   queue
	size    int
	// peak is the most slots since the map and the heap were made. Neither shrinks by itself.
	peak int
}

// set returns how much the shelf grew.
func (s *shelf) set(id limit.ID, e entry) int {
	old, found := s.entries.get(id)
	if e.value == "" {
		return -s.remove(id)
	}
	s.entries.put(id, e)
	grown := len(e.value) - len(old.value)
	if !found {
		grown += overhead
		s.queue = append(s.queue, slot{e.expires, id})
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
	e, _ := s.entries.get(top.id)
	if e.expires <= top.expires {
		return false
	}
	top.expires = e.expires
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
	e, found := s.entries.get(id)
	if !found {
		return 0
	}
	s.entries.delete(id)
	s.size -= overhead + len(e.value)
	return overhead + len(e.value)
}

// compact gives memory back once half of it is idle.
func (s *shelf) compact() {
	if s.peak < 2*s.entries.count+1024 {
		return
	}
	old := s.entries
	s.entries, s.queue, s.peak = table{}, make(queue, 0, old.count), old.count
	for _, part := range old.parts {
		for id, e := range part.entries {
			s.entries.put(id, e)
			s.queue = append(s.queue, slot{e.expires, id})
		}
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

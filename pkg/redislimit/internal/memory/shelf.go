package memory

import (
	"container/heap"

	"extauthz/pkg/limit"
)

type entry struct {
	value   string
	expires int64
}

// A shelf is one group's entries, with a heap that finds the soonest to expire. The heap has one
// slot for each entry, whose time is brought up to date only when it reaches the top.
type shelf struct {
	entries map[limit.ID]entry
	queue   queue
	size    int
}

// set returns how much the shelf grew.
func (s *shelf) set(id limit.ID, e entry) int {
	old, found := s.entries[id]
	s.entries[id] = e
	grown := len(e.value) - len(old.value)
	if !found {
		grown += overhead
		s.queue = append(s.queue, slot{e.expires, id})
		heap.Fix(&s.queue, len(s.queue)-1)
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
	expires := s.entries[top.id].expires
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
	freed := overhead + len(s.entries[id].value)
	delete(s.entries, id)
	heap.Pop(&s.queue)
	s.size -= freed
	return freed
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

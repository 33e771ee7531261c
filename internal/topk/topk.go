// Package topk finds the most frequent keys of a stream in bounded memory, by the Space-Saving algorithm.
package topk

import (
	"cmp"
	"slices"
)

// An Entry is a key and how often it has been seen, at least.
type Entry[K comparable] struct {
	Key   K
	Count uint64
}

// A Sketch counts up to a fixed number of keys. It is not safe for concurrent use.
//
// Counts are exact until there are more distinct keys than its capacity. After that a count never
// overstates, and of N additions it misses at most N/capacity, so a key seen more often is always held.
type Sketch[K comparable] struct {
	capacity int
	slots    []slot[K]
	index    map[K]int
	// floor is the most that a key without a slot can have been seen. No slot weighs less,
	// and those before hand weigh more.
	floor uint64
	hand  int
}

type slot[K comparable] struct {
	Entry[K]
	// missed is the most that the key can have been seen before it took the slot.
	missed uint64
}

func (s *slot[K]) weight() uint64 { return s.Count + s.missed }

// New returns a Sketch that holds up to capacity keys, and at least one. Its memory grows as keys come.
func New[K comparable](capacity int) *Sketch[K] {
	return &Sketch[K]{capacity: max(capacity, 1), index: map[K]int{}}
}

// Add counts a key once, in amortised constant time.
func (s *Sketch[K]) Add(key K) {
	if i, held := s.index[key]; held {
		s.slots[i].Count++
		return
	}
	if len(s.slots) < s.capacity {
		s.index[key] = len(s.slots)
		s.slots = append(s.slots, slot[K]{Entry: Entry[K]{key, 1}})
		return
	}
	// A whole turn of the hand raises the floor by one, which takes capacity additions to pay for.
	for s.slots[s.hand].weight() > s.floor {
		if s.hand++; s.hand == s.capacity {
			s.hand, s.floor = 0, s.floor+1
		}
	}
	delete(s.index, s.slots[s.hand].Key)
	s.index[key] = s.hand
	s.slots[s.hand] = slot[K]{Entry[K]{key, 1}, s.floor}
}

// Top returns up to n entries, the largest count first. The same stream always gives the same order.
func (s *Sketch[K]) Top(n int) []Entry[K] {
	entries := make([]Entry[K], len(s.slots))
	for i := range s.slots {
		entries[i] = s.slots[i].Entry
	}
	slices.SortStableFunc(entries, func(a, b Entry[K]) int { return cmp.Compare(b.Count, a.Count) })
	return entries[:min(max(n, 0), len(entries))]
}

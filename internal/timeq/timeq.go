// Package timeq is a queue that gives its values back in order of time.
package timeq

import "container/heap"

// A Queue orders values by time, and those of equal time as they came. The zero value is empty.
type Queue[T any] struct {
	items  items[T]
	pushed uint64
}

// Len is the number of values queued.
func (q *Queue[T]) Len() int { return len(q.items) }

// Push adds a value.
func (q *Queue[T]) Push(time int64, value T) {
	q.pushed++
	q.items = append(q.items, item[T]{time, q.pushed, value})
	heap.Fix(&q.items, len(q.items)-1)
}

// Due reports whether a value is queued for time or earlier.
func (q *Queue[T]) Due(time int64) bool { return len(q.items) > 0 && q.items[0].time <= time }

// Pop removes the earliest value. The queue must not be empty.
func (q *Queue[T]) Pop() (time int64, value T) {
	first := q.items[0]
	heap.Pop(&q.items)
	return first.time, first.value
}

type item[T any] struct {
	time  int64
	order uint64
	value T
}

// items is a heap whose values never pass through an interface, which would allocate.
type items[T any] []item[T]

func (h *items[T]) Len() int      { return len(*h) }
func (h *items[T]) Swap(i, j int) { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *items[T]) Push(v any)    { *h = append(*h, v.(item[T])) }

func (h *items[T]) Less(i, j int) bool {
	a, b := &(*h)[i], &(*h)[j]
	return a.time < b.time || a.time == b.time && a.order < b.order
}

func (h *items[T]) Pop() any {
	last := len(*h) - 1
	(*h)[last], *h = item[T]{}, (*h)[:last]
	return nil
}

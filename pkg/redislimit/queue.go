package redislimit

import (
	"sync"
	"time"
)

// maxQueued bounds the jobs that wait for one shard. Any more are shed at once.
const maxQueued = 8192

// A queue holds the jobs that wait for a shard or are on a trip to it, and sends each caller away
// at its deadline. One timer does that for all, since a timer for each cost 3% of the throughput.
type queue struct {
	// ready has a token whenever jobs are waiting and no worker has yet come for them.
	ready chan struct{}

	mu      sync.Mutex
	waiting []*job
	trips   [callsInFlight][]*job
	alarm   *time.Timer
	alarmAt time.Time // zero if the alarm is not set
}

func newQueue() *queue {
	q := &queue{ready: make(chan struct{}, 1)}
	q.alarm = time.AfterFunc(time.Hour, q.abandonLate)
	q.alarm.Stop()
	return q
}

// await queues a job, and reports whether it was finished by the deadline.
func (q *queue) await(j *job, deadline time.Time) bool {
	j.deadline = deadline
	q.mu.Lock()
	place := len(q.waiting)
	if place == maxQueued {
		q.mu.Unlock()
		return false
	}
	q.waiting = append(q.waiting, j)
	q.alarmBy(deadline)
	q.mu.Unlock()
	if place == 0 {
		q.signal()
	}
	<-j.done
	return !j.abandoned
}

func (q *queue) signal() {
	select {
	case q.ready <- struct{}{}:
	default:
	}
}

func (q *queue) alarmBy(deadline time.Time) {
	if q.alarmAt.IsZero() || deadline.Before(q.alarmAt) {
		q.alarmAt = deadline
		q.alarm.Reset(max(time.Until(deadline), time.Millisecond))
	}
}

func (q *queue) abandonLate() {
	q.mu.Lock()
	defer q.mu.Unlock()
	now, next := time.Now(), time.Time{}
	for _, jobs := range append(q.trips[:], q.waiting) {
		for _, j := range jobs {
			switch {
			case j.abandoned:
			case !now.Before(j.deadline):
				j.abandoned = true
				j.done <- struct{}{}
			case next.IsZero() || j.deadline.Before(next):
				next = j.deadline
			}
		}
	}
	if q.alarmAt = (time.Time{}); !next.IsZero() {
		q.alarmBy(next)
	}
}

// depart moves a batch of waiting jobs to a worker's trip, and returns them. Those that have
// expired are left out, with their callers sent away.
func (q *queue) depart(worker int, trip []*job) []*job {
	now := time.Now()
	q.mu.Lock()
	defer q.mu.Unlock()
	size := batchSize(q.waiting)
	for _, j := range q.waiting[:size] {
		if now.Before(j.expires) {
			trip = append(trip, j)
		} else {
			j.finish(nil, errOverloaded)
		}
	}
	q.trips[worker], q.waiting = trip, q.waiting[:copy(q.waiting, q.waiting[size:])]
	if len(q.waiting) > 0 {
		q.signal()
	}
	return trip
}

// arrive ends a worker's trip. Its jobs are then the worker's to finish, and no more are abandoned.
func (q *queue) arrive(worker int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.trips[worker] = nil
}

// refuse finishes every waiting job with an error.
func (q *queue) refuse(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, j := range q.waiting {
		j.finish(nil, err)
	}
	q.waiting = q.waiting[:0]
}

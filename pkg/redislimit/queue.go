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
	// ready has a token whenever jobs are waiting and no worker has yet come for them. overdue has
	// one when they are to go in an extra trip.
	ready, overdue chan struct{}

	mu      sync.Mutex
	waiting []*job
	trips   [mostTrips][]*job
	alarm   *time.Timer
	alarmAt time.Time // zero if the alarm is not set
	pace    pace
	pacer   *time.Timer
	pacerAt time.Time
}

func newQueue(timeout time.Duration) *queue {
	q := &queue{ready: make(chan struct{}, 1), overdue: make(chan struct{}, 1), pace: pace{timeout: timeout}}
	q.alarm, q.pacer = idleTimer(q.abandonLate), idleTimer(func() { signal(q.overdue) })
	return q
}

// idleTimer returns a timer that calls f once it has been reset.
func idleTimer(f func()) *time.Timer {
	t := time.AfterFunc(time.Hour, f)
	t.Stop()
	return t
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
	q.planExtraTrip()
	q.mu.Unlock()
	if place == 0 {
		signal(q.ready)
	}
	<-j.done
	return !j.abandoned
}

func signal(to chan struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// planExtraTrip calls for one when it is due. Each departure makes a new time, and so one call at most.
func (q *queue) planExtraTrip() {
	if due, wanted := q.pace.next(); wanted && len(q.waiting) > 0 && !due.Equal(q.pacerAt) {
		q.pacerAt = due
		q.pacer.Reset(time.Until(due))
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
	if q.pace.departed = now; len(trip) > 0 {
		q.pace.underWay++
	}
	if len(q.waiting) > 0 {
		signal(q.ready)
	}
	q.planExtraTrip()
	return trip
}

// arrive ends a worker's trip. Its jobs are then the worker's to finish, and no more are abandoned.
func (q *queue) arrive(worker int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.trips[worker] = nil
	q.pace.underWay--
	q.planExtraTrip()
}

// timed is told how long a trip took that went well.
func (q *queue) timed(took time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.pace.note(took)
}

// refuse finishes every waiting job with an error. The server may be elsewhere when it is back.
func (q *queue) refuse(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, j := range q.waiting {
		j.finish(nil, err)
	}
	q.waiting, q.pace.quickest = q.waiting[:0], 0
}

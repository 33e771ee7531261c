package redislimit

import (
	"strconv"
	"sync"
	"time"

	"extauthz/pkg/limit"
)

// A job is one operation of the script, as its opening comment describes.
type job struct {
	plan    []byte
	keys    []key   // the first operands; on a cluster they share an id
	numbers []int64 // the other operands
	replies int     // how many integers the script answers with
	// The caller waits until deadline. The job is worth sending until it expires, which may be later.
	deadline, expires time.Time

	// Whoever runs the job sets reply or err, then signals done.
	reply []int64
	err   error
	done  chan struct{}
	// abandoned means that the caller was sent away at its deadline, so a worker may still hold the job.
	abandoned bool
	pool      *jobPool
}

// A jobPool belongs to one Limiter, since a channel must not leave the testing/synctest bubble that made it.
type jobPool struct{ sync.Pool }

// start returns a job whose plan is an open JSON object.
func (p *jobPool) start(op string) *job {
	j, found := p.Get().(*job)
	if !found {
		j = &job{pool: p, done: make(chan struct{}, 1)}
	}
	j.plan = append(append(append(j.plan[:0], `{"op":"`...), op...), '"')
	j.keys, j.numbers, j.replies = j.keys[:0], j.numbers[:0], 0
	return j
}

func (j *job) release() {
	if !j.abandoned {
		j.reply, j.err = nil, nil
		j.pool.Put(j)
	}
}

func (j *job) finish(reply []int64, err error) {
	if !j.abandoned {
		j.reply, j.err = reply, err
		j.done <- struct{}{}
	}
}

func (j *job) text(s string) { j.plan = append(j.plan, s...) }

// number appends some JSON, then n.
func (j *job) number(before string, n int64) {
	j.plan = strconv.AppendInt(append(j.plan, before...), n, 10)
}

// limits appends a charge's limits to the plan, and their keys to the operands.
func (j *job) limits(c *limit.Charge, now time.Time, maxHold time.Duration) {
	if confirms(c.Policy) {
		j.text(`,"confirm":true`)
	}
	j.text(`,"limits":[`)
	for i := range c.Limits {
		l := &c.Limits[i]
		if i > 0 {
			j.text(",")
		}
		j.text(`{"algorithm":"`)
		j.text(l.Algorithm.String())
		j.number(`","n":`, l.N)
		j.number(`,"window":`, l.Window.Milliseconds())
		switch l.Algorithm {
		case limit.TokenBucket:
			j.number(`,"burst":`, l.Capacity())
		case limit.LeakyBucket:
			j.number(`,"max_delay":`, min(l.MaxDelay, maxHold).Milliseconds())
		case limit.Calendar:
			start, end, next := calendarBounds(l, now)
			j.number(`,"bounds":[`, start.UnixMilli())
			j.number(`,`, end.UnixMilli())
			j.number(`,`, next.UnixMilli())
			j.text("]")
		}
		j.text("}")
		j.keys = append(j.keys, counterKey(c.Policy.Name, c.ID, l))
		if confirms(c.Policy) {
			j.keys = append(j.keys, confirmedKey(c.Policy.Name, c.ID, l))
		}
	}
	j.text("]")
}

// confirms reports whether a policy keeps a second count, of confirmed outcomes, to ban by.
func confirms(p *limit.Policy) bool { return p.Provisional && p.Ban > 0 }

// duration reads a time span from the script's reply.
func duration(ms int64) time.Duration {
	const never = 1e15
	if ms >= never {
		return limit.Never
	}
	return time.Duration(ms) * time.Millisecond
}

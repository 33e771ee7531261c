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

// start returns a job whose plan names an operation. The plan's JSON array stays open until it is sent.
func (p *jobPool) start(operation string) *job {
	j, found := p.Get().(*job)
	if !found {
		j = &job{pool: p, done: make(chan struct{}, 1)}
	}
	j.plan = append(append(append(j.plan[:0], `["`...), operation...), '"')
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

// number and flag each add a field to the plan.
func (j *job) number(n int64) { j.plan = strconv.AppendInt(append(j.plan, ','), n, 10) }
func (j *job) flag(on bool)   { j.plan = strconv.AppendBool(append(j.plan, ','), on) }

// limits adds a charge's limits to the plan, and their keys to the operands.
func (j *job) limits(c *limit.Charge, now time.Time, maxHold time.Duration) {
	j.flag(confirms(c.Policy))
	j.number(int64(len(c.Limits)))
	for i := range c.Limits {
		l := &c.Limits[i]
		j.limit(c, l, now, maxHold)
		if confirms(c.Policy) {
			j.keys = append(j.keys, confirmedKey(c.Policy.Name, c.ID, l))
		}
	}
}

func (j *job) limit(c *limit.Charge, l *limit.Limit, now time.Time, maxHold time.Duration) {
	j.keys = append(j.keys, counterKey(c.Policy.Name, c.ID, l))
	algorithm, window, start := l.Algorithm, l.Window, time.Time{}
	if algorithm == limit.Calendar {
		algorithm = limit.Fixed
		start, window = nearestPeriod(l, now)
	}
	j.plan = append(append(append(j.plan, `,"`...), algorithm.String()...), '"')
	j.number(l.N)
	j.number(window.Milliseconds())
	switch l.Algorithm {
	case limit.Calendar:
		j.number(start.UnixMilli())
	case limit.TokenBucket:
		j.number(l.Capacity())
	case limit.LeakyBucket:
		j.number(min(l.MaxDelay, maxHold).Milliseconds())
	default:
		j.flag(false)
	}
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

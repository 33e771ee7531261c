package redislimit

import (
	"sync"
	"time"
)

// A job is one operation of the script, as its comments describe.
type job struct {
	plan    []byte
	keys    []key   // the first operands, all different; on a cluster they share an id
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
	// room is for a reply from this process, so that it need not be allocated.
	room []int64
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

package redislimit

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"extauthz/pkg/limit"
)

const (
	// callsInFlight is two, so that Redis runs one batch while the other's replies are handed out.
	callsInFlight = 2
	// maxQueued bounds the jobs that wait for one shard. Any more are shed at once.
	maxQueued = 8192
)

var (
	errOverloaded = errors.New("requests are arriving faster than Redis answers them")
	errSlow       = errors.New("no answer in time")
)

// A shard queues the jobs for one Redis server. An idle shard sends a job at once, and jobs that
// arrive meanwhile form the next batch.
type shard struct {
	remote *remote
	link   *link
	health *health
	// sample is an id whose slot this server owned when it was met. Probes use it.
	sample limit.ID
	queue  chan *job
	// shed is set whenever a job gives up on a server that is not known to be down.
	shed atomic.Bool
}

func newShard(r *remote, k *link, h *health, sample limit.ID) *shard {
	return &shard{remote: r, link: k, health: h, sample: sample, queue: make(chan *job, maxQueued)}
}

func (s *shard) do(j *job, deadline time.Time) ([]int64, error) {
	if err := s.health.errOr(nil); err != nil {
		return nil, err
	}
	select {
	case s.queue <- j:
		if j.await(time.Until(deadline)) {
			return j.reply, j.err
		}
	default:
	}
	s.shed.Store(true)
	return nil, errOverloaded
}

func (s *shard) work(ctx context.Context) {
	round := newRound(s)
	for {
		select {
		case <-ctx.Done():
			return
		case j := <-s.queue:
			s.gather(round, j)
			if round.jobs > 0 {
				s.remote.target.options.OnBatch(round.jobs)
				round.run()
			}
		}
	}
}

// gather fills a round with first and the jobs queued behind it. None is sent once it has expired.
func (s *shard) gather(round *round, first *job) {
	now, down := time.Now(), s.health.errOr(nil)
	for j := first; ; {
		switch {
		case down != nil:
			j.finish(nil, down)
		case now.After(j.expires):
			s.shed.Store(true)
			j.finish(nil, errOverloaded)
		default:
			round.add(j)
		}
		if round.jobs == maxBatchJobs || round.keys >= maxBatchKeys {
			return
		}
		select {
		case j = <-s.queue:
		default:
			return
		}
	}
}

// fail takes the server out of use until a probe succeeds, and sends the queued jobs away.
func (s *shard) fail(err error) {
	if s.remote.ctx.Err() == nil {
		s.health.fail(err)
	}
	for {
		select {
		case j := <-s.queue:
			j.finish(nil, err)
		default:
			return
		}
	}
}

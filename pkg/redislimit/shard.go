package redislimit

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"extauthz/pkg/limit"
)

var (
	errOverloaded = errors.New("requests are arriving faster than Redis answers them")
	errSlow       = errors.New("no answer in time")
)

// A shard sends jobs to one Redis server. An idle shard sends a job at once, and jobs that
// arrive meanwhile form the next batch.
type shard struct {
	remote *remote
	link   *link
	health *health
	// sample is an id whose slot this server owned when it was met. Probes use it.
	sample limit.ID
	queue  *queue
	// shed is set whenever a job gives up on a server that is not known to be down.
	shed atomic.Bool
}

func (s *shard) do(j *job, deadline time.Time) ([]int64, error) {
	if err := s.health.errOr(nil); err != nil {
		return nil, err
	}
	if !s.queue.await(j, deadline) || errors.Is(j.err, errOverloaded) {
		s.shed.Store(true)
		return nil, errOverloaded
	}
	return j.reply, j.err
}

// work makes trips until ctx ends. Workers beyond the first two make only extra ones.
func (s *shard) work(ctx context.Context, worker int) {
	round := newRound(s)
	called := s.queue.ready
	if worker >= nearTrips {
		called = s.queue.overdue
	}
	var trip []*job
	for {
		select {
		case <-ctx.Done():
			return
		case <-called:
		}
		letOthersJoin(len(trip))
		if down := s.health.errOr(nil); down != nil {
			s.queue.refuse(down)
		}
		if trip = s.queue.depart(worker, trip[:0]); len(trip) > 0 {
			s.remote.target.options.OnBatch(len(trip))
			round.travel(trip)
			s.queue.arrive(worker)
			round.finish()
		}
	}
}

// fail takes the server out of use until a probe succeeds, and sends the queued jobs away.
func (s *shard) fail(err error) {
	if s.remote.ctx.Err() == nil {
		s.health.fail(err)
	}
	s.queue.refuse(err)
}

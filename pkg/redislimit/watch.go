package redislimit

import (
	"context"
	"time"
)

// How often a server is probed.
const (
	probeWhileDown = 200 * time.Millisecond
	probeWhileUp   = time.Second
)

// watch keeps the shard's health true until ctx ends, or until its server loses the sample's slot.
func (s *shard) watch(ctx context.Context) {
	probed := time.Now()
	for pause(ctx, probeWhileDown) {
		down := s.health.errOr(nil) != nil
		if cluster := s.link.cluster; cluster != nil {
			if down {
				// The client would go on choosing a dead primary until its map grew old.
				cluster.ReloadState(ctx)
			}
			if owner, err := s.remote.shardFor(s.link, s.sample); err == nil && owner != s {
				s.retire(ctx, owner)
				return
			}
		}
		if down || time.Since(probed) >= probeWhileUp {
			s.probe()
			probed = time.Now()
		}
	}
}

// probe runs the script, with a write, so that it fails for every reason that a decision would.
func (s *shard) probe() {
	j := s.remote.jobs.start("clear")
	defer j.release()
	j.number(1)
	j.keys = append(j.keys, banKey("/probe", s.sample))
	well := s.runAlone(j)
	if shed := s.shed.Swap(false); well {
		s.health.pass(shed)
	}
	if j.err != nil && s.link.reopen != nil {
		// The client's other connections may be as dead, and so may the sentinel that it trusts.
		// Finding that out one timeout at a time would outlast the outage.
		fresh := s.link.reopen()
		stale := *s.link.client.Swap(&fresh)
		s.remote.tasks.Go(func() { _ = stale.Close() })
	}
}

// runAlone runs a job in a trip of its own, and reports whether it went well and in time.
func (s *shard) runAlone(j *job) bool {
	round := newRound(s)
	well := round.travel([]*job{j})
	round.finish()
	<-j.done
	return well
}

// retire forgets the shard. If its server still owns other slots, their next job starts a new one.
func (s *shard) retire(ctx context.Context, successor *shard) {
	s.remote.shards.CompareAndDelete(s.health.address, s)
	if s.health.errOr(nil) != nil {
		s.health.log.Info("redis shard has failed over", "from", s.health.address, "to", successor.health.address)
	}
	// The workers stay a moment, for jobs that were routed here just before.
	pause(ctx, s.remote.target.ioTimeout())
}

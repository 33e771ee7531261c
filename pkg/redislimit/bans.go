package redislimit

import (
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"extauthz/pkg/limit"
)

const maxSeenBans = 32768

// seenBans holds the latest bans that Redis has told of, so that they outlast an outage.
type seenBans struct {
	ends *lru.Cache[key, time.Time]
	// any spares every request a lock until there is a ban.
	any atomic.Bool
}

func newSeenBans() *seenBans {
	ends, _ := lru.New[key, time.Time](maxSeenBans) // fails only for a size below 1
	return &seenBans{ends: ends}
}

// note records what Redis says is left of a caller's ban, which may be nothing.
func (s *seenBans) note(c *limit.Charge, now time.Time, left time.Duration) {
	switch k := banKey(c.Policy.Name, c.ID); {
	case left > 0:
		s.any.Store(true)
		s.ends.Add(k, now.Add(left))
	case s.any.Load() && s.ends.Contains(k):
		s.ends.Remove(k)
	}
}

func (s *seenBans) left(c *limit.Charge, now time.Time) time.Duration {
	if end, found := s.ends.Get(banKey(c.Policy.Name, c.ID)); found {
		return max(end.Sub(now), 0)
	}
	return 0
}

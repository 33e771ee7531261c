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
	ends *lru.Cache[key, seenBan]
	// any spares every request a lock until there is a ban.
	any atomic.Bool
}

type seenBan struct {
	ends  time.Time
	noted time.Time // by the real clock
}

func newSeenBans() *seenBans {
	ends, _ := lru.New[key, seenBan](maxSeenBans) // fails only for a size below 1
	return &seenBans{ends: ends}
}

// note records what Redis, asked at a real time, says is left of a caller's ban, which may be nothing.
func (s *seenBans) note(c *limit.Charge, asked, now time.Time, left time.Duration) {
	k := banKey(c.Policy.Name, c.ID)
	if left > 0 {
		s.any.Store(true)
		s.ends.Add(k, seenBan{now.Add(left), time.Now()})
	} else if s.any.Load() {
		// A request that was under way when the ban began knows nothing of it.
		if ban, found := s.ends.Peek(k); found && asked.After(ban.noted) {
			s.ends.Remove(k)
		}
	}
}

func (s *seenBans) left(c *limit.Charge, now time.Time) time.Duration {
	if ban, found := s.ends.Get(banKey(c.Policy.Name, c.ID)); found {
		return max(ban.ends.Sub(now), 0)
	}
	return 0
}

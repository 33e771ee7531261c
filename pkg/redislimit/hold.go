package redislimit

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"extauthz/pkg/limit"
)

// maxHeld bounds the requests that wait for their turn in leaky buckets.
const maxHeld = 256

// holds keeps the requests that wait for their turn.
type holds struct {
	count    atomic.Int64
	released chan struct{}
	release  func()
}

func newHolds() *holds {
	h := &holds{released: make(chan struct{})}
	h.release = sync.OnceFunc(func() { close(h.released) })
	return h
}

// ReleaseHeld lets every request that is held for its turn go on at once, from now on. It is for shutting down.
func (l *Limiter) ReleaseHeld() { l.holds.release() }

// mayHold reports whether a charge can make its request wait.
func mayHold(c limit.Charge) bool {
	for _, l := range c.Limits {
		if l.Algorithm == limit.LeakyBucket && l.MaxDelay > 0 {
			return !c.Policy.Shadow
		}
	}
	return false
}

// wait waits for a request's turn, but lets it go in time for ctx's deadline.
func (h *holds) wait(ctx context.Context, turn time.Duration) error {
	if deadline, bounded := ctx.Deadline(); bounded {
		turn = min(turn, time.Until(deadline)/8*7)
	}
	select {
	case <-time.After(turn):
	case <-h.released:
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

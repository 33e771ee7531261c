// Package redislimit decides whether a request may have what it is charged, by counters in Redis
// that any number of processes share.
//
// A request is charged to every limit or to none. Calls that overlap share one script call, and a
// denial is remembered for up to a second, so a flood costs Redis next to nothing. While Redis is
// away, each charge is decided by its policy's OnError. Without Redis, the same script runs in
// this process.
package redislimit

import (
	"cmp"
	"crypto/tls"
	"errors"
	"log/slog"
	"math/rand/v2"
	"strings"
	"time"
)

// Defaults for [Options].
const (
	DefaultPrefix  = "extauthz:"
	DefaultTimeout = 100 * time.Millisecond
)

// Options configure a [Limiter]. The zero value counts in this process.
type Options struct {
	// URL is a redis://, rediss:// or unix:// address. A cluster is found by itself. The parameter
	// master_name makes the address a sentinel's, and each addr parameter adds an address.
	URL string
	// Prefix starts every key's name. Limiters share counters if they share a prefix.
	Prefix string
	// Timeout is how long a request waits for Redis, if its own deadline allows.
	Timeout time.Duration
	// TLS gives a rediss:// URL its root CAs and client certificates.
	TLS *tls.Config
	// Password, if set, is asked for Redis's password at each new connection.
	Password func() (string, error)
	// Now, if set, simulates time: it replaces both this process's clock and Redis's. Requests
	// are then not held for their turn, and counters in this process are never evicted.
	Now func() time.Time
	// Log gets a line at each change in Redis's state.
	Log *slog.Logger
	// OnBatch, if set, is told how many jobs each trip to Redis carries. It must not block.
	OnBatch func(jobs int)
}

// A Limiter decides charges. It is safe for concurrent use.
type Limiter struct {
	now       func() time.Time
	simulated bool
	timeout   time.Duration

	jobs   jobPool
	remote *remote // nil without Redis
	local  *local
	// instance marks receipts from local, which no other process can settle.
	instance uint64

	denials  *denials
	bans     *seenBans
	handBans handBans
	holds    *holds
}

// New returns a Limiter. It waits briefly for Redis, but an absent Redis is no error: the Limiter
// decides without it until it comes.
func New(o Options) (*Limiter, error) {
	o.Prefix, o.Timeout = cmp.Or(o.Prefix, DefaultPrefix), cmp.Or(o.Timeout, DefaultTimeout)
	if strings.ContainsAny(o.Prefix, "{}") {
		return nil, errors.New("the Redis prefix must not contain { or }: braces choose a cluster slot")
	}
	if o.Timeout < 0 {
		return nil, errors.New("the Redis timeout must be above zero")
	}
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	if o.OnBatch == nil {
		o.OnBatch = func(int) {}
	}
	l := &Limiter{
		now: time.Now, timeout: o.Timeout, instance: rand.Uint64() | 1,
		denials: newDenials(), bans: newSeenBans(), holds: newHolds(),
	}
	budget := embeddedBudget
	if o.URL != "" {
		remote, err := newRemote(o, &l.jobs)
		if err != nil {
			return nil, err
		}
		l.remote, budget = remote, fallbackBudget
	}
	if o.Now != nil {
		l.now, l.simulated, budget = o.Now, true, 0
	}
	l.local = newLocal(budget, l.now)
	l.watchHandBans()
	return l, nil
}

// Close releases the connections to Redis. Later calls are decided as if Redis were away.
func (l *Limiter) Close() error {
	if l.remote == nil {
		return nil
	}
	return l.remote.close()
}

// Status is a Limiter's health.
type Status struct {
	// Store is "embedded", "redis", "sentinel" or "cluster".
	Store string
	// Up is false while any request may be decided without Redis.
	Up bool
	// Nodes has the Redis server, or each shard of a cluster.
	Nodes []NodeStatus
	// LocalBytes is about how much memory the counters in this process take.
	LocalBytes uint64
	// Evictions counts those that were dropped early, for want of room.
	Evictions uint64
}

// NodeStatus is one Redis server's health.
type NodeStatus struct {
	Address string
	// Problem is empty if the server is in use. It never holds a password.
	Problem string
	// Since is when Problem last changed.
	Since time.Time
}

// Status reports the Limiter's health. It asks nothing of Redis.
func (l *Limiter) Status() Status {
	s := Status{Store: "embedded", Up: true}
	s.LocalBytes, s.Evictions = l.local.usage()
	if l.remote != nil {
		s.Store, s.Nodes = l.remote.status()
	}
	for _, node := range s.Nodes {
		s.Up = s.Up && node.Problem == ""
	}
	return s
}

package redislimit

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"extauthz/pkg/limit"
)

var errNotConnected = errors.New("not connected yet")

// remote is Redis, of any topology. It finds each job its shard; one server is a single shard.
type remote struct {
	target *target
	jobs   *jobPool
	ctx    context.Context // ends at close
	cancel context.CancelFunc
	tasks  sync.WaitGroup

	// connecting is the health to report until link is set.
	connecting *health
	link       atomic.Pointer[link]

	mu     sync.Mutex // serialises changes to shards, and starting tasks with closing
	shards sync.Map   // a server's address to its *shard
}

func newRemote(o Options, jobs *jobPool) (*remote, error) {
	target, err := parseTarget(o)
	if err != nil {
		return nil, err
	}
	r := &remote{target: target, jobs: jobs, connecting: newHealth(target.seeds[0], o.Log)}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	tried := make(chan struct{})
	r.tasks.Go(func() { r.connect(sync.OnceFunc(func() { close(tried) })) })
	select {
	case <-tried:
	case <-time.After(max(time.Second, o.Timeout)):
	}
	return r, nil
}

// connect tries until it has a link, and calls tried after each attempt.
func (r *remote) connect(tried func()) {
	defer tried()
	k, err := r.target.connect(r.ctx)
	for ; err != nil; k, err = r.target.connect(r.ctx) {
		if r.ctx.Err() == nil {
			r.connecting.fail(err)
		}
		tried()
		if !pause(r.ctx, probeWhileDown) {
			return
		}
	}

	if k.cluster == nil {
		k.only = r.startShard(k, r.connecting, limit.ID{})
	} else {
		// A spread of made-up callers meets every shard, so that each is watched before it has traffic.
		for n := range 256 {
			sum := sha256.Sum256([]byte{byte(n)})
			_, _ = r.shardFor(k, limit.ID(sum[:len(limit.ID{})])) // a slot with no owner has no shard to watch
		}
	}
	r.link.Store(k)
	for _, s := range r.shards.Range {
		s.(*shard).probe()
	}
}

// maybeCluster is true until the server is known not to be one.
func (r *remote) maybeCluster() bool {
	k := r.link.Load()
	return k == nil || k.cluster != nil
}

// do runs a job, and waits for its reply until deadline. After an error it may or may not have run.
func (r *remote) do(j *job, deadline time.Time) ([]int64, error) {
	k := r.link.Load()
	if k == nil {
		return nil, r.connecting.errOr(errNotConnected)
	}
	for {
		s, err := r.shardFor(k, j.keys[0].id)
		if err != nil {
			return nil, err
		}
		reply, err := s.do(j, deadline)
		// A slot that is on the move refuses before the script runs, so asking again is safe.
		const retryAfter = 2 * time.Millisecond
		if !slotMoving(err) || time.Until(deadline) < 2*retryAfter {
			return reply, err
		}
		time.Sleep(retryAfter)
	}
}

// aside runs a job of the Limiter's own by itself, so that it neither waits behind requests nor counts as one.
func (r *remote) aside(j *job) ([]int64, error) {
	k := r.link.Load()
	if k == nil {
		return nil, errNotConnected
	}
	s, err := r.shardFor(k, j.keys[0].id)
	if err == nil {
		err = s.health.errOr(nil)
	}
	if err != nil {
		return nil, err
	}
	s.runAlone(j)
	return j.reply, j.err
}

func (r *remote) shardFor(k *link, id limit.ID) (*shard, error) {
	if k.only != nil {
		return k.only, nil
	}
	owner, err := k.cluster.MasterForKey(r.ctx, id.String())
	if err != nil {
		return nil, err
	}
	address := owner.Options().Addr
	if s, found := r.shards.Load(address); found {
		return s.(*shard), nil
	}
	return r.startShard(k, newHealth(address, r.target.options.Log), id), nil
}

// startShard starts the shard that h names, unless it has just been started. It owns the sample id.
func (r *remote) startShard(k *link, h *health, sample limit.ID) *shard {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := &shard{remote: r, link: k, health: h, sample: sample, queue: newQueue(r.target.options.Timeout)}
	if running, found := r.shards.LoadOrStore(h.address, s); found {
		return running.(*shard)
	}
	if r.ctx.Err() == nil {
		ctx, stop := context.WithCancel(r.ctx)
		for worker := range mostTrips {
			r.tasks.Go(func() { s.work(ctx, worker) })
		}
		r.tasks.Go(func() {
			defer stop()
			s.watch(ctx)
		})
	}
	return s
}

func (r *remote) status() (store string, nodes []NodeStatus) {
	k := r.link.Load()
	switch {
	case r.target.sentinel != nil:
		store = "sentinel"
	case k != nil && k.cluster != nil:
		store = "cluster"
	default:
		store = "redis"
	}
	if k == nil {
		node := r.connecting.status()
		node.Problem = describe(r.connecting.errOr(errNotConnected))
		return store, []NodeStatus{node}
	}
	for _, s := range r.shards.Range {
		nodes = append(nodes, s.(*shard).health.status())
	}
	slices.SortFunc(nodes, func(a, b NodeStatus) int { return strings.Compare(a.Address, b.Address) })
	return store, nodes
}

func (r *remote) close() error {
	r.mu.Lock()
	r.cancel()
	r.mu.Unlock()
	r.tasks.Wait()
	if k := r.link.Swap(nil); k != nil {
		return (*k.client.Load()).Close()
	}
	return nil
}

// pause reports whether d passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

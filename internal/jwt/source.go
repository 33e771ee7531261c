package jwt

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"sync/atomic"
	"time"
)

const (
	urlRefresh  = 5 * time.Minute
	fileRefresh = 2 * time.Second

	// minGap is the least time between two fetches that tokens can bring about, whatever they say.
	minGap = 10 * time.Second

	// After a failure the pause doubles from firstRetry up to minGap.
	firstRetry = 250 * time.Millisecond
)

// A source keeps the keys of one location fresh.
type source struct {
	at     location
	client *http.Client
	log    *slog.Logger
	ctx    context.Context
	stop   context.CancelFunc
	state  atomic.Pointer[state]
	loaded chan struct{} // closed once there are keys
	wanted chan struct{} // holds a request for an early refresh
}

// A state is never changed once stored.
type state struct {
	keys    []*key // the last good ones; empty until the first load
	failure string // of the latest load
}

func newSource(ctx context.Context, at location, client *http.Client, log *slog.Logger) *source {
	s := &source{at: at, client: client, log: log, loaded: make(chan struct{}), wanted: make(chan struct{}, 1)}
	s.ctx, s.stop = context.WithCancel(ctx)
	s.state.Store(&state{})
	return s
}

// hurry asks for a refresh as soon as minGap allows. It never blocks.
func (s *source) hurry() {
	select {
	case s.wanted <- struct{}{}:
	default:
	}
}

// run loads the keys again and again until the source is stopped.
func (s *source) run() {
	for retry := firstRetry; s.ctx.Err() == nil; {
		if !s.load() {
			s.pause(retry, nil)
			retry = min(2*retry, minGap)
			continue
		}
		retry = firstRetry
		if s.at.file != "" {
			s.pause(fileRefresh, nil)
		} else {
			s.pause(minGap, nil)
			s.pause(urlRefresh-minGap, s.wanted)
		}
	}
}

func (s *source) pause(d time.Duration, cutShort <-chan struct{}) {
	select {
	case <-time.After(d):
	case <-cutShort:
	case <-s.ctx.Done():
	}
}

// load reads the keys once and reports whether that worked. It logs only what has changed.
func (s *source) load() bool {
	old := s.state.Load()
	keys, err := s.read(old.keys)
	if s.ctx.Err() != nil {
		return false
	}
	if err != nil {
		s.state.Store(&state{keys: old.keys, failure: err.Error()})
		if old.failure == "" { // Not the text, which may hold a new port number each time.
			s.log.Warn("cannot load JWT keys; will keep trying", "error", err, "keys_kept", len(old.keys))
		}
		return false
	}
	s.state.Store(&state{keys: keys})
	if len(old.keys) == 0 {
		close(s.loaded)
	}
	isNew := func(k *key) bool { return !slices.Contains(old.keys, k) }
	if old.failure != "" || len(keys) != len(old.keys) || slices.ContainsFunc(keys, isNew) {
		s.log.Info("loaded JWT keys", "keys", len(keys))
	}
	return true
}

func (s *source) read(known []*key) ([]*key, error) {
	data, err := s.at.read(s.ctx, s.client)
	if err != nil {
		return nil, err
	}
	// A secret that anyone can fetch would let anyone sign.
	return parseKeys(data, s.at.file != "", known)
}

// Package jwt verifies bearer tokens against their issuers' published keys, for proxies that call
// extauthz before they check tokens themselves.
//
// Keys load in the background, so verifying never waits for a key server. Nothing here logs a
// token, or the address of a key server, which may hold credentials.
package jwt

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"extauthz/pkg/rules"
)

// ErrNoKeys means that a token cannot be judged, through no fault of its bearer.
var ErrNoKeys = errors.New("the signing keys of the token's issuer have never loaded")

// A Verifier turns tokens into verified claims. It is safe for concurrent use.
type Verifier struct {
	log     *slog.Logger
	now     func() time.Time
	client  *http.Client
	cache   *cache
	issuers atomic.Pointer[[]*issuer]

	mu      sync.Mutex // guards sources, and orders writes to issuers
	sources map[location]*source
	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// An issuer is one entry of the rules' jwt list. It outlives a reload that leaves it unchanged,
// and so do the cached tokens that point to it.
type issuer struct {
	name      string
	audiences []string
	source    *source
}

// New returns a Verifier that trusts no issuer yet. It judges tokens' lifetimes by now.
func New(log *slog.Logger, now func() time.Time) *Verifier {
	v := &Verifier{log: log, now: now, client: newClient(), cache: newCache()}
	v.ctx, v.cancel = context.WithCancel(context.Background())
	v.issuers.Store(new([]*issuer))
	return v
}

// SetIssuers replaces the trusted issuers, and returns without waiting for their keys. Keys already
// loaded from the same URL or file are kept. From its return, no token passes on the old settings.
func (v *Verifier) SetIssuers(settings []rules.Issuer) {
	v.mu.Lock()
	defer v.mu.Unlock()
	old := *v.issuers.Load()
	issuers := make([]*issuer, len(settings))
	sources := map[location]*source{}
	for i, s := range settings {
		at := location{url: s.JWKSURL, file: s.JWKSFile}
		if sources[at] == nil {
			sources[at] = v.sourceLocked(at, s.Issuer)
		}
		issuers[i] = &issuer{name: s.Issuer, audiences: slices.Clone(s.Audiences), source: sources[at]}
		if same := slices.IndexFunc(old, issuers[i].equal); same >= 0 {
			issuers[i] = old[same]
		}
	}
	v.issuers.Store(&issuers)
	for at, s := range v.sources {
		if sources[at] == nil {
			s.stop()
		}
	}
	v.sources = sources
}

// sourceLocked returns the running source for a location, and starts one if there is none.
func (v *Verifier) sourceLocked(at location, issuer string) *source {
	if s := v.sources[at]; s != nil {
		return s
	}
	s := newSource(v.ctx, at, v.client, v.log.With("issuer", issuer))
	v.running.Go(s.run)
	return s
}

func (i *issuer) equal(o *issuer) bool {
	return i.name == o.name && i.source == o.source && slices.Equal(i.audiences, o.audiences)
}

// Verify returns a token's claims, with numbers as json.Number, or nil if the token fails any check.
// The claims are shared between calls and must not be changed. The only error is ErrNoKeys.
//
// Verify keeps no reference to the token's bytes.
func (v *Verifier) Verify(raw string) (map[string]any, error) {
	issuers := *v.issuers.Load()
	if len(issuers) == 0 || len(raw) > maxTokenSize {
		return nil, nil
	}
	// Many verifiers accept a padded signature. Padding must not hide a caller's claims from us alone.
	raw = strings.TrimRight(raw, "=")
	now := v.now()
	if p := v.cache.get(raw); p != nil {
		if p.stillHolds(issuers, now) {
			return p.claims, nil
		}
		v.cache.remove(raw)
	}
	p, err := verify(raw, issuers, now)
	if p == nil {
		return nil, err
	}
	v.cache.add(raw, p)
	return p.claims, nil
}

// Wait returns once every issuer has keys, or when ctx ends.
func (v *Verifier) Wait(ctx context.Context) {
	for _, i := range *v.issuers.Load() {
		select {
		case <-i.source.loaded:
		case <-i.source.ctx.Done():
		case <-ctx.Done():
		}
	}
}

// Status is the state of one issuer's keys.
type Status struct {
	Issuer    string `json:"issuer"`
	Loaded    bool   `json:"loaded"`               // keys have loaded at least once, and are in use
	Keys      int    `json:"keys"`                 // how many
	LastError string `json:"last_error,omitempty"` // why the latest load failed; empty if it worked
}

// Status reports on each issuer, in the order given to SetIssuers.
func (v *Verifier) Status() []Status {
	var all []Status
	for _, i := range *v.issuers.Load() {
		s := i.source.state.Load()
		all = append(all, Status{Issuer: i.name, Loaded: len(s.keys) > 0, Keys: len(s.keys), LastError: s.failure})
	}
	return all
}

// Close stops loading keys. Verify goes on working with those that it has.
func (v *Verifier) Close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.cancel()
	v.running.Wait()
	v.client.CloseIdleConnections()
}

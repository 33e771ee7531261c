// Package load drives a rate limiter over gRPC as Envoy does, or through Envoy over HTTP/1.1.
//
// It writes frames itself, so that on a small machine it costs far less than the server that it
// measures. It accepts loopback addresses only, and every run ends by itself.
package load

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// patience is how long a run waits for a connection, and for its last answers.
const patience = 10 * time.Second

// A Load is whom to call, how hard and for how long.
type Load struct {
	Addr string      // a loopback IP address and port
	TLS  *tls.Config // nil for cleartext
	Call Call

	Keys    int  // callers, numbered from 0; at least 1
	InOrder bool // callers take turns, instead of being drawn at random

	InFlight int     // calls kept in flight; 0 means 128
	Rate     float64 // if set, calls a second on a schedule, answered or not; gRPC only

	Warmup   time.Duration // sent, but not timed
	Duration time.Duration // timed
	Calls    int           // if set, the run ends early after this many
}

// A run is the state that a Load's connections share.
type run struct {
	Load
	from, until time.Time
	started     atomic.Int64
	callers     []Caller
}

// Run sends the load, and waits for the answers still due. An error means that a connection broke;
// the Result then holds what happened before.
func (l Load) Run() (*Result, error) {
	if addr, err := netip.ParseAddrPort(l.Addr); err != nil || !addr.Addr().IsLoopback() {
		return &Result{}, fmt.Errorf("%q is not a loopback address and port", l.Addr)
	}
	if l.Keys < 1 || l.Duration <= 0 {
		return &Result{}, errors.New("a load needs Keys and a Duration")
	}
	l.InFlight = cmp.Or(l.InFlight, 128)
	// Envoy opens a connection for each of its workers.
	conns, drive := min(2, l.InFlight), driveGRPC
	if l.Call.method == "" {
		conns, drive = l.InFlight, driveHTTP
	}

	r := &run{Load: l, callers: make([]Caller, l.Keys)}
	start := time.Now()
	r.from, r.until = start.Add(l.Warmup), start.Add(l.Warmup+l.Duration)
	workers := make([]worker, conns)
	var group errgroup.Group
	for i := range workers {
		w := &workers[i]
		*w = worker{run: r, random: rand.New(rand.NewPCG(uint64(i), 1)), message: bytes.Clone(l.Call.template)}
		w.inFlight, w.rate = (l.InFlight+i)/conns, l.Rate/float64(conns)
		group.Go(func() error { return w.connect(drive) })
	}
	err := group.Wait()

	result := &Result{Callers: r.callers, Elapsed: time.Since(start)}
	result.Timed = min(l.Duration, result.Elapsed-l.Warmup)
	for i := range workers {
		result.add(&workers[i].tally)
	}
	return result, err
}

// A worker is one connection's part of a run.
type worker struct {
	*run
	tally
	random   *rand.Rand
	message  []byte
	inFlight int
	rate     float64
}

func (w *worker) connect(drive func(*worker, net.Conn) error) error {
	conn, err := net.DialTimeout("tcp", w.Addr, patience)
	if err != nil {
		return err
	}
	if w.TLS != nil {
		conn = tls.Client(conn, w.TLS)
	}
	defer func() { _ = conn.Close() }()
	if err := conn.SetDeadline(w.until.Add(patience)); err != nil {
		return err
	}
	return drive(w, conn)
}

// A pending is a call that awaits its answer.
type pending struct {
	key  int
	sent time.Time
}

// next writes the next call into w.message, unless the run is over. The call counts as failed until
// it is settled.
func (w *worker) next() (p pending, ok bool) {
	n := int(w.started.Add(1)) - 1
	p = pending{key: n % w.Keys, sent: time.Now()}
	if !p.sent.Before(w.until) || (w.Calls > 0 && n >= w.Calls) {
		return p, false
	}
	if !w.InOrder {
		p.key = w.random.IntN(w.Keys)
	}
	w.Call.setKey(w.message, p.key)
	w.Failed++
	return p, true
}

// settle records that a call was allowed or denied.
func (w *worker) settle(p pending, allowed bool) {
	w.Failed--
	if allowed {
		w.Allowed++
		atomic.AddUint32(&w.callers[p.key].Allowed, 1)
	} else {
		w.Denied++
		atomic.AddUint32(&w.callers[p.key].Denied, 1)
	}
	if now := time.Now(); now.After(w.from) && now.Before(w.until) {
		w.time(now.Sub(p.sent))
	}
}

// Package sidecar is `extauthz serve`: it joins the parts, opens the listeners, and stops in order.
package sidecar

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"extauthz/internal/admin"
	"extauthz/internal/authz"
	"extauthz/internal/engine"
	"extauthz/internal/heapfloor"
	"extauthz/internal/jwt"
	"extauthz/internal/monitor"
	"extauthz/internal/reload"
	"extauthz/pkg/rules"
)

// keyPatience is how long readiness waits for the first JWT keys.
const keyPatience = 5 * time.Second

type sidecar struct {
	Config
	watcher  *reload.Watcher
	verifier *jwt.Verifier
	engine   *engine.Engine
	monitor  *monitor.Monitor
	checks   *authz.Server
	ready    atomic.Bool
}

// Run serves until ctx ends, then answers the calls in flight and returns.
func Run(ctx context.Context, c Config) error {
	hup := make(chan os.Signal, 1)
	signal.Notify(hup, syscall.SIGHUP)
	redis.SetLogger(redisLog{c.Log})
	defer heapfloor.Raise()()

	watcher, set, err := reload.NewWatcher(c.Rules)
	if err != nil {
		return err
	}
	hasher, err := ReadHasher(c.KeySecretFile)
	if err != nil {
		return err
	}
	listenerTLS, err := c.listenerTLS()
	if err != nil {
		return err
	}
	s := &sidecar{Config: c, watcher: watcher, verifier: jwt.New(c.Log, time.Now)}
	defer s.verifier.Close()
	s.verifier.SetIssuers(set.Issuers())
	// The monitor needs the limiter, and so comes later. No batch comes before the listeners open.
	limiter, err := c.newLimiter(func(jobs int) { s.monitor.ObserveBatch(jobs) })
	if err != nil {
		return err
	}
	defer func() { _ = limiter.Close() }()
	s.engine = engine.New(set, limiter, hasher)
	if s.monitor, err = monitor.New(ctx, monitor.Options{Engine: s.engine, Verifier: s.verifier, Log: c.Log, Version: c.Version}); err != nil {
		return err
	}
	defer s.monitor.Close()
	s.checks = authz.NewServer(authz.Options{
		Engine: s.engine, Verify: s.verifier.Verify, OnCheck: s.monitor.ObserveCheck, OnReport: s.monitor.ObserveReport,
		Log: c.Log, TLS: listenerTLS,
	})
	return s.serve(ctx, hup)
}

func (s *sidecar) serve(ctx context.Context, hup <-chan os.Signal) error {
	adminListener, adminHandler, err := s.openAdmin()
	if err != nil {
		return err
	}
	metricsListener, err := listenTCP("--metrics", s.Metrics)
	if err != nil {
		return err
	}
	checkListener, checkAddress, err := listenForChecks(s.Listen)
	if err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	adminServer, metricsServer := serveHTTP(group, adminListener, adminHandler), serveHTTP(group, metricsListener, s.probes())
	group.Go(func() error { return s.checks.Serve(checkListener) })
	go s.monitor.Run(ctx)
	go s.watcher.Run(ctx, hup, s.reloaded)
	s.Log.Info("serving", "listen", checkAddress, "metrics", metricsListener.Addr().String(), "admin", adminListener.Addr().String(),
		"rules", len(s.engine.Rules().Rules()), "store", s.engine.Limiter.Status().Store, "version", s.Version)

	keysWait, cancel := context.WithTimeout(ctx, keyPatience)
	defer cancel()
	s.verifier.Wait(keysWait)
	s.ready.Store(true)
	s.checks.Ready()

	<-ctx.Done()
	s.Log.Info("stopping")
	s.ready.Store(false)
	s.checks.Stop()
	return errors.Join(adminServer.Close(), metricsServer.Close(), group.Wait())
}

func (s *sidecar) openAdmin() (net.Listener, http.Handler, error) {
	token, err := ReadAdminToken(s.AdminTokenFile)
	if err != nil {
		return nil, nil, err
	}
	l, err := listenTCP("--admin", s.Admin)
	if err != nil {
		return nil, nil, err
	}
	if token == "" && !l.Addr().(*net.TCPAddr).IP.IsLoopback() {
		_ = l.Close()
		return nil, nil, ConfigError{fmt.Errorf("--admin %s is off loopback, so it needs a token: give --admin-token-file", s.Admin)}
	}
	return l, admin.NewHandler(admin.Options{Engine: s.engine, Monitor: s.monitor, Verify: s.verifier.Verify, Token: token, Log: s.Log}), nil
}

func (s *sidecar) reloaded(set *rules.Set, err error) {
	if err != nil {
		s.Log.Error("keeping the current rules", "error", err)
	} else {
		s.verifier.SetIssuers(set.Issuers())
		s.engine.SetRules(set)
		s.Log.Info("rules reloaded", "rules", len(set.Rules()))
	}
	s.monitor.ObserveReload(err)
}

// probes is the metrics listener's handler. Readiness never depends on Redis.
func (s *sidecar) probes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", s.monitor.MetricsHandler())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !s.ready.Load() {
			http.Error(w, "waiting for JWT keys, or stopping", http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	})
	return mux
}

func serveHTTP(group *errgroup.Group, l net.Listener, handler http.Handler) *http.Server {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	group.Go(func() error {
		if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	return server
}

package main

import (
	"net"
	"os"
	"os/exec"

	"extauthz/internal/bench/load"
	"extauthz/internal/testbed"
	"extauthz/internal/testbed/faults"
)

// A setup is the processes of one run, ready for load.
type setup struct {
	load    load.Load // where to send what
	limiter *testbed.Process
	sidecar *testbed.Sidecar // if the limiter is ours
	redises []*testbed.Redis
}

func (b bench) deploy(t testbed.T, r run) *setup {
	var s *setup
	switch r.server {
	case ours:
		s = startOurs(t, r.workload)
	case peer:
		s = startPeer(t, b.peer, r.workload)
	case limitador:
		s = startLimitador(t, b.limitador, r.workload)
	case nothing:
		s = startNothing(t, r.workload)
	}
	if r.envoy {
		s.load = load.Load{Addr: startEnvoy(t, r.server, s.load.Addr), Call: load.HTTP(r.request)}
	}
	return s
}

// startOurs starts extauthz with no flag that the workload does not need.
func startOurs(t testbed.T, w *workload) *setup {
	s := &setup{}
	rules, request := w.rules(), w.request
	if w.tokenSize > 0 {
		var trust string
		trust, request.Tokens = issueTokens(t, w.callers(), w.tokenSize)
		rules += trust
	}
	flags := s.startStore(t, w)
	s.sidecar = testbed.StartSidecar(t, testbed.WriteFile(t, "rules.yaml", rules), flags...)
	testbed.Eventually(t, "extauthz to be ready", func() bool {
		_, err := get("http://" + s.sidecar.Metrics + "/readyz")
		return err == nil
	})
	s.limiter, s.load.Addr, s.load.Call = s.sidecar.Process, s.sidecar.Listen, load.Check(request)
	return s
}

// startStore starts a workload's Redis servers, and returns the flags that lead extauthz to them.
func (s *setup) startStore(t testbed.T, w *workload) []string {
	switch w.store {
	case embedded:
		return nil
	case cluster:
		c := testbed.StartCluster(t, 0)
		s.redises = c.Nodes
		return []string{"--redis", c.URL()}
	case overTLS:
		certs := testbed.NewCerts(t)
		redis := testbed.StartRedisTLS(t, certs)
		s.redises = []*testbed.Redis{redis.Redis}
		s.load.TLS = certs.Client()
		s.load.TLS.ServerName, s.load.TLS.NextProtos = "127.0.0.1", []string{"h2"}
		return []string{
			"--redis", redis.URL(), "--redis-ca", certs.CA, "--redis-cert", certs.ClientCert, "--redis-key", certs.ClientKey,
			"--tls-cert", certs.ServerCert, "--tls-key", certs.ServerKey,
		}
	}
	redis := testbed.StartRedis(t)
	s.redises = []*testbed.Redis{redis}
	return []string{"--redis", "redis://" + w.wayTo(t, redis)}
}

// wayTo returns an address that leads to Redis, at the workload's distance.
func (w *workload) wayTo(t testbed.T, redis *testbed.Redis) string {
	if w.distance == 0 {
		return redis.Addr
	}
	proxy := faults.StartProxy(t, redis.Addr)
	proxy.Delay(w.distance)
	return proxy.Addr
}

func startNothing(t testbed.T, w *workload) *setup {
	self, err := os.Executable()
	testbed.Must(t, err)
	cmd, addr := exec.Command(self), testbed.FreeAddr(t)
	cmd.Env = []string{nothingVariable + "=" + addr}
	return startServer(t, cmd, addr, load.Check(w.request))
}

func startServer(t testbed.T, cmd *exec.Cmd, addr string, call load.Call) *setup {
	p := testbed.StartCmd(t, cmd)
	testbed.Eventually(t, cmd.Path+" to listen", func() bool {
		if p.Exited() {
			t.Fatalf("%s exited", cmd.Path)
		}
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	})
	return &setup{limiter: p, load: load.Load{Addr: addr, Call: call}}
}

// listen returns a loopback listener that lasts as long as the run.
func listen(t testbed.T) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	testbed.Must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

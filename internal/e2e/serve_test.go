package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	auth "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	health "google.golang.org/grpc/health/grpc_health_v1"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	"extauthz/internal/authz"
	"extauthz/internal/testbed"
)

var freePorts = []string{"--listen", "127.0.0.1:0", "--metrics", "127.0.0.1:0", "--admin", "127.0.0.1:0"}

func TestServeRefusesToStart(t *testing.T) {
	t.Parallel()
	good, empty := rulesFile(t, "rules: []"), testbed.WriteFile(t, "empty", "\n")
	for _, c := range []struct {
		flags []string
		code  int
		says  string
	}{
		{nil, 2, `"rules"`},
		{[]string{"--rules", rulesFile(t, "rules:\n  - name: a\n    limits: 1/s\n")}, 1, "rules.yaml:3:5:"},
		{[]string{"--rules", good, "--redis", "redis://:pass/word@redis"}, 2, "percent-encoded"},
		{[]string{"--rules", good, "--redis-password-file", good}, 2, "--redis is not"},
		{[]string{"--rules", good, "--key-secret-file", empty}, 1, "is empty"},
		{[]string{"--rules", good, "--key-secret-file", good}, 1, "at least 16"},
		{[]string{"--rules", good, "--admin", "0.0.0.0:0"}, 2, "needs a token"},
		{[]string{"--rules", good, "--listen", "9191"}, 2, "HOST:PORT"},
		{[]string{"--rules", good, "--listen", "unix:" + good}, 1, "address already in use"},
		{[]string{"--rules", good, "--tls-client-ca", good}, 2, "needs --tls-cert"},
	} {
		p := testbed.Start(t, testbed.Binary(t), append(append([]string{"serve"}, freePorts...), c.flags...)...)
		if code := p.Wait(); code != c.code || !strings.Contains(p.Output(), c.says) || strings.Contains(p.Output(), "pass/word") {
			t.Errorf("%v: exit %d with %q; want %d with %q", c.flags, code, p.Output(), c.code, c.says)
		}
	}
}

func TestEnvironmentSocketHealthAndReflection(t *testing.T) {
	t.Parallel()
	socket := "unix:" + filepath.Join(t.TempDir(), "s")
	start := func() *testbed.Sidecar {
		command := exec.Command(testbed.Binary(t), append([]string{"serve"}, freePorts[2:]...)...)
		command.Env = append(os.Environ(), "EXTAUTHZ_RULES="+rulesFile(t, fmt.Sprintf(perKey, "1/hour")), "EXTAUTHZ_LISTEN="+socket, "EXTAUTHZ_ADMIN=the flag wins")
		return testbed.AwaitSidecar(testbed.StartCmd(t, command))
	}
	start().Kill() // which leaves the socket behind
	conn := dial(t, start().Listen, nil)

	testbed.Eventually(t, "health", func() bool {
		reply, _ := health.NewHealthClient(conn).Check(t.Context(), &health.HealthCheckRequest{})
		return reply.GetStatus() == health.HealthCheckResponse_SERVING
	})
	stream, err := reflection.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context())
	testbed.Must(t, err)
	testbed.Must(t, stream.Send(&reflection.ServerReflectionRequest{
		MessageRequest: &reflection.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: "envoy.service.auth.v3.Authorization"},
	}))
	if reply, err := stream.Recv(); len(reply.GetFileDescriptorResponse().GetFileDescriptorProto()) == 0 {
		t.Errorf("reflection gave %v, %v", reply, err)
	}

	client := auth.NewAuthorizationClient(conn)
	for _, want := range []codes.Code{codes.OK, codes.ResourceExhausted} {
		if reply, err := client.Check(t.Context(), &auth.CheckRequest{}); err != nil || codes.Code(reply.GetStatus().GetCode()) != want {
			t.Errorf("a Check with no HTTP part got %v, %v", reply, err)
		}
	}
	if got, _, err := check(t.Context(), conn, "/", strings.Repeat("k", authz.MaxCheckSize-100)); got != 200 {
		t.Errorf("the largest Check got %d, %v", got, err)
	}
	if _, _, err := check(t.Context(), conn, "/", strings.Repeat("k", authz.MaxCheckSize)); status.Code(err) != codes.ResourceExhausted {
		t.Errorf("a Check past the limit got %v", err)
	}
}

func TestTLSOnBothSidesWithRenewal(t *testing.T) {
	t.Parallel()
	old, renewed, redisCerts := testbed.NewCerts(t), testbed.NewCerts(t), testbed.NewCerts(t)
	redis := testbed.StartRedisTLS(t, redisCerts, "--requirepass", "first")
	password := testbed.WriteFile(t, "password", "stale\n")
	s := testbed.StartSidecar(t, rulesFile(t, `rules: [{name: api, limit: 1000/s, on_error: deny}]`),
		"--tls-cert", old.ServerCert, "--tls-key", old.ServerKey, "--tls-client-ca", old.CA,
		"--redis", redis.URL(), "--redis-timeout", "20s", "--redis-password-file", password,
		"--redis-ca", redisCerts.CA, "--redis-cert", redisCerts.ClientCert, "--redis-key", redisCerts.ClientKey)
	answer := func(c *testbed.Certs, anonymous bool) int {
		config := c.Client()
		if anonymous {
			config.Certificates = nil
		}
		got, _, _ := check(t.Context(), dial(t, s.Listen, credentials.NewTLS(config)), "/", "k")
		return got
	}
	if known, unknown := answer(old, false), answer(old, true); known != 503 || unknown != 0 {
		t.Fatalf("with a client certificate got %d, and without one %d", known, unknown)
	}
	testbed.Must(t, os.WriteFile(password, []byte("first\r\n"), 0o600))
	s.WaitFor("redis is up")

	testbed.Must(t, os.Rename(renewed.ServerCert, old.ServerCert))
	if got := answer(old, false); got != 200 {
		t.Errorf("halfway through a renewal got %d", got)
	}
	testbed.Must(t, os.Rename(renewed.ServerKey, old.ServerKey))
	testbed.Must(t, os.Rename(renewed.CA, old.CA))
	if after, before := answer(renewed, false), answer(old, false); after != 200 || before != 0 {
		t.Errorf("after the renewal the new CA's client got %d, and the old one's %d", after, before)
	}
}

func TestStopAnswersTheCallsInFlight(t *testing.T) {
	s := startStack(t, rulesFile(t, `rules:
  - {name: reported, match: {path: /reported}, limit: 9/hour, after_response: {count: [401]}}
  - {name: api, match: {path: /}, limit: 20/hour}`), plainEnvoy, nil)
	s.gets(s.get("/reported"), 200)
	s.awaitReports(1) // so Envoy holds a log stream open

	// The calls are held in flight by a frozen Redis, until the stop has begun.
	s.redis.Freeze()
	counts := make(chan map[int]int)
	go func() {
		counts <- atOnce(50, func(int) int {
			r, _ := s.Try("GET", "/", "")
			return r.Status
		})
	}()
	testbed.Eventually(t, "the calls to reach the sidecar", func() bool {
		return strings.Count(testbed.NewClient(t, s.sidecar.Admin, "").Get("/debug/pprof/goroutine?debug=2").Body, ".handleCheck(") == 50
	})
	s.sidecar.Signal(syscall.SIGTERM)
	s.sidecar.WaitFor("stopping")
	s.redis.Thaw()
	if got, code := <-counts, s.sidecar.Wait(); got[200] != 20 || got[429] != 30 || code != 0 {
		t.Errorf("got %v, and exit code %d", got, code)
	}
}

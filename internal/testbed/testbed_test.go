package testbed

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
)

func TestRunCleansUpAfterFatalf(t *testing.T) {
	var dir string
	var p *Process
	err := Run(func(t T) {
		dir, p = t.TempDir(), Start(t, "sleep", "60")
		t.Fatalf("stop %d", 1)
		panic("Fatalf returned")
	})
	if err == nil || err.Error() != "stop 1" {
		t.Errorf("error is %v, want stop 1", err)
	}
	if _, err := os.Stat(dir); err == nil || !p.Exited() {
		t.Errorf("left behind: folder %v, process %v", err == nil, !p.Exited())
	}
}

func TestFreePortsDiffer(t *testing.T) {
	given := map[int]bool{}
	for range 1000 {
		port := FreePort(t)
		if given[port] {
			t.Fatalf("port %d was given twice", port)
		}
		given[port] = true
	}
}

func TestMissingServerNamesTheFix(t *testing.T) {
	t.Setenv("REDIS_SERVER", "/no/such/redis")
	err := Run(func(t T) { StartRedis(t) })
	if err == nil || !strings.Contains(err.Error(), "make redis") {
		t.Errorf("error is %v, want the fix", err)
	}
}

func TestLostPortIsRetried(t *testing.T) {
	first := StartRedis(t)
	second, tries := &Redis{Dir: t.TempDir(), Addr: first.Addr}, 0
	StartListening(t, redisReady, func() *Process {
		if tries++; tries > 1 {
			second.Addr = FreeAddr(t)
		}
		return second.start(t)
	})
	if tries < 2 {
		t.Errorf("started on a taken port")
	}
}

func TestRedisRestartsEmptyOnItsPort(t *testing.T) {
	r := StartRedis(t, "--requirepass", "p@ss")
	Must(t, r.Client.Set(t.Context(), "k", "v", 0).Err())
	r.Freeze()
	r.Restart()
	if n, err := r.Client.DBSize(t.Context()).Result(); n != 0 || err != nil {
		t.Errorf("after a restart: %d keys, error %v", n, err)
	}
}

func TestClientSendsRawPathsFromItsSource(t *testing.T) {
	app := StartUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, r.Header.Get("X-Forwarded-For"), " ", r.Host, " ", r.RequestURI)
	})
	down, err := net.Listen("tcp", "127.0.0.1:0") // never answers, so Envoy fails open
	Must(t, err)
	defer func() { _ = down.Close() }()
	c := StartEnvoy(t, "envoy/envoy.yaml", Wiring{Sidecar: down.Addr().String(), Upstream: app}).From("127.0.0.7")
	for _, target := range []string{"/x/..;a//%6cogin?x=1", "//a/../%6cogin?x=%zz"} {
		if got, want := c.Get(target, "Host: example.com").Body, "127.0.0.7 example.com "+target; got != want {
			t.Errorf("the application saw %q, want %q", got, want)
		}
	}
}

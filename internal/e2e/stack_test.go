package e2e

import (
	"context"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"

	auth "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"extauthz/internal/testbed"
)

const (
	plainEnvoy  = "envoy/envoy.yaml"
	bodiesEnvoy = "envoy/bodies.yaml"
	asJSON      = "Content-Type: application/json"
)

// A stack is Envoy, extauthz and Redis in front of an application. Its own client is 127.0.0.2.
type stack struct {
	*testbed.Client
	t       *testing.T
	envoy   *testbed.Envoy
	sidecar *testbed.Sidecar
	redis   *testbed.Redis
}

// startStack serves the rules at a path. config is as for testbed.StartEnvoy, and app may be nil.
func startStack(t *testing.T, rules, config string, app http.HandlerFunc, flags ...string) *stack {
	t.Helper()
	t.Parallel()
	s := &stack{t: t, redis: testbed.StartRedis(t)}
	s.sidecar = testbed.StartSidecar(t, rules, append(onRedis(s.redis), flags...)...)
	s.envoy = testbed.StartEnvoyFor(t, s.sidecar, config, app)
	s.Client = s.envoy.From("127.0.0.2")
	return s
}

// onRedis gives flags under which a busy machine is no outage.
func onRedis(r *testbed.Redis) []string {
	return []string{"--redis", r.URL(), "--redis-timeout", "20s"}
}

func example(name string) string {
	return filepath.Join(testbed.Root(), "testdata", "examples", name, "rules.yaml")
}

func rulesFile(t *testing.T, text string) string { return testbed.WriteFile(t, "rules.yaml", text) }

// gets sends a request once for each status, and checks that they come in that order.
func (s *stack) gets(send func() testbed.Response, want ...int) (last testbed.Response) {
	s.t.Helper()
	var got []int
	for range want {
		last = send()
		got = append(got, last.Status)
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("got %v, want %v; the last answer was %+v", got, want, last)
	}
	return last
}

func (s *stack) get(target string, headers ...string) func() testbed.Response {
	return func() testbed.Response { return s.Get(target, headers...) }
}

func (s *stack) post(target, body string, headers ...string) func() testbed.Response {
	return func() testbed.Response { return s.Do("POST", target, body, headers...) }
}

// passThenDeny is n times 200, then 429.
func passThenDeny(n int) []int { return append(slices.Repeat([]int{200}, n), 429) }

// atOnce calls send from n goroutines, and counts each status.
func atOnce(n int, send func(i int) int) map[int]int {
	var mu sync.Mutex
	var group sync.WaitGroup
	counts := map[int]int{}
	for i := range n {
		group.Go(func() {
			status := send(i)
			mu.Lock()
			defer mu.Unlock()
			counts[status]++
		})
	}
	group.Wait()
	return counts
}

// metric sums the series whose name and labels start with prefix.
func metric(t *testing.T, s *testbed.Sidecar, prefix string) (sum float64) {
	t.Helper()
	page := testbed.NewClient(t, s.Metrics, "").Get("/metrics", "Connection: close").Body
	for _, series := range regexp.MustCompile(`(?m)^`+regexp.QuoteMeta(prefix)+`\S* (\S+)$`).FindAllStringSubmatch(page, -1) {
		value, err := strconv.ParseFloat(series[1], 64)
		testbed.Must(t, err)
		sum += value
	}
	return sum
}

// dial connects straight to a gRPC server, in plain text if creds is nil.
func dial(t *testing.T, addr string, creds credentials.TransportCredentials) *grpc.ClientConn {
	t.Helper()
	if creds == nil {
		creds = insecure.NewCredentials()
	}
	conn, err := grpc.NewClient(addr, grpc.WithTransportCredentials(creds))
	testbed.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// check asks a sidecar about a request with an API key, as Envoy would.
func check(ctx context.Context, conn *grpc.ClientConn, path, key string) (status, retryAfter int, err error) {
	reply, err := auth.NewAuthorizationClient(conn).Check(ctx, &auth.CheckRequest{Attributes: &auth.AttributeContext{
		Request: &auth.AttributeContext_Request{Http: &auth.AttributeContext_HttpRequest{
			Method: "GET", Path: path, Headers: map[string]string{"x-api-key": key},
		}},
	}})
	if err != nil {
		return 0, 0, err
	}
	if reply.GetStatus().GetCode() == 0 {
		return http.StatusOK, 0, nil
	}
	for _, h := range reply.GetDeniedResponse().GetHeaders() {
		if h.GetHeader().GetKey() == "retry-after" {
			retryAfter, err = strconv.Atoi(h.GetHeader().GetValue())
		}
	}
	return int(reply.GetDeniedResponse().GetStatus().GetCode()), retryAfter, err
}

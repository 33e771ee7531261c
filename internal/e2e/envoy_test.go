package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"extauthz/internal/testbed"
)

const perKey = `rules: [{name: api, key: header.x-api-key, limit: %s}]`

func TestRepeatedHeadersInBothOfEnvoysForms(t *testing.T) {
	for _, raw := range []string{"false", "true"} {
		t.Run("raw="+raw, func(t *testing.T) {
			config := strings.Replace(testbed.ReadFile(t, plainEnvoy), "encode_raw_headers: true", "encode_raw_headers: "+raw, 1)
			s := startStack(t, rulesFile(t, fmt.Sprintf(perKey, "1/hour")), config, nil)
			s.gets(s.get("/", "X-Api-Key: k"), 200, 429)
			s.gets(s.get("/", "X-Api-Key: junk", "x-api-key: k"), 429)
			s.gets(s.get("/%00/%ff", "X-Api-Key: odd\xff\xfe"), 200, 429)

			// HTTP/1.1 trims a value, but HTTP/2 can carry its spaces.
			h2 := &http.Transport{Protocols: new(http.Protocols)}
			h2.Protocols.SetUnencryptedHTTP2(true)
			defer h2.CloseIdleConnections()
			for i, values := range [][]string{{"k", " junk1"}, {"junk2", " k"}, {"k ", "\tjunk3"}} {
				request, err := http.NewRequest(http.MethodGet, s.envoy.URL(), nil)
				testbed.Must(t, err)
				request.Header["X-Api-Key"] = values
				if response, err := h2.RoundTrip(request); err == nil {
					if testbed.Must(t, response.Body.Close()); response.StatusCode == 200 {
						t.Errorf("spelling %d, %q, got round the limit", i, values)
					}
				}
			}
		})
	}
}

func TestForgedForwardedFor(t *testing.T) {
	s := startStack(t, rulesFile(t, "client_ip: {trusted_hops: 1}\nrules: [{name: api, key: ip, limit: 1/hour}]"), plainEnvoy, nil)
	s.gets(s.get("/", "X-Forwarded-For: 192.0.2.1, 198.51.100.7"), 200)
	s.gets(s.get("/", "X-Forwarded-For: 192.0.2.2, 198.51.100.7"), 429)
	s.gets(s.get("/", "X-Forwarded-For: 198.51.100.8"), 200)
}

func TestGRPCCallersGetResourceExhausted(t *testing.T) {
	s := startStack(t, rulesFile(t, fmt.Sprintf(perKey, "0/s")), plainEnvoy, nil)
	_, err := health.NewHealthClient(dial(t, s.envoy.Addr, nil)).Check(t.Context(), &health.HealthCheckRequest{})
	if status.Code(err) != codes.ResourceExhausted || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("got %v", err)
	}
}

func TestAnyStatusDenies(t *testing.T) {
	s := startStack(t, rulesFile(t, `rules:
  - {name: calm, match: {path: /calm}, limit: 0/s, response: {status: 420}}
  - {name: soft, match: {path: /soft}, limit: 0/s, response: {status: 200, body: later}}`), plainEnvoy, nil)
	s.gets(s.get("/calm"), 420)
	if body := s.gets(s.get("/soft"), 200).Body; body != "later" {
		t.Errorf("the application answered: %q", body)
	}
}

func TestEveryAlgorithmAndAnHonestWait(t *testing.T) {
	text := "rules:\n"
	for _, algorithm := range []string{"sliding", "fixed", "calendar", "token_bucket", "leaky_bucket"} {
		text += fmt.Sprintf("  - {name: %s, match: {path: /%[1]s}, algorithm: %[1]s, limit: 1/month}\n", algorithm)
	}
	s := startStack(t, rulesFile(t, text+"  - {name: brief, match: {path: /brief}, limit: 1/1500ms}"), plainEnvoy, nil)
	for _, path := range []string{"/sliding", "/fixed", "/calendar", "/token_bucket", "/leaky_bucket"} {
		s.gets(s.get(path), 200, 429)
	}
	// This is the one wait on Redis's own clock.
	var denial testbed.Response
	testbed.Eventually(t, "a denial", func() bool { denial = s.Get("/brief"); return denial.Status == 429 })
	wait, err := time.ParseDuration(denial.Header.Get("Retry-After") + "s")
	testbed.Must(t, err)
	time.Sleep(wait)
	s.gets(s.get("/brief"), 200)
}

func TestTwoSidecarsShareOneLimit(t *testing.T) {
	rules := rulesFile(t, fmt.Sprintf(perKey, "40/hour"))
	s := startStack(t, rules, plainEnvoy, nil)
	second := dial(t, testbed.StartSidecar(t, rules, onRedis(s.redis)...).Listen, nil)
	counts := atOnce(200, func(i int) int {
		if i%2 == 0 {
			status, _, _ := check(t.Context(), second, "/", "k")
			return status
		}
		r, _ := s.Try("GET", "/", "", "X-Api-Key: k")
		return r.Status
	})
	if counts[200] != 40 || counts[429] != 160 {
		t.Errorf("got %v", counts)
	}
}

func TestReloadUnderTraffic(t *testing.T) {
	rules := rulesFile(t, fmt.Sprintf(perKey, "5/hour"))
	s := startStack(t, rules, plainEnvoy, nil)
	s.gets(s.get("/", "X-Api-Key: early"), 200, 200)
	var done atomic.Bool
	unanswered := make(chan int)
	go func() {
		n := 0
		for i := 0; !done.Load(); i++ {
			if r, _ := s.Try("GET", "/", "", fmt.Sprint("X-Api-Key: ", i)); r.Header.Get("X-RateLimit-Limit") == "" {
				n++
			}
			time.Sleep(time.Millisecond)
		}
		unanswered <- n
	}()

	testbed.Must(t, os.WriteFile(rules, fmt.Appendf(nil, perKey, "3/hour"), 0o600))
	s.sidecar.WaitFor("rules reloaded")
	s.gets(s.get("/", "X-Api-Key: early"), 200, 429)

	testbed.Must(t, os.WriteFile(rules, fmt.Appendf(nil, perKey, "9/fortnight"), 0o600))
	s.sidecar.Signal(syscall.SIGHUP)
	if line := s.sidecar.WaitFor("keeping the current rules"); !strings.Contains(line, "rules.yaml:1:51:") {
		t.Errorf("the log does not say where the mistake is: %s", line)
	}
	s.gets(s.get("/", "X-Api-Key: late"), passThenDeny(3)...)
	if done.Store(true); <-unanswered > 0 {
		t.Error("some requests went unchecked")
	}
}

func TestUsageOutlastsEditsToARulesOtherLimits(t *testing.T) {
	rules := rulesFile(t, fmt.Sprintf(perKey, "4/hour"))
	s := startStack(t, rules, plainEnvoy, nil)
	s.gets(s.get("/", "X-Api-Key: early"), 200)
	for i, limits := range []string{"[100/second, 4/hour, 50/day]", "[4/hour, 70/5m]", "5/hour"} {
		testbed.Must(t, os.WriteFile(rules, fmt.Appendf(nil, perKey, limits), 0o600))
		testbed.Eventually(t, "the reload", func() bool { return strings.Count(s.sidecar.Output(), "rules reloaded") > i })
		s.gets(s.get("/", "X-Api-Key: early"), 200)
	}
	s.gets(s.get("/", "X-Api-Key: early"), 200, 429)
}

func TestSecretsStayOut(t *testing.T) {
	const secret = "sk_live_51Habc"
	rules := rulesFile(t, `rules: [{name: api, key: [header.x-api-key, query.phone], limit: 1/hour, ban: 1h, after_response: {count: [200]}}]`)
	s := startStack(t, rules, plainEnvoy, nil, "--log-level", "debug", "--redis-prefix", "shop:",
		"--key-secret-file", testbed.WriteFile(t, "secret", "\uFEFF0123456789abcdef\r\n"))
	s.gets(s.get("/?phone="+secret, "X-Api-Key: "+secret), 200)
	s.awaitReports(1)
	denial := s.gets(s.get("/?phone="+secret, "X-Api-Key: "+secret), 429)
	s.sidecar.WaitFor("msg=denial")

	everything := s.sidecar.Output() + fmt.Sprint(denial) + testbed.NewClient(t, s.sidecar.Metrics, "").Get("/metrics").Body
	names := s.redis.Client.Keys(t.Context(), "shop:1:api:*").Val()
	for _, name := range names {
		everything += name + s.redis.Client.Get(t.Context(), name).Val()
	}
	if len(names) != 4 || strings.Contains(everything, secret) {
		t.Errorf("stored %v; want four keys, and the secret in none of them, nor in the log or the metrics", names)
	}

	// The ids depend on the secret, and not on how its file was saved.
	for text, want := range map[string]int{"0123456789abcdef": 429, "another secret, as long": 200} {
		other := testbed.StartSidecar(t, rules, append(onRedis(s.redis), "--redis-prefix", "shop:", "--key-secret-file", testbed.WriteFile(t, "secret", text))...)
		if got, _, err := check(t.Context(), dial(t, other.Listen, nil), "/?phone="+secret, secret); got != want {
			t.Errorf("with the secret %q: got %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestFrozenRedisWithinEnvoysOwnTimeout(t *testing.T) {
	t.Parallel()
	redis := testbed.StartRedis(t)
	sidecar := testbed.StartSidecar(t, rulesFile(t, fmt.Sprintf(perKey, "3/hour")), onRedis(redis)...)
	// The sidecar would wait 20 s for Redis, so it is Envoy's deadline that must cut the wait short.
	config := strings.Replace(testbed.ReadFile(t, plainEnvoy), " timeout: 0.25s", " timeout: 2s", 1)
	envoy := testbed.StartEnvoy(t, config, testbed.Wiring{Sidecar: sidecar.Listen, Upstream: testbed.StartUpstream(t, nil)})
	client := envoy.From("127.0.0.2")
	testbed.Eventually(t, "a checked request", func() bool { return client.Get("/").Header.Get("RateLimit") != "" })
	redis.Freeze()
	counts := atOnce(10, func(int) int {
		r, _ := client.Try("GET", "/", "", "X-Api-Key: k")
		return r.Status
	})
	if counts[200] != 3 || counts[429] != 7 {
		t.Errorf("got %v, want the limit enforced locally", counts)
	}
	if ready := testbed.NewClient(t, sidecar.Metrics, "").Get("/readyz"); ready.Status != 200 {
		t.Errorf("/readyz says %+v", ready)
	}
}

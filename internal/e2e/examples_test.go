package e2e

import (
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"extauthz/internal/testbed"
)

func TestPerUser(t *testing.T) {
	s := startStack(t, example("per-user"), plainEnvoy, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-RateLimit-Limit", "the application's own")
	})
	first := s.gets(s.get("/", "X-User-Id: alice"), 200)
	if got := fmt.Sprint(first.Header.Values("X-RateLimit-Limit"), first.Header.Values("X-RateLimit-Remaining")); got != "[100] [99]" {
		t.Errorf("the limit and what remains are %s", got)
	}
	denial := s.gets(s.get("/", "X-User-Id: alice"), passThenDeny(99)...)
	if h := denial.Header; h.Get("Retry-After") == "" || h.Get("X-Envoy-Ratelimited") != "true" ||
		h.Get("Content-Type") != "application/problem+json" || !json.Valid([]byte(denial.Body)) {
		t.Errorf("got %+v", denial)
	}
	s.gets(s.get("/", "X-User-Id: bob"), 200)
	s.gets(s.get("/"), passThenDeny(100)...)
}

func TestSMS(t *testing.T) {
	s := startStack(t, example("sms"), bodiesEnvoy, nil)
	s.gets(s.post("/sms/send", `{"phone": "+86 138-0000-0000"}`, asJSON), 200)
	denial := s.gets(s.post("/%73ms/send", "PHONE=8613800000000", "Content-Type: application/x-www-form-urlencoded"), 429)
	if !regexp.MustCompile(`^{"code": 429, "msg": "请 \d+ 秒后再试"}$`).MatchString(denial.Body) {
		t.Errorf("got %q", denial.Body)
	}
	s.gets(s.post("/sms/send", `{"phone": "1", "phone": "8613800000000"}`, asJSON, "Transfer-Encoding: chunked"), 429)
	s.gets(s.post("/sms/send", `{"pad": "`+strings.Repeat("x", 70_000)+`", "phone": "2"}`, asJSON), 400)
	s.redis.Kill()
	s.gets(s.post("/sms/send", `{"phone": "3"}`, asJSON), 503)
}

func TestPerEndpoint(t *testing.T) {
	s := startStack(t, example("per-endpoint"), plainEnvoy, nil)
	s.gets(s.get("/users/1", "X-User-Id: alice"), passThenDeny(10)...)
	s.gets(s.get("/users/2", "X-User-Id: alice"), 429)
	s.gets(s.get("/users/1/orders", "X-User-Id: alice"), 200)
	s.gets(s.get("/users/1", "X-User-Id: bob"), 200)
}

func TestPlans(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	testbed.Must(t, err)
	keys, err := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: public}}})
	testbed.Must(t, err)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: private}, nil)
	testbed.Must(t, err)
	bearer := func(subject, plan string) string {
		token, err := jwt.Signed(signer).Claims(map[string]any{"iss": "https://auth.example.com", "aud": "api", "sub": subject, "plan": plan, "rate": 77}).Serialize()
		testbed.Must(t, err)
		return "Authorization: Bearer " + token
	}
	plans := testbed.ReadFile(t, example("plans"))
	ownKeys := fmt.Sprintf("jwt: [{issuer: 'https://auth.example.com', jwks_file: %q}]\n", testbed.WriteFile(t, "jwks.json", string(keys)))
	verifyingEnvoy := regexp.MustCompile(`remote_jwks:\n.*`).ReplaceAllLiteralString(testbed.ReadFile(t, "envoy/jwt.yaml"), fmt.Sprintf("local_jwks: {inline_string: '%s'}", keys))

	for name, setup := range map[string][2]string{"verified by Envoy": {plans, verifyingEnvoy}, "verified here": {ownKeys + plans, plainEnvoy}} {
		t.Run(name, func(t *testing.T) {
			s := startStack(t, rulesFile(t, setup[0]), setup[1], nil)
			testbed.Eventually(t, "readiness", func() bool { return testbed.NewClient(t, s.sidecar.Metrics, "").Get("/readyz").Status == 200 })
			s.gets(s.get("/api/x", bearer("alice", "free")), passThenDeny(10)...)
			for plan, want := range map[string]string{
				"pro": `"plan-rate";q=100;w=60, "plan-quota";q=100000;w=2592000`, "enterprise": `"plan-rate";q=77;w=60`,
			} {
				if got := s.gets(s.get("/api/x", bearer("alice", plan)), 200).Header.Get("RateLimit-Policy"); got != want {
					t.Errorf("%s: got %s, want %s", plan, got, want)
				}
			}
			s.gets(s.get("/api/x"), passThenDeny(10)...)
			if forged := s.Get("/api/x", bearer("bob", "pro")+"x"); forged.Status == 200 {
				t.Error("a forged token got a plan")
			}
		})
	}
}

func TestLogin(t *testing.T) {
	s := startStack(t, example("login"), plainEnvoy, nil)
	if wait := s.gets(s.post("/login", ""), passThenDeny(5)...).Header.Get("Retry-After"); wait != "900" {
		t.Errorf("Retry-After is %s", wait)
	}
	for _, path := range []string{"//login", "/login?x=1", "/%6cogin", "/x/..;a/LOGIN/"} {
		s.gets(s.post(path, "", "X-Forwarded-For: 192.0.2.1"), 429)
	}
	s.Client = s.envoy.From("127.0.0.3")
	s.gets(s.post("/login", ""), 200)
}

func TestShadow(t *testing.T) {
	logging := strings.Replace(testbed.ReadFile(t, plainEnvoy), "access_log:\n", `access_log:
                  - name: stdout
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.access_loggers.stream.v3.StdoutAccessLog
                      log_format: {text_format_source: {inline_string: "%RESPONSE_CODE% %DYNAMIC_METADATA(envoy.filters.http.ext_authz)%\n"}}
`, 1)
	s := startStack(t, example("shadow"), logging, nil)
	s.gets(s.get("/search", "X-Api-Key: k"), passThenDeny(10)...)
	if n := metric(t, s.sidecar, `extauthz_decisions_total{rule="search-tighter",verdict="shadow_denied"}`); n != 8 {
		t.Errorf("%v shadow denials, want 8", n)
	}
	for verdict, want := range map[string]string{`"shadow_denied"`: `^200 .*"search-tighter"`, `"denied"`: `^429 .*"search"`} {
		if line := s.envoy.WaitFor(verdict); !regexp.MustCompile(want).MatchString(line) || !strings.Contains(line, "ratelimit_id") {
			t.Errorf("Envoy logged %s", line)
		}
	}
}

// awaitReports returns once the sidecar has had that many in all.
func (s *stack) awaitReports(n int) {
	s.t.Helper()
	testbed.Eventually(s.t, fmt.Sprint(n, " reports"), func() bool { return metric(s.t, s.sidecar, "extauthz_reports_total") >= float64(n) })
}

func TestFailedLogins(t *testing.T) {
	var guesses atomic.Int64
	var slow sync.RWMutex
	s := startStack(t, example("failed-logins"), plainEnvoy, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "right" {
			guesses.Add(1)
			slow.RLock()
			defer slow.RUnlock()
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	for i := range 8 {
		s.gets(s.post("/login?right", ""), 200)
		s.awaitReports(i + 1)
	}

	// No guess is answered until all the others have been denied.
	slow.Lock()
	var denied atomic.Int64
	counts := atOnce(40, func(int) int {
		r, _ := s.Try("POST", "/login?wrong", "")
		if r.Status == 429 && denied.Add(1) == 35 {
			slow.Unlock()
		}
		if r.Header.Get("Retry-After") == "900" {
			t.Error("guesses that still await their answers started a ban")
		}
		return r.Status
	})
	if counts[401] != 5 || counts[429] != 35 || guesses.Load() != 5 {
		t.Fatalf("got %v, and %d guesses reached the application", counts, guesses.Load())
	}
	s.awaitReports(13)
	if wait := s.gets(s.post("/login?right", ""), 429).Header.Get("Retry-After"); wait != "900" {
		t.Errorf("Retry-After is %s, want the ban", wait)
	}
}

func TestLLMTokens(t *testing.T) {
	s := startStack(t, example("llm-tokens"), bodiesEnvoy, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("X-Tokens-Used", r.URL.RawQuery)
	})
	prompt := `{"prompt": "` + strings.Repeat("word ", 220_000) + `", "max_tokens": 30000}`
	for i, step := range []struct{ used, body, remaining string }{
		{"500", prompt, "10000"}, {"unknown", "{}", "38500"}, {"60000", `{"max_tokens": 100}`, "38400"},
	} {
		r := s.gets(s.post("/v1/chat?"+step.used, step.body, asJSON, "Authorization: Bearer k"), 200)
		if got := r.Header.Get("X-RateLimit-Remaining"); got != step.remaining {
			t.Errorf("step %d: %s remain, want %s", i, got, step.remaining)
		}
		s.awaitReports(i + 1)
	}
	s.gets(s.post("/v1/chat", `{"max_tokens": 1}`, asJSON, "Authorization: Bearer k"), 429)
}

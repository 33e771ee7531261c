package deploytest

import (
	"cmp"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"extauthz/internal/testbed"
)

// rules is what every recipe is tried with. Each path stands for one feature.
const rules = `
client_ip: peer
rules:
  - {name: ratelimit-check, match: {path: /ratelimit-check}, limit: 0/s}
  - {name: by-ip, match: {path: /by-ip}, key: ip, limit: 2/hour}
  - {name: by-user, match: {path: /by-user}, key: jwt.sub or ip, limit: 1/hour}
  - {name: sms, match: {path: /sms/send}, key: body.phone, limit: 1/hour}
  - name: login
    match: {path: /login}
    key: ip
    limit: 2/hour
    after_response: {count: [401]}
  - name: tokens
    match: {path: /v1/**}
    key: header.x-api-key
    cost: body.max_tokens or 100
    limit: 1000/hour
    after_response: {cost: header.x-tokens-used}
`

// app reads the request, then answers as its query says.
func app(w http.ResponseWriter, r *http.Request) {
	size, _ := io.Copy(io.Discard, r.Body)
	query := r.URL.Query()
	w.Header().Set("X-Body-Size", strconv.FormatInt(size, 10))
	w.Header().Set("X-Authorization", r.Header.Get("Authorization"))
	if used := query.Get("used"); used != "" {
		w.Header().Set("X-Tokens-Used", used)
	}
	status, _ := strconv.Atoi(query.Get("status"))
	w.WriteHeader(cmp.Or(status, http.StatusOK))
}

// proxy is an Envoy in front of app, and the extauthz that it asks.
type proxy struct {
	*testbed.Envoy
	sidecar *testbed.Sidecar
}

// startProxy runs config, whose cluster for extauthz has the given name.
func startProxy(t *testing.T, config, cluster string, flags ...string) proxy {
	t.Helper()
	sidecar := testbed.StartSidecar(t, testbed.WriteFile(t, "rules.yaml", rules), flags...)
	return proxy{sidecar: sidecar, Envoy: testbed.StartEnvoy(t, config, testbed.Wiring{
		Upstream: testbed.StartUpstream(t, app),
		Clusters: map[string]string{cluster: sidecar.Listen},
		Patient:  true,
	})}
}

func wantStatus(t *testing.T, what string, got testbed.Response, want int) {
	t.Helper()
	if got.Status != want {
		t.Errorf("%s: status %d, want %d; body %q", what, got.Status, want, got.Body)
	}
}

// checkLimits holds a recipe to what it says of `client_ip: peer`.
func (p proxy) checkLimits(t *testing.T) {
	t.Helper()
	alice, bob := p.From("127.0.0.2"), p.From("127.0.0.3")
	wantStatus(t, "the proof", alice.Get("/ratelimit-check"), 429)
	for _, left := range []string{"1", "0"} {
		resp := alice.Get("/by-ip")
		wantStatus(t, "within the limit", resp, 200)
		if got := resp.Header.Get("X-RateLimit-Remaining"); got != left {
			t.Errorf("X-RateLimit-Remaining is %q, want %s", got, left)
		}
	}
	denied := alice.Get("/by-ip", "X-Forwarded-For: 198.51.100.7")
	wantStatus(t, "over the limit, claiming another address", denied, 429)
	if denied.Header.Get("Retry-After") == "" {
		t.Errorf("the denial has no Retry-After")
	}
	wantStatus(t, "another caller", bob.Get("/by-ip"), 200)
}

// checkReports shows that statuses reach extauthz: only failed logins count.
func (p proxy) checkReports(t *testing.T) {
	t.Helper()
	c := p.From("127.0.0.4")
	for _, status := range []int{200, 200, 200, 401, 401} {
		testbed.Eventually(t, "successful logins to be given back", func() bool {
			return c.Do("POST", "/login?status="+strconv.Itoa(status), "").Status == status
		})
	}
	wantStatus(t, "after two failed logins", c.Do("POST", "/login", ""), 429)
}

// checkPrompt sends a prompt of the given size, whose estimate comes last, and
// shows that the estimate is charged and then corrected.
func (p proxy) checkPrompt(t *testing.T, size int) {
	t.Helper()
	c, key := p.From("127.0.0.5"), "X-Api-Key: "+strconv.Itoa(size)
	body := prompt(size, 900)
	resp := c.Do("POST", "/v1/chat/completions?used=10", body, key, "Content-Type: application/json")
	wantStatus(t, "the prompt", resp, 200)
	if got := resp.Header.Get("X-Body-Size"); got != strconv.Itoa(len(body)) {
		t.Errorf("the application got %q bytes, want %d", got, len(body))
	}
	if got := resp.Header.Get("X-RateLimit-Remaining"); got != "100" {
		t.Fatalf("X-RateLimit-Remaining is %q, want 100", got)
	}
	testbed.Eventually(t, "the estimate of 900 to become 10", func() bool {
		return c.Do("POST", "/v1/chat/completions", prompt(1, 990), key).Status == 200
	})
}

func prompt(size, maxTokens int) string {
	return `{"prompt": "` + strings.Repeat("x", size) + `", "max_tokens": ` + strconv.Itoa(maxTokens) + `}`
}

// checkFailureMode kills extauthz, and expects want for a request that it denies.
func (p proxy) checkFailureMode(t *testing.T, want int) {
	t.Helper()
	p.sidecar.Kill()
	wantStatus(t, "with extauthz down", p.From("127.0.0.2").Get("/ratelimit-check"), want)
}

// replace swaps old for text in config, which must hold it.
func replace(t *testing.T, config, old, text string) string {
	t.Helper()
	if !strings.Contains(config, old) {
		t.Fatalf("the configuration has no %q", old)
	}
	return strings.ReplaceAll(config, old, text)
}

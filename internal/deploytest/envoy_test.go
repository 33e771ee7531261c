package deploytest

import (
	"crypto/ed25519"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"extauthz/internal/testbed"
)

// The other tests change addresses; this one takes each file as it ships.
func TestEnvoyConfigsAreValid(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(testbed.Root(), "envoy", "*.yaml"))
	if len(files) == 0 {
		t.Fatal("no configuration found")
	}
	ca := writeCertificate(t, startIssuer(t, nil))
	for _, file := range files {
		config := testbed.ReadFile(t, file)
		for _, setting := range []string{"timeout: 0.25s", "failure_mode_allow:", "status_on_error:", "client_ip"} {
			if !strings.Contains(config, setting) {
				t.Errorf("%s has no %q", file, setting)
			}
		}
		config = strings.ReplaceAll(config, systemCAs, ca) // not every system has that file
		out, err := exec.Command(testbed.EnvoyProgram(t), "--mode", "validate", "-c", testbed.WriteFile(t, "envoy.yaml", config)).CombinedOutput()
		if err != nil || strings.Contains(strings.ToLower(string(out)), "deprecated") {
			t.Errorf("%s: %v\n%s", file, err, out)
		}
	}
}

func TestEnvoyOverTCP(t *testing.T) {
	p := startProxy(t, "envoy/envoy.yaml", "extauthz")
	p.checkLimits(t)
	p.checkReports(t)
	p.checkFailureMode(t, 200)
}

func TestEnvoyFailingClosed(t *testing.T) {
	config := replace(t, testbed.ReadFile(t, "envoy/envoy.yaml"), "failure_mode_allow: true", "failure_mode_allow: false")
	startProxy(t, config, "extauthz").checkFailureMode(t, 503)
}

func TestEnvoyReportsOnlyTicketedRequests(t *testing.T) {
	p := startProxy(t, "envoy/envoy.yaml", "extauthz")
	c := p.From("127.0.0.2")
	for _, path := range []string{"/", "/by-ip", "/ratelimit-check", "/login"} {
		c.Get(path)
	}
	var written string
	testbed.Eventually(t, "a report", func() bool {
		written = strings.TrimSpace(testbed.NewClient(t, p.Admin, "").Get("/stats?filter=logs_written").Body)
		return !strings.HasSuffix(written, ": 0")
	})
	if !strings.HasSuffix(written, ": 1") {
		t.Errorf("%s, want 1", written)
	}
}

func TestEnvoyOverUnixSocket(t *testing.T) {
	dir, err := os.MkdirTemp("", "sock") // t.TempDir can be too long for a socket's path
	testbed.Must(t, err)
	t.Cleanup(func() { testbed.Must(t, os.RemoveAll(dir)) })
	socket := filepath.Join(dir, "grpc.sock")

	config := replace(t, testbed.ReadFile(t, "envoy/unix-socket.yaml"), "/run/extauthz/grpc.sock", socket)
	p := startProxy(t, config, "", "--listen", "unix:"+socket)
	p.checkLimits(t)
	p.checkFailureMode(t, 200)
}

func TestEnvoyWithBodies(t *testing.T) {
	p := startProxy(t, "envoy/bodies.yaml", "extauthz")
	c := p.From("127.0.0.2")
	const form = "Content-Type: application/x-www-form-urlencoded"

	wantStatus(t, "the first message", c.Do("POST", "/sms/send", "phone=1", form), 200)
	wantStatus(t, "another phone", c.Do("POST", "/sms/send", "phone=2", form), 200)
	for _, path := range []string{
		"/sms/send", "/sms/send?x=1", "/sms/send/", "/SMS/send", "/%73ms/send", "//sms/send", "/./sms/send",
		"/x/../sms/send", "/x/..;a/sms/send", "/sms;a/send", "/sms%2fsend", `/sms\send`, "/v1/../sms/send",
	} {
		wantStatus(t, "the same phone at "+path, c.Do("POST", path, "phone=1", form), 429)
	}
	wantStatus(t, "a form that is cut", c.Do("POST", "/sms/send", "x="+strings.Repeat("x", 70_000)+"&phone=1", form), 400)

	p.checkPrompt(t, 1<<20)
	p.checkPrompt(t, 4<<20-100)
	for _, path := range []string{"/upload/a.bin", "/upload/a%20b.bin"} {
		wantStatus(t, "a large upload to "+path, c.Do("PUT", path, strings.Repeat("x", 8<<20)), 200)
	}
	p.checkLimits(t)
	p.checkReports(t)
	p.checkFailureMode(t, 200)
}

// docs/envoy.md offers this where routes cannot catch every spelling.
func TestOnErrorDenyRefusesABodyThatWasNotForwarded(t *testing.T) {
	strict := replace(t, rules, "key: body.phone,", "key: body.phone, on_error: deny,")
	p := startProxy(t, "envoy/envoy.yaml", "extauthz", "--rules", testbed.WriteFile(t, "strict.yaml", strict))
	wantStatus(t, "a message", p.From("127.0.0.2").Do("POST", "/sms/send", `{"phone": "1"}`), 503)
}

func TestLogFormatInTheDocsNamesTheRule(t *testing.T) {
	format := regexp.MustCompile(`%DYNAMIC_METADATA.*%`).FindString(testbed.ReadFile(t, "docs/envoy.md"))
	config := replace(t, testbed.ReadFile(t, "envoy/envoy.yaml"), "access_log:\n", `access_log:
                  - typed_config:
                      "@type": type.googleapis.com/envoy.extensions.access_loggers.stream.v3.StdoutAccessLog
                      log_format: {text_format_source: {inline_string: "%RESPONSE_FLAGS% `+format+`\n"}}
`)
	p := startProxy(t, config, "extauthz")
	p.From("127.0.0.2").Get("/ratelimit-check")
	p.WaitFor("UAEX ratelimit-check")
}

func TestEnvoyWithJWT(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	testbed.Must(t, err)
	_, stranger, err := ed25519.GenerateKey(nil)
	testbed.Must(t, err)
	issuer := startIssuer(t, public)
	sidecar := testbed.StartSidecar(t, testbed.WriteFile(t, "rules.yaml", rules))
	config := replace(t, testbed.ReadFile(t, "envoy/jwt.yaml"), systemCAs, writeCertificate(t, issuer))
	p := proxy{sidecar: sidecar, Envoy: testbed.StartEnvoy(t, config, testbed.Wiring{
		Sidecar:  sidecar.Listen,
		Upstream: testbed.StartUpstream(t, app),
		Clusters: map[string]string{"issuer": issuer.Listener.Addr().String()},
		Patient:  true,
	})}

	home, work := p.From("127.0.0.2"), p.From("127.0.0.3")
	first := home.Get("/by-user", bearer(t, private, "alice"))
	wantStatus(t, "alice", first, 200)
	if first.Header.Get("X-Authorization") == "" {
		t.Errorf("the application did not get the token")
	}
	wantStatus(t, "alice from elsewhere", work.Get("/by-user", bearer(t, private, "alice")), 429)
	wantStatus(t, "bob", home.Get("/by-user", bearer(t, private, "bob")), 200)
	wantStatus(t, "a forged token", home.Get("/by-user", bearer(t, stranger, "carol")), 401)
	wantStatus(t, "no token", home.Get("/by-user"), 200)
	wantStatus(t, "no token again", home.Get("/by-user"), 429)
	p.checkLimits(t)
	p.checkFailureMode(t, 200)
}

const systemCAs = "/etc/ssl/certs/ca-certificates.crt"

// startIssuer serves key as a JWKS, with a certificate for *.example.com.
func startIssuer(t *testing.T, key ed25519.PublicKey) *httptest.Server {
	s := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: key, Algorithm: "EdDSA"}}})
	}))
	t.Cleanup(s.Close)
	return s
}

func writeCertificate(t *testing.T, s *httptest.Server) string {
	return testbed.WriteFile(t, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})))
}

func bearer(t *testing.T, key ed25519.PrivateKey, subject string) string {
	t.Helper()
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: key}, nil)
	testbed.Must(t, err)
	token, err := jwt.Signed(signer).Claims(jwt.Claims{
		Issuer:   "https://auth.example.com",
		Audience: jwt.Audience{"api"},
		Subject:  subject,
		Expiry:   jwt.NewNumericDate(time.Now().Add(time.Hour)),
	}).Serialize()
	testbed.Must(t, err)
	return "Authorization: Bearer " + token
}

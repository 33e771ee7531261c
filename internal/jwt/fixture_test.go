package jwt

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"

	"extauthz/pkg/rules"
)

const issuerName = "https://login.example.com"

type claims = map[string]any

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var (
	rsaKey = jose.JSONWebKey{KeyID: "rsa", Key: must(rsa.GenerateKey(rand.Reader, 2048))}
	ecKey  = jose.JSONWebKey{KeyID: "ec", Key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
	secret = jose.JSONWebKey{KeyID: "oct", Key: bytes.Repeat([]byte("s"), 32)}
	keyA   = edKey("a")
	keyB   = edKey("b")
)

func edKey(id string) jose.JSONWebKey {
	return jose.JSONWebKey{KeyID: id, Key: ed25519.NewKeyFromSeed(bytes.Repeat([]byte(id), 32)[:32])}
}

func withID(k jose.JSONWebKey, id string) jose.JSONWebKey {
	k.KeyID = id
	return k
}

// jwks publishes keys without their private halves.
func jwks(keys ...jose.JSONWebKey) []byte {
	set := jose.JSONWebKeySet{Keys: []jose.JSONWebKey{}}
	for _, k := range keys {
		if public := k.Public(); public.Valid() {
			k = public
		}
		set.Keys = append(set.Keys, k)
	}
	return must(json.Marshal(set))
}

// signWith makes a token for the subject "ann", with changes to its claims. A nil removes one.
func signWith(alg jose.SignatureAlgorithm, k jose.JSONWebKey, changes claims) string {
	c := claims{"iss": issuerName, "aud": "api", "sub": "ann"}
	maps.Copy(c, changes)
	maps.DeleteFunc(c, func(_ string, v any) bool { return v == nil })
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: alg, Key: k}, nil))
	return must(must(signer.Sign(must(json.Marshal(c)))).CompactSerialize())
}

func sign(k jose.JSONWebKey, changes claims) string { return signWith(jose.EdDSA, k, changes) }

// A fixture is a Verifier and the key server that it asks. The server is a RoundTripper, because
// sockets do not work on synctest's clock.
type fixture struct {
	*Verifier
	t   *testing.T
	log bytes.Buffer

	mu      sync.Mutex
	handler http.HandlerFunc // nil refuses connections
	fetches int
}

var usual = rules.Issuer{Issuer: issuerName, Audiences: []string{"api", "web"}, JWKSURL: "https://user:hunter2@keys.example.com/jwks?key=hunter2"}

// bubble runs a test on a simulated clock, with a Verifier of the usual issuer that has asked for keys once.
func bubble(t *testing.T, handler http.HandlerFunc, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t, handler: handler}
		f.Verifier = New(slog.New(slog.NewTextHandler(&f.log, nil)), time.Now)
		f.client.Transport = f
		defer f.Close()
		f.SetIssuers([]rules.Issuer{usual})
		synctest.Wait()
		test(t, f)
	})
}

func serving(body []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(body) }
}

func hanging(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func (f *fixture) RoundTrip(r *http.Request) (*http.Response, error) {
	f.mu.Lock()
	handler := f.handler
	f.fetches++
	f.mu.Unlock()
	if handler == nil {
		return nil, errors.New("connection refused")
	}
	w := httptest.NewRecorder()
	handler(w, r)
	if err := context.Cause(r.Context()); err != nil {
		return nil, err
	}
	return w.Result(), nil
}

func (f *fixture) serve(handler http.HandlerFunc) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.handler = handler
}

func (f *fixture) fetched() int {
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.fetches
}

func (f *fixture) expect(why, token string, passes bool) {
	f.t.Helper()
	got, err := f.Verify(token)
	if err != nil || (got != nil) != passes || (passes && got["sub"] != "ann") {
		f.t.Errorf("%s: Verify = %v, %v; want it to pass: %v", why, got, err, passes)
	}
}

func wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func writeFile(tb testing.TB, path string, data []byte) string {
	if err := os.WriteFile(path, data, 0o600); err != nil {
		tb.Fatal(err)
	}
	return path
}

// fromFile returns a Verifier on the real clock that has loaded a JWKS.
func fromFile(tb testing.TB, data []byte) *Verifier {
	v := New(slog.New(slog.DiscardHandler), time.Now)
	tb.Cleanup(v.Close)
	v.SetIssuers([]rules.Issuer{{Issuer: issuerName, JWKSFile: writeFile(tb, filepath.Join(tb.TempDir(), "jwks.json"), data)}})
	v.Wait(tb.Context())
	return v
}

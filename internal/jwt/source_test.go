package jwt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/text/encoding/unicode"

	"extauthz/pkg/rules"
)

func TestRotation(t *testing.T) {
	bubble(t, serving(jwks(keyA)), func(t *testing.T, f *fixture) {
		old, fresh := sign(keyA, nil), sign(keyB, nil)
		f.expect("the old key", old, true)
		cached := f.cache.get(old)

		wait(time.Minute)
		f.serve(serving(jwks(keyB, keyA)))
		f.expect("the first token of a new key", fresh, false)
		wait(0)
		f.expect("the second", fresh, true)
		if f.expect("the old key, still published", old, true); f.cache.get(old) != cached {
			t.Error("a refresh dropped the tokens of a key that stayed")
		}

		f.serve(serving(jwks(withID(edKey("c"), "a"), keyB)))
		wait(urlRefresh)
		f.expect("the old key, replaced under its id", old, false)
		f.expect("the new key", fresh, true)
	})
}

func TestUnknownKeysCannotFloodTheServer(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{"up": serving(jwks(keyA)), "down": nil} {
		bubble(t, handler, func(t *testing.T, f *fixture) {
			wait(time.Minute)
			before := f.fetched()
			for i := range 120 {
				_, _ = f.Verify(sign(withID(keyB, fmt.Sprint(i)), nil))
				wait(time.Second / 2)
			}
			if n := f.fetched() - before; n < 6 || n > 7 {
				t.Errorf("server %s: %d fetches in a minute, want one every %v", name, n, minGap)
			}
		})
	}
}

func TestSilentServerStallsNothing(t *testing.T) {
	bubble(t, hanging, func(t *testing.T, f *fixture) {
		start := time.Now()
		if got, err := f.Verify(sign(keyA, nil)); got != nil || !errors.Is(err, ErrNoKeys) {
			t.Errorf("Verify = %v, %v; want ErrNoKeys", got, err)
		}
		f.expect("junk is the client's fault", "junk", false)
		f.expect("so is another issuer", sign(keyA, claims{"iss": "other"}), false)
		f.expect("and expiry", sign(keyA, claims{"exp": 1}), false)

		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		if f.Wait(ctx); time.Since(start) != 5*time.Second || f.Status()[0].Loaded {
			t.Errorf("after %v: %+v; want no keys after 5s", time.Since(start), f.Status())
		}

		f.serve(serving(jwks(keyA, keyB)))
		f.Wait(t.Context())
		want := Status{Issuer: issuerName, Loaded: true, Keys: 2}
		if time.Since(start) != fetchTimeout+firstRetry || f.Status()[0] != want {
			t.Errorf("after %v: %+v; want %+v", time.Since(start), f.Status(), want)
		}
	})
}

func TestLastGoodKeysAreKept(t *testing.T) {
	for cause, handler := range map[string]http.HandlerFunc{
		"connection refused":   nil,
		"no answer within 10s": hanging,
		"404 Not Found":        http.NotFound,
		"not a JWKS":           serving([]byte("<html>hunter2")),
		`a "keys" list`:        serving([]byte(`{"jwks_uri": "https://keys.example.com"}`)),
		"no signing key":       serving(jwks()),
		"larger than 1 MiB":    serving(append(jwks(keyB), bytes.Repeat([]byte(" "), maxKeysSize)...)),
		"more than 1000 keys":  serving([]byte(`{"keys": [` + strings.Repeat("{},", maxKeys) + "{}]}")),
		"from https to http":   http.RedirectHandler("http://keys.example.com/", http.StatusFound).ServeHTTP,
		"more than 5 times":    http.RedirectHandler("https://keys.example.com/?key=hunter2", http.StatusFound).ServeHTTP,
	} {
		bubble(t, serving(jwks(keyA)), func(t *testing.T, f *fixture) {
			f.serve(handler)
			wait(urlRefresh + 15*time.Second)
			f.expect(cause, sign(keyA, nil), true)
			s := f.Status()[0]
			if !s.Loaded || s.Keys != 1 || !strings.Contains(s.LastError, cause) {
				t.Errorf("%s: %+v", cause, s)
			}
			f.Close()
			if log := f.log.String(); strings.Count(log, "WARN") != 1 || strings.Contains(log+s.LastError, "hunter2") {
				t.Errorf("%s: want one warning and no credential, got:\n%s", cause, log)
			}
		})
	}
}

func TestFileIsReadAgain(t *testing.T) {
	path := filepath.Join(t.TempDir(), "jwks.json")
	bubble(t, nil, func(t *testing.T, f *fixture) {
		f.SetIssuers([]rules.Issuer{{Issuer: issuerName, JWKSFile: path}})
		if wait(0); !strings.Contains(f.Status()[0].LastError, "no such file") {
			t.Errorf("before the file exists: %+v", f.Status())
		}
		writeFile(t, path, jwks(keyA, secret))
		wait(time.Second)
		f.expect("a key", sign(keyA, nil), true)
		f.expect("a shared secret", signWith(jose.HS256, secret, nil), true)
		writeFile(t, path, nil)
		wait(fileRefresh)
		f.expect("half written", sign(keyA, nil), true)
		writeFile(t, path, jwks(keyB))
		wait(fileRefresh)
		f.expect("rotated out", sign(keyA, nil), false)
		f.expect("rotated in", sign(keyB, nil), true)
	})
}

func TestKeysAsPeopleSaveThem(t *testing.T) {
	clean := jwks(keyA)
	for name, data := range map[string][]byte{
		"BOM and CRLF":   fmt.Appendf(nil, "\ufeff%s\r\n", clean),
		"UTF-16":         must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(clean)),
		"an unknown key": bytes.Replace(clean, []byte("["), []byte(`[{"kty": "new"}, {"kty": "RSA"}, null,`), 1),
		"a private key":  fmt.Appendf(nil, `{"keys": [%s]}`, must(keyA.MarshalJSON())),
	} {
		keys, err := parseKeys(data, true, nil)
		if signed, _ := parse(sign(keyA, nil)); len(keys) != 1 || signerOf(signed, keys) == nil {
			t.Errorf("%s: %d keys, %v", name, len(keys), err)
		}
	}
}

func TestRealKeyServer(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/old" {
			if _, password, _ := r.BasicAuth(); password != "hunter2" {
				t.Error("the URL's password was not sent")
			}
			http.Redirect(w, r, "/jwks", http.StatusMovedPermanently)
			return
		}
		if r.Referer() != "" {
			t.Errorf("the redirect carried Referer: %s", r.Referer())
		}
		serving(jwks(keyA))(w, r)
	}))
	defer server.Close()
	v := New(slog.New(slog.DiscardHandler), time.Now)
	defer v.Close()
	v.SetIssuers([]rules.Issuer{{Issuer: issuerName, JWKSURL: "http://user:hunter2@" + server.Listener.Addr().String() + "/old?key=1"}})
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	v.Wait(ctx)
	if got, err := v.Verify(sign(keyA, nil)); got["sub"] != "ann" {
		t.Errorf("Verify = %v, %v; status %+v", got, err, v.Status())
	}
}

package jwt

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/go-jose/go-jose/v4"

	"extauthz/pkg/rules"
)

func TestChecks(t *testing.T) {
	onlyPS256, forEncryption := withID(rsaKey, "pss"), edKey("e")
	onlyPS256.Algorithm, forEncryption.Use = "PS256", "enc"
	published := jwks(keyA, rsaKey, ecKey, secret, onlyPS256, forEncryption)
	publicAsSecret := jose.JSONWebKey{KeyID: "rsa", Key: must(x509.MarshalPKIXPublicKey(rsaKey.Public().Key))}
	b64 := func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) }
	good := strings.Split(sign(keyA, nil), ".")
	other := strings.Split(sign(keyA, claims{"plan": "pro"}), ".")
	embedding := must(jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: keyB.Key}, &jose.SignerOptions{EmbedJWK: true}))

	bubble(t, serving(published), func(_ *testing.T, f *fixture) {
		now := time.Now().Unix()
		for why, token := range map[string]string{
			"EdDSA":                  sign(keyA, nil),
			"RS256":                  signWith(jose.RS256, rsaKey, nil),
			"PS256":                  signWith(jose.PS256, onlyPS256, nil),
			"ES256":                  signWith(jose.ES256, ecKey, nil),
			"no key id":              sign(withID(keyA, ""), nil),
			"padded":                 sign(keyA, nil) + "==",
			"one audience of a list": sign(keyA, claims{"aud": []any{1, "x", "web"}}),
			"within its lifetime":    sign(keyA, claims{"nbf": now, "exp": float64(now) + 0.5}),
			"expiry beyond int64":    sign(keyA, claims{"exp": 1e30}),
		} {
			f.expect(why, token, true)
			f.expect(why+", cached", token, true)
		}
		for why, token := range map[string]string{
			"empty":                       "",
			"an API key":                  "ak_live_123",
			"dots":                        "..",
			"alg none":                    b64(`{"alg":"none"}`) + "." + good[1] + ".",
			"alg None":                    b64(`{"alg":"None","kid":"a"}`) + "." + good[1] + "." + good[2],
			"no signature":                good[0] + "." + good[1] + ".",
			"another token's claims":      good[0] + "." + other[1] + "." + good[2],
			"claims that are null":        good[0] + "." + b64("null") + "." + good[2],
			"claims nested deeply":        good[0] + "." + b64(`{"a":`+strings.Repeat("[", 40000)) + "." + good[2],
			"the public key as a secret":  signWith(jose.HS256, publicAsSecret, nil),
			"a secret from a URL":         signWith(jose.HS256, secret, nil),
			"not the key's own algorithm": signWith(jose.RS256, withID(rsaKey, "pss"), nil),
			"a key for encryption":        sign(forEncryption, nil),
			"an unknown key":              sign(keyB, nil),
			"a known id on another key":   sign(withID(keyB, "a"), nil),
			"a key in the token":          must(must(embedding.Sign(must(base64.RawURLEncoding.DecodeString(good[1])))).CompactSerialize()),
			"another issuer":              sign(keyA, claims{"iss": issuerName + "/"}),
			"no issuer":                   sign(keyA, claims{"iss": nil, "ISS": issuerName}),
			"another audience":            sign(keyA, claims{"aud": []string{"API"}}),
			"no audience":                 sign(keyA, claims{"aud": nil}),
			"expired":                     sign(keyA, claims{"exp": now - 60}),
			"expired in 1970":             sign(keyA, claims{"exp": 0}),
			"not yet valid":               sign(keyA, claims{"nbf": now + 61}),
			"expiry as text":              sign(keyA, claims{"exp": "9999999999"}),
			"too large":                   sign(keyA, claims{"pad": strings.Repeat("x", maxTokenSize)}),
		} {
			f.expect(why, token, false)
		}
	})
}

func TestNumbersKeepTheirDigits(t *testing.T) {
	got, _ := fromFile(t, jwks(keyA)).Verify(sign(keyA, claims{"id": uint64(1<<63 + 1)}))
	if got["id"] != json.Number("9223372036854775809") {
		t.Errorf("id = %#v", got["id"])
	}
}

func TestTokenWithoutKeyIDTriesFewKeys(t *testing.T) {
	var keys []jose.JSONWebKey
	for i := range maxTries + 1 {
		keys = append(keys, edKey(fmt.Sprint(i)))
	}
	bubble(t, serving(jwks(keys...)), func(_ *testing.T, f *fixture) {
		f.expect("the last key tried", sign(withID(keys[maxTries-1], ""), nil), true)
		f.expect("the next", sign(withID(keys[maxTries], ""), nil), false)
		f.expect("the next, by id", sign(keys[maxTries], nil), true)
	})
}

func TestCachedTokenHonoursItsLifetime(t *testing.T) {
	bubble(t, serving(jwks(keyA)), func(t *testing.T, f *fixture) {
		start := time.Now()
		token := sign(keyA, claims{"nbf": start.Unix() + 100, "exp": start.Unix() + 200})
		for _, step := range []struct {
			second time.Duration
			passes bool
		}{{39, false}, {40, true}, {39, false}, {40, true}, {259, true}, {260, false}} {
			f.now = func() time.Time { return start.Add(step.second * time.Second) }
			f.expect(fmt.Sprintf("at second %d", step.second), token, step.passes)
		}
		if f.cache.passes.Len() != 0 || f.cache.bytes != 0 {
			t.Errorf("the expired token still takes %d bytes", f.cache.bytes)
		}
	})
}

func TestReloadAppliesToCachedTokens(t *testing.T) {
	bubble(t, serving(jwks(keyA)), func(t *testing.T, f *fixture) {
		token := sign(keyA, nil)
		f.expect("at first", token, true)
		cached := f.cache.get(token)
		f.SetIssuers([]rules.Issuer{usual})
		if f.expect("unchanged", token, true); f.cache.get(token) != cached {
			t.Error("a reload that changed nothing emptied the cache")
		}
		narrower := usual
		narrower.Audiences = []string{"web"}
		f.SetIssuers([]rules.Issuer{narrower})
		f.expect("its audience is gone", token, false)
		f.SetIssuers([]rules.Issuer{narrower, usual})
		f.expect("a second entry for the issuer", token, true)
		if n := f.fetched(); n != 1 {
			t.Errorf("%d fetches, want 1 while the URL stays", n)
		}
		f.SetIssuers([]rules.Issuer{{Issuer: "other", JWKSURL: usual.JWKSURL}})
		f.expect("its issuer is gone", token, false)
		f.SetIssuers(nil)
		if wait(time.Hour); f.fetched() != 1 {
			t.Error("keys are still fetched for an issuer that is gone")
		}
	})
}

func TestCallersBufferIsNotKept(t *testing.T) {
	v, token := fromFile(t, jwks(keyA)), sign(keyA, nil)
	buffer := []byte(token)
	got, _ := v.Verify(unsafe.String(&buffer[0], len(buffer)))
	clear(buffer)
	if got["sub"] != "ann" || v.cache.get(token) == nil {
		t.Errorf("after the buffer is used again: claims %v, cached %v", got, v.cache.get(token))
	}
	if n := testing.AllocsPerRun(100, func() { _, _ = v.Verify(token) }); n != 0 {
		t.Errorf("a cached token costs %v allocations", n)
	}
}

func TestCacheIsBounded(t *testing.T) {
	c, small, large := newCache(), &pass{}, &pass{claims: claims{"pad": strings.Repeat("x", 1<<20)}}
	for i := range maxCachedTokens + 10 {
		c.add(fmt.Sprint(i), small)
	}
	if n := c.passes.Len(); n != maxCachedTokens {
		t.Errorf("%d small tokens are cached, want %d", n, maxCachedTokens)
	}
	for i := range 200 {
		c.add(fmt.Sprint("large", i/2), large)
	}
	if n := c.passes.Len(); n < 25 || n > maxCachedBytes>>20 || c.bytes != n*weight("large99", large) {
		t.Errorf("%d tokens of 1 MiB are cached, counted as %d bytes", n, c.bytes)
	}
}

func TestWeightCoversTheHeap(t *testing.T) {
	heap := func() int {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int(m.HeapAlloc)
	}
	for name, c := range map[string]claims{
		"typical":    typical(0),
		"numbers":    {"a": make([]int, 200)},
		"small maps": {"a": json.RawMessage("[" + strings.Repeat(`{"":0},`, 50) + "{}]")},
	} {
		token, cached, before := sign(keyA, c), newCache(), heap()
		for i := range 500 {
			_, decoded := parse(token)
			cached.add(fmt.Sprint(token, i), &pass{claims: decoded})
		}
		if grown := heap() - before; grown > cached.bytes*11/10 || grown < cached.bytes/2 {
			t.Errorf("%s: counted %d bytes, and the heap grew by %d", name, cached.bytes, grown)
		}
		runtime.KeepAlive(cached)
	}
}

// typical is about what an OpenID provider puts in an access token.
func typical(n int) claims {
	return claims{
		"jti": fmt.Sprintf("%036d", n), "iat": 1798761600, "exp": 9798761600, "azp": "8d7c1f0e5b0a4a539d382f6f3c1b7e44",
		"scope": "openid profile email orders:read orders:write", "email": "ann@example.com", "plan": "pro",
		"roles": []string{"customer", "beta"},
	}
}

func BenchmarkVerify(b *testing.B) {
	for alg, k := range map[jose.SignatureAlgorithm]jose.JSONWebKey{jose.RS256: rsaKey, jose.ES256: ecKey} {
		v, token := fromFile(b, jwks(k)), signWith(alg, k, typical(1))
		for _, kind := range []string{"cached", "new"} {
			b.Run(fmt.Sprint(kind, "/", alg), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if kind == "new" {
						v.cache.remove(token)
					}
					if got, err := v.Verify(token); got == nil {
						b.Fatal("the token failed: ", err)
					}
				}
			})
		}
	}
}

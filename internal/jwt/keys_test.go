package jwt

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"
)

func TestASecretServesTheAlgorithmsThatItIsLongEnoughFor(t *testing.T) {
	for _, c := range []struct {
		size         int
		alg, failure string
		want         []jose.SignatureAlgorithm
	}{
		{size: 31, failure: "key 2 of the JWKS is a secret too short for HS256; use one of at least 32 bytes"},
		{size: 63, alg: "HS512", failure: "too short for HS512; use one of at least 64 bytes"},
		{size: 32, want: hmacAlgorithms[:1]},
		{size: 48, want: hmacAlgorithms[:2]},
		{size: 48, alg: "HS384", want: hmacAlgorithms[1:2]},
		{size: 64, want: hmacAlgorithms},
	} {
		data := jwks(keyA, jose.JSONWebKey{Algorithm: c.alg, Key: bytes.Repeat([]byte("s"), c.size)})
		keys, err := parseKeys(data, true, nil)
		if c.failure != "" {
			if err == nil || !strings.Contains(err.Error(), c.failure) {
				t.Errorf("%d bytes for %q: error %v, want %q", c.size, c.alg, err, c.failure)
			}
		} else if err != nil || !slices.Equal(keys[1].algorithms, c.want) {
			t.Errorf("%d bytes for %q: keys %v, error %v; want %v", c.size, c.alg, keys, err, c.want)
		}
		if keys, err := parseKeys(data, false, nil); err != nil || len(keys) != 1 {
			t.Errorf("where secrets do not count: %d keys, error %v", len(keys), err)
		}
	}
}

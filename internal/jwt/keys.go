package jwt

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxKeys = 1000

var (
	rsaAlgorithms   = []jose.SignatureAlgorithm{jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512}
	ecdsaAlgorithms = []jose.SignatureAlgorithm{jose.ES256, jose.ES384, jose.ES512}
	eddsaAlgorithms = []jose.SignatureAlgorithm{jose.EdDSA}
	hmacAlgorithms  = []jose.SignatureAlgorithm{jose.HS256, jose.HS384, jose.HS512}
	allAlgorithms   = slices.Concat(rsaAlgorithms, ecdsaAlgorithms, eddsaAlgorithms, hmacAlgorithms)
)

// A key verifies signatures. Its type and its own "alg" say of which algorithms: never the token.
type key struct {
	id         string
	algorithms []jose.SignatureAlgorithm
	material   any
}

// suits reports whether the key may have signed a token with this header. As in Envoy, ids are
// compared only if both have one.
func (k *key) suits(h jose.Header) bool {
	return (k.id == h.KeyID || k.id == "" || h.KeyID == "") &&
		slices.Contains(k.algorithms, jose.SignatureAlgorithm(h.Algorithm))
}

// parseKeys reads a JWKS, skipping keys that are not understood or not for signatures. Shared
// secrets count only if allowed. A key that is also in known keeps its pointer, so that the tokens
// cached under it outlast a refresh.
//
// Its errors quote nothing from data, which may be secret.
func parseKeys(data []byte, allowSecrets bool, known []*key) ([]*key, error) {
	var set struct{ Keys []json.RawMessage }
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || json.Unmarshal(data, &set) != nil || set.Keys == nil {
		return nil, errors.New(`not a JWKS: want a JSON object with a "keys" list, as at an OpenID provider's jwks_uri`)
	}
	if len(set.Keys) > maxKeys {
		return nil, fmt.Errorf("the JWKS has more than %d keys", maxKeys)
	}
	var keys []*key
	for n, raw := range set.Keys {
		k := parseKey(raw, allowSecrets)
		if k == nil {
			continue
		}
		if err := k.fitSecret(); err != nil {
			return nil, fmt.Errorf("key %d of the JWKS is %w", n+1, err)
		}
		if i := slices.IndexFunc(known, func(o *key) bool { return o.id == k.id && reflect.DeepEqual(o, k) }); i >= 0 {
			k = known[i]
		}
		keys = append(keys, k)
	}
	if len(keys) == 0 {
		return nil, errors.New("the JWKS has no signing key: want RSA, EC or Ed25519, or in a jwks_file also oct")
	}
	return keys, nil
}

func parseKey(raw []byte, allowSecrets bool) *key {
	var jwk jose.JSONWebKey
	if jwk.UnmarshalJSON(raw) != nil || (jwk.Use != "" && jwk.Use != "sig") {
		return nil
	}
	k := &key{id: jwk.KeyID, material: jwk.Public().Key}
	switch k.material.(type) {
	case *rsa.PublicKey:
		k.algorithms = rsaAlgorithms
	case *ecdsa.PublicKey:
		k.algorithms = ecdsaAlgorithms
	case ed25519.PublicKey:
		k.algorithms = eddsaAlgorithms
	default:
		secret, ok := jwk.Key.([]byte)
		if !ok || !allowSecrets {
			return nil
		}
		k.material, k.algorithms = secret, hmacAlgorithms
	}
	if jwk.Algorithm == "" {
		return k
	}
	i := slices.Index(k.algorithms, jose.SignatureAlgorithm(jwk.Algorithm))
	if i < 0 {
		return nil
	}
	k.algorithms = k.algorithms[i : i+1]
	return k
}

// secretSizes has the shortest secret that verifies under each algorithm: the size of its hash.
var secretSizes = map[jose.SignatureAlgorithm]int{jose.HS256: 32, jose.HS384: 48, jose.HS512: 64}

// fitSecret drops the algorithms that a shared secret is too short for, and fails if that leaves none.
func (k *key) fitSecret() error {
	secret, ok := k.material.([]byte)
	if !ok {
		return nil
	}
	weakest := k.algorithms[0]
	k.algorithms = slices.DeleteFunc(slices.Clone(k.algorithms), func(a jose.SignatureAlgorithm) bool { return len(secret) < secretSizes[a] })
	if len(k.algorithms) == 0 {
		return fmt.Errorf("a secret too short for %s; use one of at least %d bytes", weakest, secretSizes[weakest])
	}
	return nil
}

package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"

	"extauthz/internal/testbed"
)

// issueTokens returns a JWT of about size bytes for each of n callers, and the part of a rules file
// that trusts them. They use ES256: signing this many with RSA would take minutes.
func issueTokens(t testbed.T, n, size int) (trust string, tokens []string) {
	const issuer, withoutScope = "https://login.example.com", 300
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testbed.Must(t, err)
	key := jose.JSONWebKey{Key: private, KeyID: "bench"}
	jwks, err := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{key.Public()}})
	testbed.Must(t, err)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil)
	testbed.Must(t, err)

	scope := strings.Repeat("orders:read ", (size-withoutScope)/16)
	for i := range n {
		signed, err := signer.Sign(fmt.Appendf(nil, `{"iss":%q,"aud":"api","sub":"user-%010d","exp":%d,"plan":"pro","scope":%q}`,
			issuer, i, time.Now().Add(time.Hour).Unix(), scope))
		testbed.Must(t, err)
		token, err := signed.CompactSerialize()
		testbed.Must(t, err)
		tokens = append(tokens, token)
	}
	file := testbed.WriteFile(t, "jwks.json", string(jwks))
	return fmt.Sprintf("jwt:\n  - issuer: %s\n    audiences: [api]\n    jwks_file: %q\n", issuer, file), tokens
}

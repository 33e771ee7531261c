package jwt

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"
)

const (
	// maxTokenSize is above Envoy's default limit for all of a request's headers together.
	maxTokenSize = 64 << 10

	// clockSkew is the default of Envoy's jwt_authn filter. Were we stricter, a token would reach
	// the application for its last minute without the limits that go by its claims.
	clockSkew = 60 * time.Second

	// maxTries bounds the signature checks that a token without a key id can cause for one issuer.
	maxTries = 8
)

// A pass is a verified token's claims, and all that the verdict depended on.
type pass struct {
	claims   map[string]any
	lifetime lifetime
	issuer   *issuer
	key      *key
}

// stillHolds reports whether the token is within its lifetime, and its issuer and key are still trusted.
func (p *pass) stillHolds(issuers []*issuer, now time.Time) bool {
	return p.lifetime.covers(now) && slices.Contains(issuers, p.issuer) && slices.Contains(p.issuer.source.state.Load().keys, p.key)
}

// verify checks a token from scratch. The signature comes last, because it costs the most.
func verify(raw string, issuers []*issuer, now time.Time) (*pass, error) {
	signed, claims := parse(raw)
	life, ok := lifetimeOf(claims)
	if claims == nil || !ok || !life.covers(now) {
		return nil, nil
	}
	var err error
	for _, i := range issuers {
		if !i.accepts(claims) {
			continue
		}
		keys := i.source.state.Load().keys
		if len(keys) == 0 {
			err = ErrNoKeys
			continue
		}
		if k := signerOf(signed, keys); k != nil {
			return &pass{claims: claims, lifetime: life, issuer: i, key: k}, nil
		}
		i.source.hurry() // The issuer may have a key that we lack.
	}
	return nil, err
}

// parse returns a token and its claims, both unverified, or nils if it is not a signed JWT.
func parse(raw string) (*jose.JSONWebSignature, map[string]any) {
	signed, err := jose.ParseSignedCompact(raw, allAlgorithms)
	if err != nil {
		return nil, nil
	}
	var claims map[string]any
	d := json.NewDecoder(bytes.NewReader(signed.UnsafePayloadWithoutVerification()))
	d.UseNumber()
	if d.Decode(&claims) != nil {
		return nil, nil
	}
	return signed, claims
}

// accepts reports whether claims name this issuer and, if it lists audiences, one of them.
func (i *issuer) accepts(claims map[string]any) bool {
	if name, ok := claims["iss"].(string); !ok || name != i.name {
		return false
	}
	wanted := func(audience any) bool {
		s, ok := audience.(string)
		return ok && slices.Contains(i.audiences, s)
	}
	list, _ := claims["aud"].([]any)
	return len(i.audiences) == 0 || wanted(claims["aud"]) || slices.ContainsFunc(list, wanted)
}

// signerOf returns the key that signed a token, or nil. Keys that the token itself carries or
// points to play no part.
func signerOf(signed *jose.JSONWebSignature, keys []*key) *key {
	header, tries := signed.Signatures[0].Header, 0
	for _, k := range keys {
		if !k.suits(header) {
			continue
		}
		if _, err := signed.Verify(k.material); err == nil {
			return k
		}
		if tries++; tries == maxTries {
			break
		}
	}
	return nil
}

// A lifetime is a token's nbf and exp in Unix seconds, infinite where the token has none.
type lifetime struct{ from, until float64 }

func lifetimeOf(claims map[string]any) (l lifetime, ok bool) {
	from, fromOK := seconds(claims["nbf"], math.Inf(-1))
	until, untilOK := seconds(claims["exp"], math.Inf(1))
	return lifetime{from, until}, fromOK && untilOK
}

func seconds(claim any, absent float64) (s float64, ok bool) {
	if claim == nil {
		return absent, true
	}
	number, _ := claim.(json.Number)
	s, err := number.Float64()
	return s, err == nil
}

func (l lifetime) covers(now time.Time) bool {
	t := float64(now.UnixMilli()) / 1000
	return l.from <= t+clockSkew.Seconds() && t-clockSkew.Seconds() < l.until
}

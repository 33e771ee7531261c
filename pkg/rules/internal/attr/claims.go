package attr

import (
	"slices"
	"strings"

	"extauthz/pkg/rules/internal/fields"
	"extauthz/pkg/rules/internal/urlpath"
)

const (
	jwtAuthnNamespace = "envoy.filters.http.jwt_authn"
	// maxTokens bounds the signatures that one request can have checked.
	maxTokens = 4
)

// verifiedClaims has a payload for each of a request's tokens. A nil payload is a credential without claims.
type verifiedClaims struct {
	loaded   bool
	problem  *Problem
	payloads []map[string]any
	tokens   bearerTokens
}

func (r *Reader) collectClaim(c *Collector) {
	claims := &r.claims
	if !claims.loaded {
		claims.loaded = true
		claims.problem = r.loadClaims()
	}
	c.problem = claims.problem
	for _, payload := range claims.payloads {
		c.addVerified(lookUp(payload, c.attribute.Name))
	}
}

// loadClaims takes the first source that has any: the request's own, the proxy's, or the tokens verified here.
func (r *Reader) loadClaims() *Problem {
	if r.request.Claims != nil {
		r.claims.payloads = append(r.claims.payloads, r.request.Claims)
		return nil
	}
	r.loadProxyClaims()
	if len(r.claims.payloads) > 0 || r.request.Verify == nil {
		return nil
	}
	return r.verifyTokens()
}

// loadProxyClaims takes every payload that jwt_authn stored, in the order of their keys.
func (r *Reader) loadProxyClaims() {
	if r.request.Metadata == nil {
		return
	}
	namespace := r.request.Metadata(jwtAuthnNamespace)
	keys := make([]string, 0, 8) // on the stack, which slices.Sorted would not be
	for key := range namespace {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	for _, key := range keys {
		if payload, ok := namespace[key].(map[string]any); ok && isPayload(payload) {
			r.claims.payloads = append(r.claims.payloads, payload)
		}
	}
}

// isPayload tells claims from what jwt_authn can store beside them: a token's header, and a failure's status.
func isPayload(m map[string]any) bool {
	if m["iss"] != nil || m["sub"] != nil || m["exp"] != nil {
		return true
	}
	failure := len(m) == 2 && m["code"] != nil && m["message"] != nil
	return !failure && m["alg"] == nil
}

// accessToken is the query parameter in which Envoy's jwt_authn, by default, also looks for a token.
var accessToken, _ = fields.NewName("access_token")

// bearerTokens gathers a request's distinct tokens. It is the sink for a search of the query.
type bearerTokens struct {
	list    [maxTokens]string
	count   int
	tooMany bool
	// mayLack means that the search found a value which an application may take for no token.
	mayLack bool
}

// Value, Also and Doubt implement fields.Sink.
func (t *bearerTokens) Value(token string) {
	switch {
	case token == "":
		t.Doubt()
	case slices.Contains(t.list[:t.count], token):
	case t.count == maxTokens:
		t.tooMany = true
	default:
		t.list[t.count] = token
		t.count++
	}
}
func (t *bearerTokens) Also(string) {}
func (t *bearerTokens) Doubt()      { t.mayLack = true }

// findTokens fills r.claims.tokens, and reports whether the request can also be read as having no token.
func (r *Reader) findTokens() (mayLack bool) {
	tokens := &r.claims.tokens
	header := r.joinedHeader("authorization", ",")
	splitRepeats(header, func(value string) {
		if scheme, token := CutScheme(value); strings.EqualFold(scheme, "bearer") {
			tokens.Value(token)
		} else {
			mayLack = true
		}
	})
	if r.settings.HasIssuers {
		fields.Form(&r.Arena, urlpath.Query(r.request.Path), &accessToken, tokens)
	}
	if header == "" { // which is no second reading of a token in the query
		return tokens.mayLack
	}
	return mayLack
}

func (r *Reader) verifyTokens() *Problem {
	mayLack := r.findTokens()
	tokens := &r.claims.tokens
	if tokens.tooMany {
		return tooManyTokens
	}
	for _, token := range tokens.list[:tokens.count] {
		payload, err := r.request.Verify(token)
		if err != nil {
			return keysNotLoaded
		}
		r.claims.payloads = append(r.claims.payloads, payload)
	}
	if mayLack {
		r.claims.payloads = append(r.claims.payloads, nil)
	}
	return nil
}

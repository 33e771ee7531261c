package rules

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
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
	problem  *problem
	payloads []map[string]any
	tokens   bearerTokens
}

func (r *reader) collectClaim(c *collector) {
	claims := &r.claims
	if !claims.loaded {
		claims.loaded = true
		if r.request.Claims != nil {
			claims.payloads = append(claims.payloads, r.request.Claims)
		} else if r.loadProxyClaims(); len(claims.payloads) == 0 && r.request.Verify != nil {
			claims.problem = r.verifyTokens()
		}
	}
	c.problem = claims.problem
	for _, payload := range claims.payloads {
		c.addVerified(lookUp(payload, c.attribute.name))
	}
}

// loadProxyClaims takes every payload that jwt_authn stored, in the order of their keys.
func (r *reader) loadProxyClaims() {
	if r.request.Metadata == nil {
		return
	}
	namespace := r.request.Metadata(jwtAuthnNamespace)
	keys := make([]string, 0, fewItems)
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

func (r *reader) verifyTokens() *problem {
	tokens, header, other := &r.claims.tokens, r.joinedHeader("authorization", ","), false
	splitRepeats(header, func(value string) {
		if scheme, token := cutScheme(value); strings.EqualFold(scheme, "bearer") {
			tokens.Value(token)
		} else {
			other = true
		}
	})
	if len(r.set.issuers) > 0 {
		fields.Form(&r.arena, urlpath.Query(r.request.Path), &accessToken, tokens)
	}
	if header == "" { // which is no second reading of a token in the query
		other = tokens.mayLack
	}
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
	if other {
		r.claims.payloads = append(r.claims.payloads, nil)
	}
	return nil
}

func (r *reader) collectMetadata(c *collector) {
	if r.request.Metadata != nil {
		namespace, field, _ := strings.Cut(c.attribute.name, "/")
		c.addVerified(lookUp(r.request.Metadata(namespace), field))
	}
}

// lookUp finds a name whose dots and slashes may be its own, as in "https://example.com/plan", or lead into an object.
func lookUp(object map[string]any, name string) any {
	if value, ok := object[name]; ok {
		return value
	}
	for i := range len(name) {
		if name[i] != '.' && name[i] != '/' {
			continue
		}
		if inner, ok := object[name[:i]].(map[string]any); ok {
			if value := lookUp(inner, name[i+1:]); value != nil {
				return value
			}
		}
	}
	return nil
}

func (a *attribute) isScope() bool { return a.source == fromJWT && a.name == "scope" }

// addVerified adds a claim or a field of metadata as one reading.
func (c *collector) addVerified(value any) {
	r, start := c.reader, len(c.reader.members)
	switch list := value.(type) {
	case []any:
		for _, member := range list {
			c.addMember(r.spell(member))
		}
	case []string:
		for _, member := range list {
			c.addMember(member)
		}
	default:
		if !c.attribute.isScope() {
			c.Value(r.spell(value))
			return
		}
		for member := range strings.FieldsSeq(r.spell(value)) {
			c.addMember(member)
		}
	}
	slices.Sort(r.members[start:])
	members := slices.Compact(r.members[start:])
	joined := r.arena.Build(func(b []byte) []byte { return appendSet(b, members, c.attribute.isScope()) })
	c.keep(reading{cased: joined, canonical: joined, members: members})
}

func (c *collector) addMember(s string) {
	if s, _ = c.attribute.normalize(&c.reader.arena, s); s != "" {
		c.reader.members = append(c.reader.members, s)
	}
}

// appendSet spells sorted members as one key: a scope with spaces, any other set with commas.
func appendSet(b []byte, members []string, scope bool) []byte {
	separator := byte(',')
	if scope {
		separator = ' '
	}
	for i, member := range members {
		if i > 0 {
			b = append(b, separator)
		}
		for _, c := range []byte(member) {
			if c == separator || c == '\\' {
				b = append(b, '\\')
			}
			b = append(b, c)
		}
	}
	return b
}

// spell returns a JSON-like value's text. A number is spelled the same whichever type it has.
func (r *reader) spell(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case string:
		return v
	case bool:
		return strconv.FormatBool(v)
	case float64:
		return r.arena.Build(func(b []byte) []byte { return strconv.AppendFloat(b, v, 'f', -1, 64) })
	case json.Number:
		if strings.ContainsAny(string(v), ".eE") {
			if f, err := v.Float64(); err == nil {
				return r.spell(f)
			}
		}
		return string(v)
	}
	return fmt.Sprint(value) // prints a map in the order of its keys
}

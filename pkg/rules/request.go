package rules

import "extauthz/pkg/rules/internal/attr"

// A Request is an HTTP request as a proxy reports it. Only what the rules read needs to be set:
// usually Method, Host, Path, Headers and Peer.
//
// Its strings may alias a buffer that is reused once the caller is done with the match.
type Request struct {
	// Method, Host and Path are as sent. Path includes the query.
	Method, Host, Path string
	// Headers have lower-case names. Repeats are separate entries, or are joined by a bare comma.
	Headers []Header
	// PaddedRepeats means that repeats were joined without being trimmed, as Envoy does for HTTP/2.
	// Then "a, b" may be one value or two, and is read both ways.
	PaddedRepeats bool
	// Peer is the connection's IP address as text, or empty.
	Peer string
	// Principal is the peer's mTLS identity.
	Principal string
	Body      string
	BodyState BodyState
	// Context, if not nil, returns one of the proxy's context extensions.
	Context func(name string) string
	// Metadata, if not nil, returns a namespace of the proxy's dynamic metadata, as JSON-like
	// values. The claims that Envoy's jwt_authn filter verified are read through it too.
	Metadata func(namespace string) map[string]any
	// Claims, if not nil, are taken as verified, and no other source of claims is asked.
	Claims map[string]any
	// Verify, if not nil, checks a bearer token when the proxy has supplied no claims. It returns nil
	// claims for a token that fails a check, and an error if it cannot judge tokens at all.
	// Numbers may be float64 or json.Number. It is called at most four times for a request.
	Verify func(token string) (map[string]any, error)
}

// A Header is one field of a request or a response: a Name in lower case, and a Value.
type Header = attr.Header

// A BodyState says how far a request's Body can be trusted to be all of it.
type BodyState = attr.BodyState

// The states of a body.
const (
	// BodyWhole is known to be whole. It may be empty.
	BodyWhole = attr.BodyWhole
	// BodyForwarded is whole according to the proxy, which can overlook a cut at exactly its limit.
	BodyForwarded = attr.BodyForwarded
	// BodyCut is only the start of the body.
	BodyCut = attr.BodyCut
	// BodyWithheld means that there is a body, but the proxy is not set to forward it.
	BodyWithheld = attr.BodyWithheld
)

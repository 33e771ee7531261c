package attr

// A Request is an HTTP request as a proxy reports it. Only what the rules read needs to be set.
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

// A Header is one field of a request or a response.
type Header struct{ Name, Value string }

// A BodyState says how far a request's Body can be trusted to be all of it.
type BodyState uint8

// The states of a body, which package rules describes.
const (
	BodyWhole BodyState = iota
	BodyForwarded
	BodyCut
	BodyWithheld
)

// header returns the first value of a header, or "".
func (r *Request) header(name string) string {
	for i := range r.Headers {
		if r.Headers[i].Name == name {
			return r.Headers[i].Value
		}
	}
	return ""
}

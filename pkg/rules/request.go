package rules

import "extauthz/pkg/rules/internal/attr"

// A Request is an HTTP request as a proxy reports it. Only what the rules read needs to be set:
// usually Method, Host, Path (with its query), Headers and Peer. Its other fields carry the body, the
// mTLS principal, the proxy's context and metadata, and JWT claims or a way to verify them.
// Each is described at [attr.Request]: run "go doc extauthz/pkg/rules/internal/attr Request".
type Request = attr.Request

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

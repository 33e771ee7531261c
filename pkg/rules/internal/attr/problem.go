package attr

// A Problem is why an attribute's values cannot be known.
type Problem struct {
	// Invalid means that the client is at fault.
	Invalid bool
	// Reason holds nothing of the request, and says the fix.
	Reason string
}

var (
	tooManyValues    = &Problem{true, "a header, parameter or field has more than 1000 different values; send fewer"}
	tooManyTokens    = &Problem{true, "the request has more than 4 bearer tokens; send one"}
	bodyCut          = &Problem{true, "the body is too long for its rate limit to be checked; send a shorter one, with a content-length and no upgrade header"}
	bodyCompressed   = &Problem{true, "the body is compressed, so its rate limit cannot be checked; send it without a content-encoding"}
	bodyNotJSON      = &Problem{true, "the body is not the JSON that its content-type says; send valid JSON in UTF-8"}
	bodyNearlyJSON   = &Problem{true, "the body starts as JSON does, but is not JSON; send valid JSON in UTF-8"}
	bodyCharset      = &Problem{true, "the body's charset is unknown or not compatible with ASCII, so its rate limit cannot be checked; send UTF-8"}
	bodyTooDeep      = &Problem{true, "the body is nested more than 512 deep; send a flatter one"}
	bodyNotMultipart = &Problem{true, "the body is not the multipart form that its content-type says; send a valid one of at most 10000 parts"}

	bodyWithheld  = &Problem{false, "the rule reads the body, which the proxy does not forward; set with_request_body on Envoy's ext_authz filter (in Istio, includeRequestBodyInCheck)"}
	keysNotLoaded = &Problem{false, "the rule reads a JWT claim, and the signing keys have never loaded; check jwks_url or jwks_file"}
)

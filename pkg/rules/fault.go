package rules

// A Fault is a rule that matches a request, or may, but that cannot charge it.
type Fault struct {
	Rule *Rule
	// Invalid means that the client is at fault, and should get 400. Otherwise the rule cannot be judged.
	Invalid bool
	// Reason is one of a few fixed sentences, which hold nothing of the request and say the fix.
	Reason string
}

// A problem is a [Fault] before it has a rule.
type problem struct {
	invalid bool
	reason  string
}

var (
	tooManyKeys      = &problem{true, "the request gives a rate limit more than 8 different keys; send each header, parameter and field once"}
	tooManyValues    = &problem{true, "a header, parameter or field has more than 1000 different values; send fewer"}
	tooManyTokens    = &problem{true, "the request has more than 4 bearer tokens; send one"}
	bodyCut          = &problem{true, "the body is too long for its rate limit to be checked; send a shorter one, with a content-length and no upgrade header"}
	bodyCompressed   = &problem{true, "the body is compressed, so its rate limit cannot be checked; send it without a content-encoding"}
	bodyNotJSON      = &problem{true, "the body is not the JSON that its content-type says; send valid JSON in UTF-8"}
	bodyNearlyJSON   = &problem{true, "the body starts as JSON does, but is not JSON; send valid JSON in UTF-8"}
	bodyCharset      = &problem{true, "the body's charset is unknown or not compatible with ASCII, so its rate limit cannot be checked; send UTF-8"}
	bodyTooDeep      = &problem{true, "the body is nested more than 512 deep; send a flatter one"}
	bodyNotMultipart = &problem{true, "the body is not the multipart form that its content-type says; send a valid one of at most 10000 parts"}

	bodyWithheld  = &problem{false, "the rule reads the body, which the proxy does not forward; set with_request_body on Envoy's ext_authz filter (in Istio, includeRequestBodyInCheck)"}
	keysNotLoaded = &problem{false, "the rule reads a JWT claim, and the signing keys have never loaded; check jwks_url or jwks_file"}
)

package rules

import "slices"

// A Response is how a rule's denials are answered.
type Response struct {
	// Status is 429 by default.
	Status int
	// ContentType is empty if the rule has no body and names no type.
	ContentType string
	// Headers are valid HTTP fields, with lower-case names.
	Headers []Header
	// QuotaHeaders, true by default, says whether answers may tell the caller its quota.
	QuotaHeaders bool

	body []bodyPiece
}

// A bodyPiece is text, and then the placeholder with that index in [placeholders], if there is one.
type bodyPiece struct {
	text        string
	placeholder int
}

var placeholders = []string{"rule", "limit", "retry_after"}

// HasBody reports whether the rule has a body of its own, which may be empty.
func (r *Response) HasBody() bool { return r.body != nil }

// AppendBody appends the rule's body, with its placeholders replaced by these values as they are.
func (r *Response) AppendBody(b []byte, rule, limit, retryAfter string) []byte {
	values := [...]string{rule, limit, retryAfter, ""}
	for _, piece := range r.body {
		b = append(append(b, piece.text...), values[piece.placeholder]...)
	}
	return b
}

// AfterResponse says how to correct a rule's charge once the response is known.
// It is the zero value unless the rule is provisional.
type AfterResponse struct {
	// Count has the statuses that keep the charge. If it is empty, all do.
	Count []StatusRange
	// CostHeader, if not empty, names in lower case the response header that holds the real cost.
	CostHeader string
}

// A StatusRange is the HTTP statuses from From to To, both included.
type StatusRange struct{ From, To int }

// Counts reports whether a response with this status keeps the charge.
func (a AfterResponse) Counts(status int) bool {
	return len(a.Count) == 0 || slices.ContainsFunc(a.Count, func(r StatusRange) bool { return r.From <= status && status <= r.To })
}

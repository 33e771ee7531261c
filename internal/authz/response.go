package authz

import (
	"net/http"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/grpc/codes"

	"extauthz/internal/engine"
	"extauthz/pkg/rules"
)

// ticketField is where an answer's ticket travels in dynamic metadata, and so returns in the access
// log. All our fields have a prefix, since every ext_authz filter shares one namespace.
const ticketField = "ratelimit_ticket"

// overwrite makes a header replace any of its name that the application sets.
const overwrite = uint64(core.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD)

// unlimited is the reply to every request that no rule has a say in.
var unlimited = newReply(encode(&engine.Answer{Status: http.StatusOK}))

func replyFor(a *engine.Answer) *reply {
	if a.Allowed() && len(a.Results) == 0 {
		return unlimited
	}
	return newReply(encode(a))
}

// encode writes a CheckResponse.
func encode(a *engine.Answer) []byte {
	var room [4]rules.Header
	metadata := dynamicMetadata(a, room[:0])
	metadataSize, headersSize := 0, 0
	for _, m := range metadata {
		metadataSize += fieldSize(metadataEntrySize(m))
	}
	for _, h := range a.Headers {
		headersSize += fieldSize(headerOptionSize(h))
	}

	const framing = 32
	b := make([]byte, 0, framing+headersSize+len(a.Body)+metadataSize)
	if a.Allowed() {
		b = openField(b, 1, 0)                                        // status: OK
		b = appendHeaders(openField(b, 3, headersSize), 6, a.Headers) // ok_response.response_headers_to_add
	} else {
		code, status := uint64(codes.PermissionDenied), uint64(a.Status)
		if a.Refusal != nil && a.Refusal.Verdict == engine.Denied {
			code = uint64(codes.ResourceExhausted)
		}
		b = appendNumber(openField(b, 1, numberSize(code)), 1, code)
		b = openField(b, 2, fieldSize(numberSize(status))+headersSize+fieldSize(len(a.Body))) // denied_response
		b = appendNumber(openField(b, 1, numberSize(status)), 1, status)
		b = appendText(appendHeaders(b, 2, a.Headers), 3, a.Body)
	}
	if metadataSize > 0 {
		b = openField(b, 4, metadataSize)
		for _, m := range metadata {
			b = appendText(openField(b, 1, metadataEntrySize(m)), 1, m.Name)
			b = appendText(openField(b, 2, fieldSize(len(m.Value))), 3, m.Value) // string_value
		}
	}
	return b
}

func dynamicMetadata(a *engine.Answer, to []rules.Header) []rules.Header {
	if r := a.Objection(); r != nil {
		to = append(to, rules.Header{Name: "ratelimit_rule", Value: r.Rule.Name}, rules.Header{Name: "ratelimit_verdict", Value: r.Verdict.String()})
		if id, found := a.ID(r); found {
			to = append(to, rules.Header{Name: "ratelimit_id", Value: id.String()})
		}
	}
	if a.Ticket != "" {
		to = append(to, rules.Header{Name: ticketField, Value: a.Ticket})
	}
	return to
}

func appendHeaders(b []byte, number byte, headers []rules.Header) []byte {
	for _, h := range headers {
		b = openField(openField(b, number, headerOptionSize(h)), 1, headerSize(h))
		b = appendNumber(appendText(appendText(b, 1, h.Name), 2, h.Value), 3, overwrite)
	}
	return b
}

func headerSize(h rules.Header) int       { return fieldSize(len(h.Name)) + fieldSize(len(h.Value)) }
func headerOptionSize(h rules.Header) int { return fieldSize(headerSize(h)) + numberSize(overwrite) }

func metadataEntrySize(m rules.Header) int {
	return fieldSize(len(m.Name)) + fieldSize(fieldSize(len(m.Value)))
}

package authz

import (
	"math"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"extauthz/pkg/rules"
)

// A request is a CheckRequest read in place. Its strings point into the message.
type request struct {
	rules.Request
	attributes string
}

func newRequest() *request {
	r := &request{}
	r.Context, r.Metadata = r.contextExtension, r.metadata
	return r
}

// decode reads only what rules can ask for. The numbers are those of envoy.service.auth.v3.
func (r *request) decode(msg string) {
	r.Request = rules.Request{Headers: r.Headers[:0], Context: r.Context, Metadata: r.Metadata, Verify: r.Verify}
	r.attributes = field(msg, 1)
	for number, value := range fields(r.attributes) {
		switch number {
		case 1: // source
			r.Peer = field(value, 1, 1, 2) // address.socket_address.address
			r.Principal = field(value, 4)
		case 4: // request
			r.decodeHTTP(field(value, 2))
		}
	}
}

func (r *request) decodeHTTP(http string) {
	joined, untrimmed := true, false
	for number, value := range fields(http) {
		switch number {
		case 2:
			r.Method = value
		case 3: // headers
			name, text := mapEntry(value)
			r.Headers = append(r.Headers, rules.Header{Name: name, Value: text})
		case 4:
			r.Path = value
		case 5:
			r.Host = value
		case 10: // protocol
			untrimmed = value == "HTTP/2" || value == "HTTP/3"
		case 11, 12: // body, raw_body
			r.Body = value
		case 13: // header_map, which encode_raw_headers fills instead
			r.decodeHeaderMap(value)
			joined = false
		}
	}
	r.BodyState, r.PaddedRepeats = bodyState(&r.Request), joined && untrimmed
}

func (r *request) decodeHeaderMap(headers string) {
	for _, header := range fields(headers) {
		var h rules.Header
		for number, text := range fields(header) {
			switch number {
			case 1:
				h.Name = text
			case 2, 3: // value, raw_value
				h.Value = text
			}
		}
		r.Headers = append(r.Headers, h)
	}
}

// bodyState tells a request that has no body from one whose body Envoy kept to itself.
func bodyState(r *rules.Request) rules.BodyState {
	var partial, length string
	upgrade := r.Method == "CONNECT"
	for _, h := range r.Headers {
		switch h.Name {
		case "x-envoy-auth-partial-body": // Envoy drops a client's own
			partial = h.Value
		case "content-length":
			length = h.Value
		case "upgrade", ":protocol":
			upgrade = true
		case "transfer-encoding":
			length = "some"
		}
	}
	promised := strings.Trim(length, "0 ") != ""
	switch {
	case partial == "true":
		return rules.BodyCut
	case partial != "" || r.Body != "":
		return rules.BodyForwarded
	case upgrade && (promised || length == ""):
		// Envoy never forwards this body, and the client chose that.
		return rules.BodyCut
	case promised:
		return rules.BodyWithheld
	}
	return rules.BodyWhole
}

func (r *request) contextExtension(name string) string { return mapValue(r.attributes, 10, name) }

// metadata reads a namespace of the request's dynamic metadata, or else of its route's.
func (r *request) metadata(namespace string) map[string]any {
	for _, context := range [...]protowire.Number{11, 13} {
		if found := mapValue(field(r.attributes, context), 1, namespace); found != "" {
			return decodeStruct(found, maxMetadataDepth)
		}
	}
	return nil
}

// maxMetadataDepth is how deep metadata is read. Protobuf's own limit in Envoy allows less.
const maxMetadataDepth = 64

// decodeStruct reads a google.protobuf.Struct.
func decodeStruct(msg string, depth int) map[string]any {
	object := map[string]any{}
	for _, entry := range fields(msg) {
		name, value := mapEntry(entry)
		object[name] = decodeValue(value, depth-1)
	}
	return object
}

func decodeValue(msg string, depth int) any {
	number, value, _ := nextField(msg)
	switch {
	case number == 2:
		bits, _ := protowire.ConsumeFixed64(bytesOf(value))
		return math.Float64frombits(bits)
	case number == 3:
		return value
	case number == 4:
		return varint(value) != 0
	case number == 5 && depth > 0:
		return decodeStruct(value, depth)
	case number == 6 && depth > 0:
		list := []any{}
		for _, item := range fields(value) {
			list = append(list, decodeValue(item, depth-1))
		}
		return list
	}
	return nil
}

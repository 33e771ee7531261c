package load

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	descriptor "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	auth "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// Key stands for the caller's number, in ten digits, wherever it appears in a Request.
const Key = "##########"

const apiKey = "ak_live_" + Key

// A Request is how a call differs from a browser's GET to api.example.com with the caller's own
// x-api-key header. Encoded, it must stay under 64 KiB.
type Request struct {
	Path    string            // /api/v1/orders/42?expand=items if empty
	Headers map[string]string // added, or in place of the usual ones
	Bare    bool              // leaves out a browser's headers, as a program's call would
	Body    string            // makes it a POST of JSON
	Tokens  []string          // a bearer token for each caller, all of one length
}

// A Call is an encoded request, in which the caller is rewritten in place.
type Call struct {
	method   string // empty for HTTP/1.1
	template []byte
	keysAt   []int
	tokens   []string
	tokenAt  int
	verdict  func(reply []byte) (allowed, ok bool)
}

// Check is the ext_authz call that Envoy makes for a request.
func Check(r Request) Call {
	peer := func(ip string, port uint32) *auth.AttributeContext_Peer {
		return &auth.AttributeContext_Peer{Address: &core.Address{Address: &core.Address_SocketAddress{
			SocketAddress: &core.SocketAddress{Address: ip, PortSpecifier: &core.SocketAddress_PortValue{PortValue: port}},
		}}}
	}
	h := r.headers()
	maps.Copy(h, map[string]string{
		":scheme": "https", "x-forwarded-proto": "https", "x-envoy-external-address": "203.0.113.7",
		"x-request-id": "8d7c1f0e-5b0a-4a53-9d38-2f6f3c1b7e44",
	})
	if r.Body != "" {
		h["x-envoy-auth-partial-body"] = "false"
	}
	c := newCall(r.Tokens, framed(&auth.CheckRequest{Attributes: &auth.AttributeContext{
		Source: peer("203.0.113.7", 51234), Destination: peer("192.0.2.10", 8443),
		Request: &auth.AttributeContext_Request{Time: timestamppb.Now(), Http: &auth.AttributeContext_HttpRequest{
			Id: "13572468013579246801", Method: h[":method"], Host: h[":authority"], Path: h[":path"],
			Headers: h, Scheme: "https", Protocol: "HTTP/2", Body: r.Body, Size: int64(len(r.Body)),
		}},
		MetadataContext: &core.Metadata{}, RouteMetadataContext: &core.Metadata{},
	}}))
	c.method = auth.Authorization_Check_FullMethodName
	c.verdict = func(reply []byte) (allowed, ok bool) {
		status, ok := firstField(reply)
		code, codeOK := firstField(status)
		return len(code) == 0 || code[0] == 0, ok && codeOK
	}
	return c
}

// ShouldRateLimit is the call that Envoy's rate limit filter makes, with a descriptor of the
// caller's API key under each name.
func ShouldRateLimit(domain string, names ...string) Call {
	request := &rls.RateLimitRequest{Domain: domain}
	for _, name := range names {
		request.Descriptors = append(request.Descriptors, &descriptor.RateLimitDescriptor{
			Entries: []*descriptor.RateLimitDescriptor_Entry{{Key: name, Value: apiKey}},
		})
	}
	c := newCall(nil, framed(request))
	c.method = rls.RateLimitService_ShouldRateLimit_FullMethodName
	c.verdict = func(reply []byte) (allowed, ok bool) {
		code, _ := firstField(reply)
		return len(code) == 1 && code[0] == byte(rls.RateLimitResponse_OK), len(code) == 1
	}
	return c
}

// HTTP is the request itself, to send to Envoy.
func HTTP(r Request) Call {
	h := r.headers()
	text := fmt.Appendf(nil, "%s %s HTTP/1.1\r\nhost: %s\r\n", h[":method"], h[":path"], h[":authority"])
	for _, name := range slices.Sorted(maps.Keys(h)) {
		if name[0] != ':' {
			text = fmt.Appendf(text, "%s: %s\r\n", name, h[name])
		}
	}
	return newCall(r.Tokens, fmt.Appendf(text, "\r\n%s", r.Body))
}

func (r Request) headers() map[string]string {
	h := map[string]string{
		":authority": "api.example.com", ":method": "GET", ":path": cmp.Or(r.Path, "/api/v1/orders/42?expand=items"),
		"x-api-key": apiKey,
	}
	if !r.Bare {
		maps.Copy(h, map[string]string{
			"accept": "application/json, text/plain, */*", "accept-encoding": "gzip, deflate, br",
			"accept-language": "en-US,en;q=0.9",
			"user-agent":      "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36",
			"cookie":          "session=4f1c2a9be07d4c1f8a6b3d5e7f901234; theme=dark; consent=1",
			"x-forwarded-for": "203.0.113.7",
		})
	}
	if r.Body != "" {
		h[":method"], h["content-type"], h["content-length"] = "POST", "application/json", strconv.Itoa(len(r.Body))
	}
	if len(r.Tokens) > 0 {
		h["authorization"] = "Bearer " + r.Tokens[0]
	}
	maps.Copy(h, r.Headers)
	return h
}

func newCall(tokens []string, template []byte) Call {
	c := Call{template: template, tokens: tokens}
	at := 0
	for _, before := range strings.SplitAfter(string(template), Key) {
		if at += len(before); strings.HasSuffix(before, Key) {
			c.keysAt = append(c.keysAt, at-len(Key))
		}
	}
	if len(tokens) > 0 {
		c.tokenAt = bytes.Index(template, []byte(tokens[0]))
	}
	return c
}

func (c Call) setKey(message []byte, key int) {
	for _, at := range c.keysAt {
		for i, n := len(Key)-1, key; i >= 0; i, n = i-1, n/10 {
			message[at+i] = '0' + byte(n%10)
		}
	}
	if len(c.tokens) > 0 {
		copy(message[c.tokenAt:], c.tokens[key])
	}
}

// framed encodes a message as gRPC sends it. It panics on text that is not UTF-8.
func framed(m proto.Message) []byte {
	raw, err := proto.MarshalOptions{Deterministic: true}.Marshal(m)
	if err != nil {
		panic(err)
	}
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(raw))), raw...)
}

// firstField returns the value of a message's field number 1, where both protocols put their verdict.
// It is empty if absent. ok is false if the message is not protobuf.
func firstField(message []byte) (value []byte, ok bool) {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil, false
		}
		if number == 1 {
			if value = message[1:size]; kind == protowire.BytesType {
				value, _ = protowire.ConsumeBytes(value)
			}
			return value, true
		}
		message = message[size:]
	}
	return nil, true
}

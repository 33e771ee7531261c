package authz

import (
	"context"
	"slices"
	"strings"
	"testing"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	auth "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	kind "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/structpb"

	"extauthz/internal/engine"
	"extauthz/internal/testbed"
	"extauthz/pkg/redislimit"
	"extauthz/pkg/rules"
)

func newEngine(t testing.TB, text string) *engine.Engine {
	limiter, err := redislimit.New(redislimit.Options{})
	testbed.Must(t, err)
	return engine.New(testbed.ParseRules(t, text), limiter, nil)
}

// captured returns a Check that Envoy sent, as it came on the wire.
func captured(t testing.TB, name string) []byte {
	var check auth.CheckRequest
	testbed.Must(t, protojson.Unmarshal([]byte(testbed.ReadFile(t, "testdata/checks/"+name+".json")), &check))
	wire, err := proto.Marshal(&check)
	testbed.Must(t, err)
	return wire
}

// FuzzDecode holds the hand-written decoder to the generated one, and has any bytes at all decided.
func FuzzDecode(f *testing.F) {
	for _, name := range []string{"headers", "raw-headers", "body"} {
		f.Add(captured(f, name))
	}
	f.Add([]byte{})
	f.Add([]byte("\x0a\xff\xff\xff\xff\x0f"))
	e := newEngine(f, `
client_ip: {trusted_hops: 1}
rules:
  - {name: a, key: [ip, header.x-api-key, query.q, cookie.c, principal, context.tier], limit: 5/s}
  - {name: b, match: {path: "/{x}/**"}, key: [path.x, body.phone, jwt.sub, metadata.ns/f], cost: body.n, limit: jwt.rate or 5/s}`)
	f.Fuzz(func(t *testing.T, wire []byte) {
		r, answer := newRequest(), &engine.Answer{}
		r.decode(string(wire))
		testbed.Must(t, e.Check(context.Background(), &r.Request, answer))
		testbed.Must(t, proto.Unmarshal(encode(answer), &auth.CheckResponse{}))

		var check auth.CheckRequest
		if (proto.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: maxMetadataDepth}).Unmarshal(wire, &check) != nil {
			return
		}
		// Envoy never splits or repeats a field, and nor does writing it out again.
		wire, err := proto.Marshal(&check)
		testbed.Must(t, err)
		r.decode(string(wire))
		compareDecoded(t, r, check.GetAttributes())
	})
}

func compareDecoded(t *testing.T, got *request, attributes *auth.AttributeContext) {
	http := attributes.GetRequest().GetHttp()
	want := rules.Request{
		Method: http.GetMethod(), Host: http.GetHost(), Path: http.GetPath(), Body: last(http.GetBody(), string(http.GetRawBody())),
		Peer: attributes.GetSource().GetAddress().GetSocketAddress().GetAddress(), Principal: attributes.GetSource().GetPrincipal(),
	}
	for name, value := range http.GetHeaders() {
		want.Headers = append(want.Headers, rules.Header{Name: name, Value: value})
	}
	for _, h := range http.GetHeaderMap().GetHeaders() {
		want.Headers = append(want.Headers, rules.Header{Name: h.GetKey(), Value: last(h.GetValue(), string(h.GetRawValue()))})
	}
	anyOrder := cmpopts.SortSlices(func(a, b rules.Header) int {
		return slices.Compare([]string{a.Name, a.Value}, []string{b.Name, b.Value})
	})
	if diff := cmp.Diff(want, got.Request, anyOrder, cmpopts.EquateEmpty(), cmpopts.IgnoreFields(want, "BodyState", "PaddedRepeats", "Context", "Metadata")); diff != "" {
		t.Errorf("request (-generated +ours):\n%s", diff)
	}
	for name, value := range attributes.GetContextExtensions() {
		if got.Context(name) != value {
			t.Errorf("context %q is %q, want %q", name, got.Context(name), value)
		}
	}
	for namespace, fields := range attributes.GetMetadataContext().GetFilterMetadata() {
		ours, err := structpb.NewStruct(got.Metadata(namespace))
		if testbed.Must(t, err); len(fields.GetFields()) > 0 && !cmp.Equal(ours.AsMap(), fields.AsMap()) {
			t.Errorf("metadata %q is %v, want %v", namespace, ours, fields)
		}
	}
}

// last returns the second if it is not empty.
func last(first, second string) string {
	if second != "" {
		return second
	}
	return first
}

func TestEncodeMatchesTheGeneratedTypes(t *testing.T) {
	long := strings.Repeat("长", 6000)
	e := newEngine(t, `rules: [{name: api, limit: 1/hour, after_response: {count: [401]}, response: {status: 418, body: `+long+`}}]`)
	options := func(a *engine.Answer) (list []*core.HeaderValueOption) {
		for _, h := range a.Headers {
			list = append(list, &core.HeaderValueOption{
				Header: &core.HeaderValue{Key: h.Name, Value: h.Value}, AppendAction: core.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD,
			})
		}
		return list
	}
	compare := func(a *engine.Answer, want *auth.CheckResponse, metadata map[string]any) {
		var got auth.CheckResponse
		var err error
		want.DynamicMetadata, err = structpb.NewStruct(metadata)
		testbed.Must(t, err)
		testbed.Must(t, proto.Unmarshal(encode(a), &got))
		if diff := cmp.Diff(want, &got, protocmp.Transform()); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}

	a := &engine.Answer{}
	testbed.Must(t, e.Check(context.Background(), &rules.Request{}, a))
	compare(a, &auth.CheckResponse{
		Status:       &status.Status{},
		HttpResponse: &auth.CheckResponse_OkResponse{OkResponse: &auth.OkHttpResponse{ResponseHeadersToAdd: options(a)}},
	}, map[string]any{"ratelimit_ticket": a.Ticket})

	testbed.Must(t, e.Check(context.Background(), &rules.Request{}, a))
	compare(a, &auth.CheckResponse{
		Status: &status.Status{Code: 8},
		HttpResponse: &auth.CheckResponse_DeniedResponse{DeniedResponse: &auth.DeniedHttpResponse{
			Status: &kind.HttpStatus{Code: 418}, Headers: options(a), Body: long,
		}},
	}, map[string]any{"ratelimit_rule": "api", "ratelimit_verdict": "denied", "ratelimit_id": a.Match.Charges[0].ID.String()})
}

func TestBodyState(t *testing.T) {
	for lines, want := range map[string]rules.BodyState{
		"":                                      rules.BodyWhole,
		"content-length: 0":                     rules.BodyWhole,
		"content-length: 20":                    rules.BodyWithheld,
		"x-envoy-auth-partial-body: false":      rules.BodyForwarded,
		"x-envoy-auth-partial-body: true":       rules.BodyCut,
		"upgrade: websocket":                    rules.BodyCut,
		"upgrade: websocket\ncontent-length: 9": rules.BodyCut,
		"upgrade: websocket\ncontent-length: 0": rules.BodyWhole,
	} {
		var r rules.Request
		for line := range strings.SplitSeq(lines, "\n") {
			name, value, _ := strings.Cut(line, ": ")
			r.Headers = append(r.Headers, rules.Header{Name: name, Value: value})
		}
		if got := bodyState(&r); got != want {
			t.Errorf("%q: got %d, want %d", lines, got, want)
		}
	}
}

func BenchmarkDecode(b *testing.B) {
	wire, r := string(captured(b, "headers")), newRequest()
	for b.Loop() {
		r.decode(wire)
	}
}

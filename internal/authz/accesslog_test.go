package authz

import (
	"testing"

	data "github.com/envoyproxy/go-control-plane/envoy/data/accesslog/v3"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"extauthz/internal/engine"
	"extauthz/internal/testbed"
	"extauthz/pkg/rules"
)

func TestDecodeReport(t *testing.T) {
	const metadata = `"metadata": {"filterMetadata": {"envoy.filters.http.ext_authz": {"ext_authz_duration": 2, "ratelimit_ticket": "T"}}}`
	for text, want := range map[string]*engine.Response{
		`{"commonProperties": {` + metadata + `, "accessLogType": "DownstreamEnd"},
		  "response": {"responseCode": 401, "responseHeaders": {"X-Used": "1"}, "responseTrailers": {"x-used": "2"}}}`: {
			Status: 401, Headers: []rules.Header{{Name: "x-used", Value: "1"}, {Name: "x-used", Value: "2"}},
		},
		`{"commonProperties": {` + metadata + `}, "response": {}}`: {},
		// A long stream's interim entry has a status, but not yet its cost.
		`{"commonProperties": {` + metadata + `, "accessLogType": "DownstreamPeriodic"}, "response": {"responseCode": 200}}`: nil,
		`{"response": {"responseCode": 200}}`: nil,
	} {
		var entry data.HTTPAccessLogEntry
		testbed.Must(t, protojson.Unmarshal([]byte(text), &entry))
		wire, err := proto.Marshal(&entry)
		testbed.Must(t, err)
		ticket, got := decodeReport(string(wire))
		if want == nil && ticket != "" || want != nil && (ticket != "T" || !cmp.Equal(got, *want)) {
			t.Errorf("%s: got %q, %+v", text, ticket, got)
		}
	}
}

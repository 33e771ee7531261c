package monitor

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	collect "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"extauthz/internal/testbed"
	"extauthz/pkg/rules"
)

// A receiver takes OTLP traces, over gRPC or HTTP.
type receiver struct {
	collect.UnimplementedTraceServiceServer
	batches chan *otlp.ResourceSpans
}

func (r *receiver) Export(_ context.Context, request *collect.ExportTraceServiceRequest) (*collect.ExportTraceServiceResponse, error) {
	for _, batch := range request.ResourceSpans {
		r.batches <- batch
	}
	return &collect.ExportTraceServiceResponse{}, nil
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var export collect.ExportTraceServiceRequest
	if body, err := io.ReadAll(request.Body); err != nil || proto.Unmarshal(body, &export) != nil || request.URL.Path != "/v1/traces" {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	_, _ = r.Export(request.Context(), &export)
}

// startReceiver points the OTEL_* variables at a new receiver, and returns it with its address.
func startReceiver(t *testing.T, protocol string) (*receiver, string) {
	r := &receiver{batches: make(chan *otlp.ResourceSpans, 100)}
	var l net.Listener
	if protocol == "grpc" {
		var err error
		if l, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			t.Fatal(err)
		}
		server := grpc.NewServer()
		collect.RegisterTraceServiceServer(server, r)
		go func() { _ = server.Serve(l) }()
		t.Cleanup(server.Stop)
	} else {
		server := httptest.NewServer(r)
		t.Cleanup(server.Close)
		l = server.Listener
	}
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://"+l.Addr().String())
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
	t.Setenv("OTEL_BSP_SCHEDULE_DELAY", "20")
	return r, l.Addr().String()
}

// spans waits until the named services have sent n spans.
func (r *receiver) spans(t *testing.T, n int, services ...string) (spans []*otlp.Span) {
	t.Helper()
	for len(spans) < n {
		select {
		case batch := <-r.batches:
			for _, a := range batch.Resource.Attributes {
				for _, service := range services {
					if a.Key == "service.name" && a.Value.GetStringValue() == service {
						spans = append(spans, batch.ScopeSpans[0].Spans...)
					}
				}
			}
		case <-time.After(testbed.Patience):
			t.Fatalf("got %d spans, want %d", len(spans), n)
		}
	}
	return spans
}

func attributeOf(span *otlp.Span, key string) string {
	for _, a := range span.Attributes {
		if a.Key == key {
			return a.Value.GetStringValue()
		}
	}
	return ""
}

func TestSpansContinueTheTraceAndHoldNoSecret(t *testing.T) {
	const traceID, ofRequest, ofCall = "0af7651916cd43dd8448eb211c80319c", "1111111111111111", "2222222222222222"
	traced := func(path, flags string) *rules.Request {
		r := request(path+"?token=secret", "sk-secret")
		r.Headers = append(r.Headers, rules.Header{Name: traceparent, Value: "00-" + traceID + "-" + ofRequest + "-" + flags},
			rules.Header{Name: "tracestate", Value: "user=secret"})
		return r
	}
	for _, protocol := range []string{"", "grpc"} {
		t.Run("protocol="+protocol, func(t *testing.T) {
			receiver, _ := startReceiver(t, protocol)
			f := newFixture(t, someRules)
			defer f.Close()
			f.send(1, traced("/api", "00")) // not sampled
			f.send(1, traced("/secret", "01"))
			r, start := traced("/closed", "01"), time.Now().Add(-time.Second)
			call := metadata.NewIncomingContext(t.Context(), metadata.Pairs(traceparent, "00-"+traceID+"-"+ofCall+"-01"))
			f.ObserveCheck(call, r, f.decide(r), start)

			spans := receiver.spans(t, 2, "extauthz")
			for i, want := range []string{
				fmt.Sprint([]string{traceID, ofRequest, "allowed", "", ""}),
				fmt.Sprint([]string{traceID, ofCall, "denied", "closed", f.idOf("closed", "sk-secret")}),
			} {
				s := spans[i]
				got := fmt.Sprint([]string{hex.EncodeToString(s.TraceId), hex.EncodeToString(s.ParentSpanId),
					attributeOf(s, "ratelimit.verdict"), attributeOf(s, "ratelimit.rule"), attributeOf(s, "ratelimit.id")})
				if got != want || strings.Contains(s.String(), "secret") {
					t.Errorf("span %d is %v, want %v and no secret: %v", i, got, want, s)
				}
			}
			if got := int64(spans[1].StartTimeUnixNano); got != start.UnixNano() {
				t.Errorf("the span starts at %d, want %d", got, start.UnixNano())
			}
		})
	}
}

const envoyTracing = `
                tracing:
                  provider:
                    name: envoy.tracers.opentelemetry
                    typed_config:
                      "@type": type.googleapis.com/envoy.config.trace.v3.OpenTelemetryConfig
                      service_name: envoy
                      grpc_service: {envoy_grpc: {cluster_name: app}}
                stat_prefix:`

func TestTheSpanIsAChildOfRealEnvoys(t *testing.T) {
	receiver, address := startReceiver(t, "grpc")
	sidecar := testbed.StartSidecar(t, testbed.WriteFile(t, "rules.yaml", "rules: [{name: closed, limit: 0/s}]"))
	// Every request is denied, so the application's cluster is free to be the collector's.
	config := strings.Replace(testbed.ReadFile(t, "envoy/envoy.yaml"), "\n                stat_prefix:", envoyTracing, 1)
	config = strings.Replace(config, "\n    - name: app\n", "\n    - name: app\n      http2_protocol_options: {}\n", 1)
	config += "\nlayered_runtime: {layers: [{name: tests, static_layer: {tracing.opentelemetry.min_flush_spans: 1}}]}\n"
	envoy := testbed.StartEnvoy(t, config, testbed.Wiring{Sidecar: sidecar.Listen, Upstream: address, Patient: true})
	if got := envoy.From("127.0.0.2").Get("/").Status; got != http.StatusTooManyRequests {
		t.Fatalf("status %d", got)
	}

	var ours *otlp.Span
	names := map[string]string{}
	for _, span := range receiver.spans(t, 3, "envoy", "extauthz") {
		if names[string(span.SpanId)] = span.Name; attributeOf(span, "ratelimit.rule") == "closed" {
			ours = span
		}
	}
	if parent := names[string(ours.GetParentSpanId())]; !strings.Contains(parent, "Authorization") {
		t.Errorf("the parent is %q, want Envoy's span for the call, among %q", parent, names)
	}
}

func TestTracingIsOnOnlyWhenAskedFor(t *testing.T) {
	_, address := startReceiver(t, "")
	endpoint := "EXPORTER_OTLP_TRACES_ENDPOINT=http://" + address
	for settings, want := range map[string]string{
		"":                                 "off",
		"SERVICE_NAME=limiter":             "off",
		endpoint:                           "on",
		endpoint + " TRACES_EXPORTER=OTLP": "on",
		endpoint + " SDK_DISABLED=TRUE":    "off",
		endpoint + " TRACES_EXPORTER=none": "off",
		"TRACES_EXPORTER=zipkin":           `OTEL_TRACES_EXPORTER is "zipkin", want otlp or none`,
		endpoint + " EXPORTER_OTLP_PROTOCOL=json": `OTEL_EXPORTER_OTLP_PROTOCOL is "json", want http/protobuf or grpc`,
	} {
		t.Run("", func(t *testing.T) {
			t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "")
			for setting := range strings.FieldsSeq(settings) {
				name, value, _ := strings.Cut(setting, "=")
				t.Setenv("OTEL_"+name, value)
			}
			got := "off"
			if exporter, err := newExporter(t.Context()); err != nil {
				got = err.Error()
			} else if exporter != nil {
				got, _ = "on", exporter.Shutdown(t.Context())
			}
			if got != want {
				t.Errorf("%q gives %s, want %s", settings, got, want)
			}
		})
	}
}

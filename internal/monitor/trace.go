package monitor

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/metadata"

	"extauthz/internal/engine"
	"extauthz/pkg/rules"
)

// flushPatience is how long a stop waits for a collector to take the last spans.
const flushPatience = 2 * time.Second

const traceparent = "traceparent"

// A tracer makes a span of each Check once it is over, so the code that decides knows nothing of tracing.
type tracer struct {
	provider *sdk.TracerProvider
	spans    trace.Tracer
	log      *slog.Logger
}

// newTracer returns nil unless the OTEL_* variables ask for traces.
func newTracer(ctx context.Context, o Options) (*tracer, error) {
	exporter, err := newExporter(ctx)
	if exporter == nil || err != nil {
		return nil, err
	}
	sometimes := &rate.Sometimes{Interval: time.Minute}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		sometimes.Do(func() { o.Log.Warn("tracing has a problem", "error", err) })
	}))
	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "extauthz"), attribute.String("service.version", o.Version)),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		otel.Handle(err) // the attributes that could be read still serve
	}
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(service))
	return &tracer{provider: provider, spans: provider.Tracer("extauthz"), log: o.Log}, nil
}

func newExporter(ctx context.Context) (sdk.SpanExporter, error) {
	setting := func(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv("OTEL_" + name))) }
	switch kind := setting("TRACES_EXPORTER"); {
	case setting("SDK_DISABLED") == "true", kind == "none",
		kind+setting("EXPORTER_OTLP_TRACES_ENDPOINT")+setting("EXPORTER_OTLP_ENDPOINT") == "":
		return nil, nil
	case kind != "" && kind != "otlp":
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %q, want otlp or none", kind)
	}
	switch protocol := cmp.Or(setting("EXPORTER_OTLP_TRACES_PROTOCOL"), setting("EXPORTER_OTLP_PROTOCOL")); protocol {
	case "", "http/protobuf":
		return otlptracehttp.New(ctx)
	case "grpc":
		return otlptracegrpc.New(ctx)
	default:
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %q, want http/protobuf or grpc", protocol)
	}
}

// record makes a Check's span. Nothing of the request goes into it but the ids of its trace and parent.
func (t *tracer) record(ctx context.Context, r *rules.Request, a *engine.Answer, start time.Time) {
	parent := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{traceparent: parentOf(ctx, r)})
	_, span := t.spans.Start(parent, "envoy.service.auth.v3.Authorization/Check", trace.WithTimestamp(start), trace.WithSpanKind(trace.SpanKindServer))
	if span.IsRecording() {
		span.SetAttributes(spanAttributes(a)...)
		if a.Refusal != nil && a.Refusal.Verdict == engine.Unavailable {
			span.SetStatus(codes.Error, a.Refusal.Reason)
		}
	}
	span.End()
}

// parentOf prefers the span that Envoy made for the call to the one that it made for the request.
func parentOf(ctx context.Context, r *rules.Request) string {
	if values := metadata.ValueFromIncomingContext(ctx, traceparent); len(values) > 0 {
		return values[0]
	}
	for _, h := range r.Headers {
		if h.Name == traceparent {
			return h.Value
		}
	}
	return ""
}

func spanAttributes(a *engine.Answer) []attribute.KeyValue {
	matched := make([]string, len(a.Results))
	for i := range a.Results {
		matched[i] = a.Results[i].Rule.Name
	}
	verdict := engine.Allowed
	attributes := []attribute.KeyValue{
		attribute.Int("ratelimit.status", a.Status),
		attribute.StringSlice("ratelimit.matched", matched),
		attribute.Bool("ratelimit.fallback", fellBack(a)),
	}
	if objection := a.Objection(); objection != nil {
		verdict, attributes = objection.Verdict, append(attributes, attribute.String("ratelimit.rule", objection.Rule.Name))
		if id, known := a.ID(objection); known {
			attributes = append(attributes, attribute.String("ratelimit.id", id.String()))
		}
	}
	if a.Decision.Held > 0 {
		attributes = append(attributes, attribute.Int64("ratelimit.held_ms", a.Decision.Held.Milliseconds()))
	}
	return append(attributes, attribute.String("ratelimit.verdict", verdict.String()))
}

func (t *tracer) close() {
	ctx, cancel := context.WithTimeout(context.Background(), flushPatience)
	defer cancel()
	if err := t.provider.Shutdown(ctx); err != nil {
		t.log.Warn("the last spans were not sent", "error", err)
	}
}

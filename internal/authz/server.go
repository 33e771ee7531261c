// Package authz speaks Envoy's protocols: Check requests and access logs in, answers out.
package authz

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"time"

	accesslog "github.com/envoyproxy/go-control-plane/envoy/service/accesslog/v3"
	auth "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"extauthz/internal/engine"
	"extauthz/pkg/rules"
)

// MaxCheckSize bounds a Check, with any body that Envoy forwards.
const MaxCheckSize = 16 << 20

// stopPatience is how long a stop waits for calls in flight. An open health watch would otherwise hold it for ever.
const stopPatience = 5 * time.Second

// Options configure a [Server]. All but TLS are required.
type Options struct {
	Engine *engine.Engine
	// Verify checks bearer tokens, as [rules.Request.Verify].
	Verify func(token string) (map[string]any, error)
	// OnCheck is told of each answer. The request and the answer are only valid during the call.
	OnCheck func(ctx context.Context, r *rules.Request, a *engine.Answer, start time.Time)
	// OnReport is told of each report that carried a ticket, and of why it could not be applied.
	OnReport func(err error)
	Log      *slog.Logger
	TLS      *tls.Config
}

// A Server serves ext_authz, access logs, gRPC health and reflection.
type Server struct {
	Options
	grpc     *grpc.Server
	health   *health.Server
	settling chan struct{} // holds a token for each report being settled
	stopping chan struct{}
}

// NewServer returns a Server whose health is NOT_SERVING until [Server.Ready].
func NewServer(o Options) *Server {
	options := []grpc.ServerOption{
		grpc.ForceServerCodecV2(newCodec()),
		grpc.MaxRecvMsgSize(MaxCheckSize),
		// Workers keep their grown stacks. A call that finds none idle gets a goroutine of its own.
		grpc.NumStreamWorkers(256),
		grpc.MaxConcurrentStreams(8192),
		// Fixed windows spare a ping for almost every call.
		grpc.StaticStreamWindowSize(1 << 20),
		grpc.StaticConnWindowSize(MaxCheckSize),
		// By default, an Envoy with connection_keepalive would be cut off for pinging.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 500 * time.Millisecond, PermitWithoutStream: true}),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute, Timeout: 20 * time.Second}),
	}
	if o.TLS != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(o.TLS)))
	}
	s := &Server{
		Options: o, grpc: grpc.NewServer(options...), health: health.NewServer(),
		settling: make(chan struct{}, maxSettling), stopping: make(chan struct{}),
	}

	// The generated descriptions, with handlers that read the wire format themselves.
	checks, logs := auth.Authorization_ServiceDesc, accesslog.AccessLogService_ServiceDesc
	checks.Methods = []grpc.MethodDesc{{MethodName: checks.Methods[0].MethodName, Handler: s.handleCheck}}
	logs.Streams = []grpc.StreamDesc{{StreamName: logs.Streams[0].StreamName, Handler: s.handleLogs, ClientStreams: true}}
	s.grpc.RegisterService(&checks, nil)
	s.grpc.RegisterService(&logs, nil)
	healthpb.RegisterHealthServer(s.grpc, s.health)
	reflection.Register(s.grpc)
	s.setHealth(healthpb.HealthCheckResponse_NOT_SERVING)
	return s
}

// Ready makes gRPC health say SERVING.
func (s *Server) Ready() { s.setHealth(healthpb.HealthCheckResponse_SERVING) }

func (s *Server) setHealth(status healthpb.HealthCheckResponse_ServingStatus) {
	s.health.SetServingStatus("", status)
	s.health.SetServingStatus(auth.Authorization_ServiceDesc.ServiceName, status)
}

// Serve returns nil after [Server.Stop].
func (s *Server) Serve(l net.Listener) error { return s.grpc.Serve(l) }

// Stop takes no new calls, and returns once those in flight are answered and their reports settled.
func (s *Server) Stop() {
	s.health.Shutdown()
	close(s.stopping)
	s.Engine.Limiter.ReleaseHeld()
	impatient := time.AfterFunc(stopPatience, s.grpc.Stop)
	defer impatient.Stop()
	s.grpc.GracefulStop()
	for range maxSettling {
		s.settling <- struct{}{}
	}
}

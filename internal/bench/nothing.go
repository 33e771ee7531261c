package main

import (
	"context"
	"net"
	"os"

	auth "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"

	"extauthz/internal/heapfloor"
	"extauthz/internal/timerslack"
)

// nothingVariable makes this program the do-nothing server, on the address that it holds.
const nothingVariable = "BENCH_SERVE_NOTHING"

func init() {
	if os.Getenv(nothingVariable) != "" {
		timerslack.Relax()
	}
}

// serveNothing allows every Check without reading it. It is the ceiling for any limiter on grpc-go,
// so it is tuned as extauthz is.
func serveNothing(addr string) error {
	l, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	defer heapfloor.Raise()()

	s := grpc.NewServer(grpc.ForceServerCodecV2(nothingCodec{}), grpc.NumStreamWorkers(256),
		grpc.StaticStreamWindowSize(1<<20), grpc.StaticConnWindowSize(16<<20))
	check := func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		return nothingCodec{}, decode(nothingCodec{})
	}
	s.RegisterService(&grpc.ServiceDesc{
		ServiceName: auth.Authorization_ServiceDesc.ServiceName,
		Methods:     []grpc.MethodDesc{{MethodName: "Check", Handler: check}},
	}, nil)
	return s.Serve(l)
}

// allow is a CheckResponse with an empty status.
var allow = mem.BufferSlice{mem.SliceBuffer{0x0a, 0x00}}

type nothingCodec struct{}

func (nothingCodec) Name() string                         { return "proto" }
func (nothingCodec) Marshal(any) (mem.BufferSlice, error) { return allow, nil }
func (nothingCodec) Unmarshal(mem.BufferSlice, any) error { return nil }

package authz

import (
	"context"
	"fmt"
	"net/http"
	"runtime/debug"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"extauthz/internal/engine"
)

// maxPooledMessage keeps a rare large body from pinning its memory.
const maxPooledMessage = 128 << 10

// A call is the memory for one Check, kept for the next.
type call struct {
	message received
	request *request
	answer  engine.Answer
}

var calls = sync.Pool{New: func() any { return &call{request: newRequest()} }}

// handleCheck answers whatever it is sent. An RPC error would let the request through an Envoy that fails open.
func (s *Server) handleCheck(_ any, ctx context.Context, receive func(any) error, _ grpc.UnaryServerInterceptor) (response any, err error) {
	c := calls.Get().(*call)
	if err := receive(&c.message); err != nil {
		return nil, err
	}
	defer func() {
		if cause := recover(); cause != nil {
			response, err = s.internalError(fmt.Errorf("panic: %v\n%s", cause, debug.Stack())), nil
		} else if c.message.Len() <= maxPooledMessage {
			c.message.Free()
			calls.Put(c)
		}
	}()

	start := time.Now()
	c.request.decode(c.message.text())
	c.request.Verify = s.Verify
	if err := s.Engine.Check(ctx, &c.request.Request, &c.answer); err != nil {
		if ctx.Err() != nil {
			return nil, status.FromContextError(ctx.Err()).Err() // nobody is listening
		}
		return s.internalError(err), nil
	}
	s.OnCheck(ctx, &c.request.Request, &c.answer, start)
	return replyFor(&c.answer), nil
}

func (s *Server) internalError(err error) *reply {
	s.Log.Error("a check failed, and was answered with 500", "error", err)
	return replyFor(&engine.Answer{Status: http.StatusInternalServerError})
}

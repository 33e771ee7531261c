package authz

import (
	"unsafe"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
)

// Envoy's messages are read and written by hand, since decoding a Check into the generated types
// would cost more than all the rest of a decision.

// A received is a message, still in gRPC's own buffer.
type received struct{ mem.Buffer }

// text views the message as a string, which is valid until the buffer is freed.
func (r *received) text() string {
	b := r.ReadOnlyData()
	return unsafe.String(unsafe.SliceData(b), len(b))
}

// A reply is an encoded message, with room for the wrapping that gRPC wants around it.
type reply struct {
	wire    mem.SliceBuffer
	wrapped [1]mem.Buffer
}

func newReply(wire []byte) *reply {
	r := &reply{wire: wire}
	r.wrapped[0] = &r.wire
	return r
}

// codec passes those two through, and leaves every other type to protobuf.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(proto.Name)} }

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	if r, raw := v.(*reply); raw {
		return r.wrapped[:], nil
	}
	return c.CodecV2.Marshal(v)
}

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	if r, raw := v.(*received); raw {
		r.Buffer = data.MaterializeToBuffer(mem.DefaultBufferPool())
		return nil
	}
	return c.CodecV2.Unmarshal(data, v)
}

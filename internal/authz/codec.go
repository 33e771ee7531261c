package authz

import (
	"slices"
	"unsafe"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
)

// A message is protobuf that is read or written by hand. Decoding a Check into the generated
// types would cost more than all the rest of a decision.
type message []byte

// text views the message as a string, which is valid until the message is next filled.
func (m message) text() string { return unsafe.String(unsafe.SliceData(m), len(m)) }

// codec passes a message through, and leaves every other type to protobuf.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(proto.Name)} }

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	if m, raw := v.(message); raw {
		return mem.BufferSlice{mem.SliceBuffer(m)}, nil
	}
	return c.CodecV2.Marshal(v)
}

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	m, raw := v.(*message)
	if !raw {
		return c.CodecV2.Unmarshal(data, v)
	}
	*m = slices.Grow((*m)[:0], data.Len())[:data.Len()]
	data.CopyTo(*m)
	return nil
}

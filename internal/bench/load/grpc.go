package load

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	receiveWindow = 1 << 28
	maxFrame      = 16 << 10
	grpcPrefix    = 5 // a flag and a length, before each message
)

// A grpcConn is one HTTP/2 connection. It keeps no send window: grpc-go does not enforce the
// connection's, and a message must fit in a stream's first 64 KiB.
//
// It ignores the errors of single writes, which stay in out and come back from Flush.
type grpcConn struct {
	mu sync.Mutex // guards all below
	*worker
	out      *bufio.Writer
	framer   *http2.Framer
	headers  bytes.Buffer
	encoder  *hpack.Encoder
	nextID   uint32
	streams  map[uint32]stream
	received uint32 // since the last window update
	over     bool   // no more calls will start
}

type stream struct {
	pending
	reply []byte
}

func driveGRPC(w *worker, socket net.Conn) error {
	in := bufio.NewReaderSize(socket, 1<<16)
	c := &grpcConn{worker: w, out: bufio.NewWriterSize(socket, 1<<16), nextID: 1, streams: map[uint32]stream{}}
	c.framer = http2.NewFramer(c.out, in)
	c.framer.SetReuseFrames()
	c.encoder = hpack.NewEncoder(&c.headers)

	_, _ = c.out.WriteString(http2.ClientPreface)
	_ = c.framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: receiveWindow})
	_ = c.framer.WriteWindowUpdate(0, receiveWindow)
	if c.rate > 0 {
		var pacer sync.WaitGroup
		pacer.Go(c.pace)
		defer pacer.Wait()
	} else {
		for range c.inFlight {
			c.send()
		}
		_ = c.out.Flush()
	}

	for done := false; !done; {
		frame, err := c.framer.ReadFrame()
		c.mu.Lock()
		if err == nil {
			err = c.receive(frame)
		}
		if err == nil && in.Buffered() == 0 {
			err = c.out.Flush()
		}
		c.over = c.over || err != nil
		done = c.over && len(c.streams) == 0
		c.mu.Unlock()
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *grpcConn) receive(frame http2.Frame) error {
	id := frame.Header().StreamID
	switch f := frame.(type) {
	case *http2.SettingsFrame:
		if !f.IsAck() {
			return c.framer.WriteSettingsAck()
		}
	case *http2.PingFrame:
		if !f.IsAck() {
			return c.framer.WritePing(true, f.Data)
		}
	case *http2.DataFrame:
		s := c.streams[id]
		s.reply = append(s.reply, f.Data()...)
		c.streams[id] = s
		if c.received += f.Length; c.received > receiveWindow/2 {
			_ = c.framer.WriteWindowUpdate(0, c.received)
			c.received = 0
		}
	case *http2.HeadersFrame:
		if f.StreamEnded() {
			c.finish(id, true)
		}
	case *http2.RSTStreamFrame:
		c.finish(id, false)
	case *http2.GoAwayFrame:
		return fmt.Errorf("the server sent GOAWAY: %v", f.ErrCode)
	}
	return nil
}

func (c *grpcConn) finish(id uint32, complete bool) {
	s, open := c.streams[id]
	if !open {
		return
	}
	delete(c.streams, id)
	if complete && len(s.reply) >= grpcPrefix {
		if allowed, ok := c.Call.verdict(s.reply[grpcPrefix:]); ok {
			c.settle(s.pending, allowed)
		}
	}
	if c.rate == 0 {
		c.send()
	}
}

// pace sends on a schedule. A call is timed from when it is sent, not from when it was due: the
// driver's own timer can be a millisecond late, which would hide the difference between servers.
func (c *grpcConn) pace() {
	gap := time.Duration(float64(time.Second) / c.rate)
	for due, over := time.Now(), false; !over; time.Sleep(time.Until(due)) {
		c.mu.Lock()
		for now := time.Now(); !due.After(now) && !c.over; due = due.Add(gap) {
			c.send()
		}
		if over = c.over; over {
			_ = c.framer.WritePing(false, [8]byte{}) // Its answer wakes the reader, if no other is due.
		}
		_ = c.out.Flush()
		c.mu.Unlock()
	}
}

// send buffers one call, with the headers that Envoy sends.
func (c *grpcConn) send() {
	p, ok := c.next()
	if !ok {
		c.over = true
		return
	}
	c.headers.Reset()
	for _, h := range [...][2]string{
		{":method", "POST"}, {":path", c.Call.method}, {":authority", "limiter"}, {":scheme", "http"},
		{"te", "trailers"}, {"grpc-timeout", "1000m"}, {"content-type", "application/grpc"},
		{"x-envoy-internal", "true"}, {"x-forwarded-for", "192.0.2.10"}, {"x-envoy-expected-rq-timeout-ms", "1000"},
	} {
		_ = c.encoder.WriteField(hpack.HeaderField{Name: h[0], Value: h[1]})
	}
	_ = c.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: c.nextID, BlockFragment: c.headers.Bytes(), EndHeaders: true})
	left := len(c.message)
	for part := range slices.Chunk(c.message, maxFrame) {
		left -= len(part)
		_ = c.framer.WriteData(c.nextID, left == 0, part)
	}
	c.streams[c.nextID] = stream{pending: p}
	c.nextID += 2
}

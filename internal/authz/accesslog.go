package authz

import (
	"errors"
	"io"
	"strings"

	data "github.com/envoyproxy/go-control-plane/envoy/data/accesslog/v3"
	"google.golang.org/grpc"

	"extauthz/internal/engine"
	"extauthz/pkg/rules"
)

// maxSettling bounds the corrections under way, so that they never fill a batch ahead of Checks.
// Beyond it the stream is not read, and Envoy's own buffer takes up the slack.
const maxSettling = 128

const metadataNamespace = "envoy.filters.http.ext_authz"

// handleLogs reads one of Envoy's access log streams, which stay open for as long as Envoy runs.
func (s *Server) handleLogs(_ any, stream grpc.ServerStream) error {
	ended := make(chan error, 1)
	go func() { ended <- s.readLogs(stream) }()
	select {
	case err := <-ended:
		if !errors.Is(err, io.EOF) {
			return err
		}
	case <-s.stopping:
	}
	return stream.SendMsg(newReply(nil))
}

func (s *Server) readLogs(stream grpc.ServerStream) error {
	for {
		var m received // never freed for reuse, since corrections outlive the loop
		if err := stream.RecvMsg(&m); err != nil {
			return err
		}
		for _, entry := range fields(field(m.text(), 2)) { // http_logs.log_entry
			ticket, response := decodeReport(entry)
			if ticket == "" {
				continue
			}
			select {
			case s.settling <- struct{}{}:
			case <-s.stopping:
				return io.EOF
			}
			go func() {
				defer func() { <-s.settling }()
				s.OnReport(s.Engine.Settle(ticket, response))
			}()
		}
	}
}

// decodeReport reads an HTTPAccessLogEntry. It gives no ticket unless the request has ended and has one.
func decodeReport(entry string) (ticket string, r engine.Response) {
	for number, value := range fields(field(entry, 1)) { // common_properties
		switch number {
		case 17: // metadata
			ticket = field(mapValue(mapValue(value, 1, metadataNamespace), 1, ticketField), 3)
		case 33: // access_log_type
			if kind := data.AccessLogType(varint(value)); kind != data.AccessLogType_NotSet && kind != data.AccessLogType_DownstreamEnd {
				return "", r
			}
		}
	}
	var trailers []rules.Header
	for number, value := range fields(field(entry, 4)) { // response
		switch number {
		case 1: // response_code
			r.Status = int(varint(field(value, 1)))
		case 4: // response_headers
			r.Headers = append(r.Headers, loggedHeader(value))
		case 5: // response_trailers
			trailers = append(trailers, loggedHeader(value))
		}
	}
	r.Headers = append(r.Headers, trailers...)
	return ticket, r
}

// loggedHeader reads a header, whose name is as Envoy's configuration spells it.
func loggedHeader(entry string) rules.Header {
	name, value := mapEntry(entry)
	return rules.Header{Name: strings.ToLower(name), Value: value}
}

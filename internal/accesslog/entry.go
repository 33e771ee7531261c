// Package accesslog reads requests from access logs, in order of time: Envoy's and Istio's default
// text formats, JSON with their field names or Envoy Gateway's, and the combined log format.
// Each line is recognised by itself, so formats may be mixed.
package accesslog

import "extauthz/pkg/rules"

// An Entry is one logged request.
type Entry struct {
	// Time is when the request came, in Unix milliseconds. Duration is how many it took, if logged.
	Time, Duration     int64
	Method, Host, Path string
	// Peer is the connection's address or, where that is not logged, the last in X-Forwarded-For.
	Peer string
	// Status is zero if the client hung up before there was one.
	Status int
	// Headers has those asked for that the line gives a value.
	Headers []rules.Header
	// Logged tells what the request did not have from what the line does not say.
	Logged Fields
}

// Fields is a set of the things that only some logs record.
type Fields uint64

// The fields other than headers.
const (
	Host Fields = 1 << iota
	Peer
	Status
	firstHeader
)

// Header is the field for the header at index i of those asked for. Past the 61st it is zero.
func Header(i int) Fields { return firstHeader << i }

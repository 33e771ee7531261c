package engine

import (
	"slices"
	"strings"

	"extauthz/pkg/rules"
)

// isGRPC is Envoy's test for answering in gRPC's form.
func isGRPC(r *rules.Request) bool {
	for _, h := range r.Headers {
		if h.Name == "content-type" {
			rest, found := strings.CutPrefix(h.Value, "application/grpc")
			return found && (rest == "" || rest[0] == '+')
		}
	}
	return false
}

// mayBeGRPC reports whether an application might fail a request with HTTP's 200. It is wider than
// Envoy's own test, or a respelled content type would get every failed login given back.
func mayBeGRPC(r *rules.Request) bool {
	return slices.ContainsFunc(r.Headers, func(h rules.Header) bool {
		return h.Name == "content-type" && strings.Contains(strings.ToLower(h.Value), "application/grpc")
	})
}

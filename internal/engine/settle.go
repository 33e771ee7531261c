package engine

import (
	"errors"
	"net/http"
	"strconv"
	"strings"

	"extauthz/pkg/limit"
	"extauthz/pkg/redislimit"
	"extauthz/pkg/rules"
)

// A Response is how a request ended.
type Response struct {
	// Status is zero if the client hung up before there was one.
	Status int
	// Headers have lower-case names. Trailers follow them, and win.
	Headers []rules.Header
}

// Number reads a header that holds a count, such as a cost.
func (r *Response) Number(name string) (n int64, found bool) {
	for _, h := range r.Headers {
		if h.Name == name {
			if parsed, err := strconv.ParseInt(strings.TrimSpace(h.Value), 10, 64); err == nil && 0 <= parsed && parsed <= limit.MaxCount {
				n, found = parsed, true
			}
		}
	}
	return n, found
}

// httpEquivalents is indexed by gRPC status.
var httpEquivalents = [...]int{200, 499, 500, 400, 504, 404, 409, 403, 429, 400, 409, 400, 501, 500, 503, 500, 401}

// outcome is the status to go by, or zero if that is in doubt.
func (r *Response) outcome(grpc bool) int {
	code, found := r.Number("grpc-status")
	switch {
	case r.Status != http.StatusOK || !grpc && !found:
		return r.Status
	case found && code < int64(len(httpEquivalents)):
		return httpEquivalents[code]
	}
	return 0
}

// Settle corrects the charges on a ticket by how their request ended. When in doubt, and on an
// error, a charge stays as it was taken, and does not count towards a ban.
func (e *Engine) Settle(ticket string, r Response) error {
	e.reports.arrive()
	protocol, items, _ := strings.Cut(ticket, " ")
	status := r.outcome(protocol == "grpc")
	var failures error
	for item := range strings.SplitSeq(items, " ") {
		after, receipt, err := parseTicketItem(item)
		if err != nil {
			return err
		}
		cost, measured := r.Number(after.CostHeader)
		if !measured {
			cost = redislimit.Keep
		}
		failures = errors.Join(failures, e.settle(receipt, &after, status, cost))
	}
	return failures
}

// settle corrects one charge. The status is zero if in doubt, and the cost is Keep if unknown.
func (e *Engine) settle(receipt []byte, after *rules.AfterResponse, status int, cost int64) error {
	switch {
	case status != 0 && after.Counts(status):
		return e.Limiter.Settle(receipt, cost)
	case status != 0:
		return e.Limiter.Settle(receipt, 0)
	case cost == redislimit.Keep:
		return nil
	case len(after.Count) > 0:
		return e.Limiter.Raise(receipt, cost)
	}
	// Every status counts, so the doubt makes no difference.
	return e.Limiter.Settle(receipt, cost)
}

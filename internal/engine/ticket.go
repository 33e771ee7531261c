package engine

import (
	"encoding/base64"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"extauthz/pkg/limit"
	"extauthz/pkg/redislimit"
	"extauthz/pkg/rules"
)

// A ticket is complete in itself, since its report may reach another replica or follow a reload:
//
//	PROTOCOL ITEM...     PROTOCOL is "http" or "grpc"
//	ITEM = STATUSES;HEADER;RECEIPT     such as "401-401,500-599;x-tokens-used;AQDq…"

var errBadTicket = errors.New("the ticket is malformed")

func ticketFor(a *Answer, r *rules.Request) string {
	b := a.scratch[:0]
	for i := range a.Decision.Outcomes {
		receipt := a.Decision.Outcomes[i].Receipt
		if receipt == nil {
			continue
		}
		after := &a.Match.Hits[i].Rule.AfterResponse
		b = append(b, ' ')
		for n, statuses := range after.Count {
			if n > 0 {
				b = append(b, ',')
			}
			b = strconv.AppendInt(append(strconv.AppendInt(b, int64(statuses.From), 10), '-'), int64(statuses.To), 10)
		}
		b = append(append(append(b, ';'), after.CostHeader...), ';')
		b = base64.RawURLEncoding.AppendEncode(b, receipt)
	}
	switch a.scratch = b; {
	case len(b) == 0:
		return ""
	case mayBeGRPC(r):
		return "grpc" + string(b)
	}
	return "http" + string(b)
}

// mayBeGRPC reports whether an application might fail a request with HTTP's 200. It is wider than
// Envoy's own test, or a respelled content type would get every failed login given back.
func mayBeGRPC(r *rules.Request) bool {
	return slices.ContainsFunc(r.Headers, func(h rules.Header) bool {
		return h.Name == "content-type" && strings.Contains(strings.ToLower(h.Value), "application/grpc")
	})
}

func parseTicketItem(item string) (after rules.AfterResponse, receipt []byte, err error) {
	parts := strings.Split(item, ";")
	if len(parts) != 3 {
		return after, nil, errBadTicket
	}
	after.CostHeader = parts[1]
	receipt, err = base64.RawURLEncoding.DecodeString(parts[2])
	for statuses := range strings.FieldsFuncSeq(parts[0], func(c rune) bool { return c == ',' }) {
		first, last, _ := strings.Cut(statuses, "-")
		from, fromErr := strconv.Atoi(first)
		to, toErr := strconv.Atoi(last)
		after.Count, err = append(after.Count, rules.StatusRange{From: from, To: to}), errors.Join(err, fromErr, toErr)
	}
	if err != nil {
		return after, nil, errBadTicket
	}
	return after, receipt, nil
}

// A Response is how a request ended.
type Response struct {
	// Status is zero if the client hung up before there was one.
	Status int
	// Headers have lower-case names. Trailers follow them, and win.
	Headers []rules.Header
}

func (r *Response) number(name string) (n int64, found bool) {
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
	code, found := r.number("grpc-status")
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
		final, measured := r.number(after.CostHeader)
		switch {
		case status == 0 && len(after.Count) > 0 && measured:
			err = e.Limiter.Raise(receipt, final)
		case status == 0 && !measured:
		case status != 0 && !after.Counts(status):
			err = e.Limiter.Settle(receipt, 0)
		case measured:
			err = e.Limiter.Settle(receipt, final)
		default:
			err = e.Limiter.Settle(receipt, redislimit.Keep)
		}
		failures = errors.Join(failures, err)
	}
	return failures
}

package engine

import (
	"encoding/base64"
	"errors"
	"strconv"
	"strings"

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

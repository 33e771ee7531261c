package accesslog

import (
	"strconv"
	"strings"
)

// parseText reads a line that was cut at the `] "` between its time and its request.
func (p *parser) parseText(e *Entry, before, rest string) error {
	open := strings.LastIndexByte(before, '[')
	if open < 0 {
		return errFormat
	}
	// No path has a space, though it may have a quote.
	request, rest, _ := strings.Cut(rest, `" `)
	method, target, _ := strings.Cut(request, " ")
	path, protocol, found := strings.Cut(target, " ")
	if !found && rest != "" && !isDigit(rest[0]) { // the path ended in a quote
		path += `"`
		protocol, rest, _ = strings.Cut(rest, `" `)
	}
	status, rest, _ := strings.Cut(rest, " ")
	code, err := strconv.Atoi(status)
	if err != nil {
		return errFormat
	}
	if value(protocol) != "" && !strings.Contains(protocol, "HTTP/") {
		return errNotHTTP
	}
	e.Method, e.Path, e.Status, e.Logged = value(method), value(path), code, Status
	stamp := before[open+1:]
	if strings.Contains(stamp, "/") {
		return p.parseCombined(e, before[:open], stamp, rest)
	}
	if e.Time, err = parseTime(stamp); err != nil {
		return err
	}
	return p.parseEnvoy(e, rest)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// parseEnvoy reads what follows the status in Envoy's format and in Istio's, which adds to it:
//
//	FLAGS ... RECEIVED SENT DURATION SERVICE_TIME "FORWARDED" "AGENT" "ID" "AUTHORITY" "UPSTREAM" [CLUSTER LOCAL LOCAL PEER ...]
func (p *parser) parseEnvoy(e *Entry, rest string) error {
	for {
		// Istio quotes a failure's reason too, so the first quote may not be FORWARDED's.
		before, after, found := strings.Cut(rest, ` "`)
		if !found {
			return errFormat
		}
		if duration, found := durationBefore(before); found {
			e.Duration = duration
			return p.parseEnvoyQuoted(e, after)
		}
		rest = after
	}
}

// parseEnvoyQuoted reads from just inside FORWARDED's opening quote.
func (p *parser) parseEnvoyQuoted(e *Entry, rest string) error {
	const separator = `" "`
	end := strings.LastIndexByte(rest, '"')
	if end < 0 {
		return errFormat
	}
	quoted := make([]string, 0, 8) // on the stack, as strings.Split's would not be
	for field := range strings.SplitSeq(rest[:end], separator) {
		quoted = append(quoted, field)
	}
	n := len(quoted)
	if n < 5 {
		return errFormat
	}
	forwarded, agent, id, authority := quoted[0], quoted[1], quoted[2], quoted[3]
	// Envoy escapes no quotes. More than five fields are additions to the format if the request id
	// is in its place, and otherwise parts of the user agent.
	if n > 5 && !isRequestID(id) {
		agent, id, authority = strings.Join(quoted[1:n-3], separator), quoted[n-3], quoted[n-2]
	}
	_, istioFields, _ := strings.Cut(rest[end-len(quoted[n-1]):], `" `)

	e.Host, e.Logged = value(authority), e.Logged|Host
	e.setPeer(field(istioFields, 3))
	p.setForwarded(e, forwarded)
	p.setHeader(e, "user-agent", agent)
	p.setHeader(e, "x-request-id", id)
	return nil
}

// isRequestID reports whether s has the dashes of a UUID, or of nothing.
func isRequestID(s string) bool { return s == "-" || strings.Count(s, "-") == 4 }

// durationBefore reads "... RECEIVED SENT DURATION SERVICE_TIME".
func durationBefore(s string) (int64, bool) {
	s, _ = cutLast(s)
	s, duration := cutLast(s)
	if _, sent := cutLast(s); sent == "" || !isDigit(sent[0]) {
		return 0, false
	}
	ms, err := strconv.ParseInt(duration, 10, 64)
	return ms, err == nil || duration == "-"
}

func cutLast(s string) (before, last string) {
	i := strings.LastIndexByte(s, ' ')
	return s[:max(i, 0)], s[i+1:]
}

// field returns the nth field of s, counting from zero, or "".
func field(s string, n int) string {
	for range n {
		_, s, _ = strings.Cut(s, " ")
	}
	s, _, _ = strings.Cut(s, " ")
	return s
}

package accesslog

import (
	"net/netip"
	"strconv"
	"strings"
	"time"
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

func parseTime(stamp string) (int64, error) {
	t, err := time.Parse(time.RFC3339, stamp)
	if err != nil {
		t, err = time.Parse("2006-01-02T15:04:05Z0700", stamp) // strftime's %z
	}
	if err != nil {
		return 0, errTime
	}
	return t.UnixMilli(), nil
}

// parseEnvoy reads what follows the status in Envoy's format and in Istio's, which adds to it:
//
//	FLAGS ... RECEIVED SENT DURATION SERVICE_TIME "FORWARDED" "AGENT" "ID" "AUTHORITY" "UPSTREAM" [CLUSTER LOCAL LOCAL PEER ...]
func (p *parser) parseEnvoy(e *Entry, rest string) error {
	for found := false; !found; {
		var before string
		if before, rest, found = strings.Cut(rest, ` "`); !found {
			return errFormat
		}
		e.Duration, found = durationBefore(before)
	}
	end := strings.LastIndexByte(rest, '"')
	if end < 0 {
		return errFormat
	}
	const separator = `" "`
	quoted := make([]string, 0, 8)
	for field := range strings.SplitSeq(rest[:end], separator) {
		quoted = append(quoted, field)
	}
	if len(quoted) < 5 {
		return errFormat
	}
	// Envoy escapes no quotes. More than five fields are additions to the format if the request id
	// is in its place, and otherwise parts of the user agent.
	agent, after := quoted[1], quoted[2:]
	if id := after[0]; len(after) > 3 && id != "-" && strings.Count(id, "-") != 4 {
		agent, after = strings.Join(quoted[1:len(quoted)-3], separator), quoted[len(quoted)-3:]
	}
	e.Host, e.Logged = value(after[1]), e.Logged|Host
	_, tail, _ := strings.Cut(rest[max(end-len(quoted[len(quoted)-1]), 0):], `" `)
	e.setPeer(field(tail, 3))
	p.setForwarded(e, quoted[0])
	p.setHeader(e, "user-agent", agent)
	p.setHeader(e, "x-request-id", after[0])
	return nil
}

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

// parseCombined reads the rest of this format, where nginx's default adds the last field:
//
//	PEER IDENT USER [TIME] "REQUEST" STATUS BYTES ["REFERER" "AGENT" ["FORWARDED"]]
func (p *parser) parseCombined(e *Entry, before, stamp, rest string) error {
	if stamp != p.lastStamp {
		t, err := time.Parse("2/Jan/2006:15:04:05 -0700", stamp)
		if err != nil {
			return errTime
		}
		p.lastStamp, p.lastTime = stamp, t.UnixMilli()
	}
	e.Time, e.Path = p.lastTime, unescape(e.Path)
	before, _ = cutLast(strings.TrimRight(before, " "))
	before, _ = cutLast(before)
	for before != "" && e.Peer == "" { // a user's name may have spaces
		var peer string
		before, peer = cutLast(before)
		e.setPeer(peer)
	}
	_, rest, _ = strings.Cut(rest, " ")
	for _, name := range [...]string{"referer", "user-agent"} {
		text, after, found := cutQuoted(rest)
		if !found {
			return nil
		}
		p.setHeader(e, name, text)
		rest = after
	}
	if text, _, found := cutQuoted(rest); found {
		if _, err := netip.ParseAddr(strings.TrimSpace(text[strings.LastIndexByte(text, ',')+1:])); text == "-" || err == nil {
			p.setForwarded(e, text)
		}
	}
	return nil
}

// cutQuoted reads a quoted field in which backslashes escape.
func cutQuoted(s string) (text, rest string, found bool) {
	if !strings.HasPrefix(s, `"`) {
		return "", s, false
	}
	for i := 1; i < len(s); i++ {
		switch s[i] {
		case '\\':
			i++
		case '"':
			return unescape(s[1:i]), strings.TrimPrefix(s[i+1:], " "), true
		}
	}
	return "", s, false
}

// unescape undoes Apache's \" and nginx's \x22.
func unescape(s string) string {
	if strings.Contains(s, `\`) {
		if plain, err := strconv.Unquote(`"` + s + `"`); err == nil {
			return plain
		}
	}
	return s
}

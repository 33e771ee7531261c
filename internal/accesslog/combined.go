package accesslog

import (
	"net/netip"
	"strconv"
	"strings"
	"time"
)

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
	before, _ = cutLast(strings.TrimRight(before, " ")) // USER
	before, _ = cutLast(before)                         // IDENT
	for before != "" && e.Peer == "" {                  // a user's name may have spaces
		var peer string
		before, peer = cutLast(before)
		e.setPeer(peer)
	}
	_, rest, _ = strings.Cut(rest, " ") // BYTES
	for _, name := range [...]string{"referer", "user-agent"} {
		text, after, found := cutQuoted(rest)
		if !found {
			return nil
		}
		p.setHeader(e, name, text)
		rest = after
	}
	if text, _, found := cutQuoted(rest); found && isForwarded(text) {
		p.setForwarded(e, text)
	}
	return nil
}

// isForwarded tells X-Forwarded-For from the other things that people add to the format.
func isForwarded(text string) bool {
	_, err := netip.ParseAddr(lastHop(text))
	return err == nil || text == "-"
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

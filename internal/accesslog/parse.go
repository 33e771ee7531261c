package accesslog

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/valyala/fastjson"

	"extauthz/pkg/rules"
)

var (
	errFormat  = errors.New("not in a known format")
	errTime    = errors.New("its time is not like 2027-01-31T23:59:00.000Z or 31/Jan/2027:23:59:00 +0000")
	errNotHTTP = errors.New("not an HTTP request")
	errBareCR  = errors.New("several lines parted by bare carriage returns; convert them to line feeds")
	errNotJSON = errors.New("not one whole JSON object")
	errTooLong = errors.New("longer than 256 KiB")
)

// A parser turns lines into entries.
type parser struct {
	headers []string
	json    fastjson.Parser
	// jsonKeys remembers what each key of a JSON line means.
	jsonKeys map[string]jsonKey
	// Combined logs repeat each second's stamp, which is slow to parse.
	lastStamp string
	lastTime  int64
}

// endOfTime is the start of the year 2200.
const endOfTime = 7_258_118_400_000

func (p *parser) parse(line string) (*Entry, error) {
	if strings.IndexByte(line, '\r') >= 0 {
		return nil, errBareCR
	}
	e := &Entry{}
	switch err := p.parseByShape(e, line); {
	case err != nil:
		return nil, err
	case e.Method == "", e.Path == "" && e.Method != "CONNECT":
		return nil, errNotHTTP
	case e.Time < 0, e.Time > endOfTime:
		return nil, errTime
	}
	e.Duration = min(max(e.Duration, 0), endOfTime)
	return e, nil
}

// parseByShape allows a prefix before the entry, as kubectl, container runtimes and syslog add.
func (p *parser) parseByShape(e *Entry, line string) error {
	before, after, mayBeText := strings.Cut(line, `] "`)
	// A prefix may hold a brace, and a JSON string may hold `] "`. Then the line's end tells.
	if brace := strings.IndexByte(before, '{'); brace >= 0 && (!mayBeText || strings.HasSuffix(line, "}")) {
		return p.parseJSON(e, line[brace:])
	}
	if !mayBeText {
		return errFormat
	}
	return p.parseText(e, before, after)
}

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

// value undoes the dash that logs write for nothing.
func value(s string) string {
	if s == "-" {
		return ""
	}
	return s
}

func (p *parser) setHeader(e *Entry, name, logged string) {
	i := slices.Index(p.headers, name)
	if i < 0 {
		return
	}
	e.Logged |= Header(i)
	if value(logged) != "" {
		e.Headers = append(e.Headers, rules.Header{Name: name, Value: logged})
	}
}

// setPeer takes an address, with or without a port, if the entry has none yet.
func (e *Entry) setPeer(s string) {
	if e.Peer != "" || value(s) == "" {
		return
	}
	if s[0] == '[' {
		s, _, _ = strings.Cut(s[1:], "]")
	} else if strings.Count(s, ":") == 1 {
		s, _, _ = strings.Cut(s, ":")
	}
	if _, err := netip.ParseAddr(s); err == nil {
		e.Peer, e.Logged = s, e.Logged|Peer
	}
}

// setForwarded must follow setPeer, which has the better claim.
func (p *parser) setForwarded(e *Entry, forwarded string) {
	p.setHeader(e, "x-forwarded-for", forwarded)
	e.setPeer(lastHop(forwarded))
}

func lastHop(forwarded string) string {
	return strings.TrimSpace(forwarded[strings.LastIndexByte(forwarded, ',')+1:])
}

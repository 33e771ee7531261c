// Package accesslog reads requests from access logs, in order of time: Envoy's and Istio's default
// text formats, JSON with their field names or Envoy Gateway's, and the combined log format.
// Each line is recognised by itself, so formats may be mixed.
package accesslog

import (
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/valyala/fastjson"

	"extauthz/pkg/rules"
)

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

// parse allows a prefix before the entry, as kubectl, container runtimes and syslog add.
func (p *parser) parse(line string) (*Entry, error) {
	if strings.IndexByte(line, '\r') >= 0 {
		return nil, errBareCR
	}
	e := &Entry{}
	var err error
	stampEnd := strings.Index(line, `] "`)
	if brace := strings.IndexByte(line, '{'); brace >= 0 && (stampEnd < 0 || brace < stampEnd && line[len(line)-1] == '}') {
		err = p.parseJSON(e, line[brace:])
	} else if stampEnd >= 0 {
		err = p.parseText(e, line[:stampEnd], line[stampEnd+len(`] "`):])
	} else {
		err = errFormat
	}
	switch {
	case err != nil:
		return nil, err
	case e.Method == "" || e.Path == "" && e.Method != "CONNECT":
		return nil, errNotHTTP
	case e.Time < 0 || e.Time > endOfTime:
		return nil, errTime
	}
	e.Duration = min(max(e.Duration, 0), endOfTime)
	return e, nil
}

// endOfTime is the start of the year 2200.
const endOfTime = 7_258_118_400_000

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
	if e.Logged |= Header(i); value(logged) != "" {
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
	e.setPeer(strings.TrimSpace(forwarded[strings.LastIndexByte(forwarded, ',')+1:]))
}

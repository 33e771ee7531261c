package accesslog

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/valyala/fastjson"
)

// A slot is a place for one of a JSON line's values.
type slot uint8

const (
	unused slot = iota
	startTime
	otherTime
	method
	path
	authority
	otherHost
	peer
	otherPeer
	forwarded
	status
	duration
	header
	slots
)

// slotsByKey has Istio's names, Envoy Gateway's, and those that people most often give Envoy's
// operators, all with dashes. Any other key stands for the header of its name.
var slotsByKey = map[string]slot{
	"start-time": startTime, "timestamp": otherTime, "@timestamp": otherTime, "time": otherTime,
	"method": method, ":method": method, "request-method": method,
	"path": path, ":path": path, "x-envoy-origin-path": path, "x-envoy-original-path": path, "request-path": path,
	"authority": authority, ":authority": authority, "host": otherHost,
	"downstream-remote-address": peer, "downstream-remote-address-without-port": peer,
	"downstream-direct-remote-address": otherPeer, "remote-address": otherPeer, "remote-addr": otherPeer,
	"x-forwarded-for": forwarded, "response-code": status, "status": status, "duration": duration,
}

type jsonKey struct {
	slot   slot
	header string
}

// mostKeys bounds the keys that a parser remembers.
const mostKeys = 1000

func (p *parser) meaningOf(raw []byte) jsonKey {
	key, found := p.jsonKeys[string(raw)]
	if found {
		return key
	}
	dashed := func(s string) string { return strings.ReplaceAll(strings.ToLower(s), "_", "-") }
	name := dashed(string(raw))
	if name == "request-id" {
		name = "x-request-id"
	}
	key.slot = slotsByKey[name]
	if i := slices.IndexFunc(p.headers, func(h string) bool { return dashed(h) == name }); key.slot == unused && i >= 0 {
		key = jsonKey{header, p.headers[i]}
	}
	if len(p.jsonKeys) < mostKeys {
		p.jsonKeys[string(raw)] = key
	}
	return key
}

func (p *parser) parseJSON(e *Entry, line string) error {
	parsed, err := p.json.Parse(line)
	if err != nil {
		return errNotJSON
	}
	var values [slots]string
	var logged [slots]bool
	parsed.GetObject().Visit(func(raw []byte, v *fastjson.Value) {
		switch key := p.meaningOf(raw); key.slot {
		case unused:
		case header:
			p.setHeader(e, key.header, textOf(v))
		default:
			values[key.slot], logged[key.slot] = value(textOf(v)), true
		}
	})
	if !logged[method] || !logged[path] {
		return errFormat
	}
	if e.Time, err = parseTime(cmp.Or(values[startTime], values[otherTime])); err != nil {
		return err
	}
	e.Method, e.Path = values[method], values[path]
	if e.Host = values[otherHost]; logged[authority] {
		e.Host = values[authority]
	}
	if logged[authority] || logged[otherHost] {
		e.Logged |= Host
	}
	if e.Status, err = strconv.Atoi(values[status]); err == nil {
		e.Logged |= Status
	}
	e.Duration, _ = strconv.ParseInt(values[duration], 10, 64) // zero will do for none
	e.setPeer(values[peer])
	e.setPeer(values[otherPeer])
	if logged[forwarded] {
		p.setForwarded(e, values[forwarded])
	}
	return nil
}

// textOf copies a string or a number.
func textOf(v *fastjson.Value) string {
	switch v.Type() {
	case fastjson.TypeString:
		return string(v.GetStringBytes())
	case fastjson.TypeNumber:
		return v.String()
	}
	return ""
}

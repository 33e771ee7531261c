package accesslog

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/valyala/fastjson"
)

// A slot is a place for one of a JSON line's values. Each "other" is second best to the one before it.
type slot uint8

const (
	noSlot slot = iota
	timeSlot
	otherTimeSlot
	methodSlot
	pathSlot
	hostSlot
	otherHostSlot
	peerSlot
	otherPeerSlot
	forwardedSlot
	statusSlot
	durationSlot
	headerSlot
	slots
)

// slotsByKey has Istio's names, Envoy Gateway's, and those that people most often give Envoy's
// operators, all with dashes. Any other key stands for the header of its name.
var slotsByKey = map[string]slot{
	"start-time": timeSlot, "timestamp": otherTimeSlot, "@timestamp": otherTimeSlot, "time": otherTimeSlot,
	"method": methodSlot, ":method": methodSlot, "request-method": methodSlot,
	"path": pathSlot, ":path": pathSlot, "request-path": pathSlot, "x-envoy-origin-path": pathSlot, "x-envoy-original-path": pathSlot,
	"authority": hostSlot, ":authority": hostSlot, "host": otherHostSlot,
	"downstream-remote-address": peerSlot, "downstream-remote-address-without-port": peerSlot,
	"downstream-direct-remote-address": otherPeerSlot, "remote-address": otherPeerSlot, "remote-addr": otherPeerSlot,
	"x-forwarded-for": forwardedSlot, "response-code": statusSlot, "status": statusSlot, "duration": durationSlot,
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
	if i := slices.IndexFunc(p.headers, func(h string) bool { return dashed(h) == name }); key.slot == noSlot && i >= 0 {
		key = jsonKey{headerSlot, p.headers[i]}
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
		case noSlot:
		case headerSlot:
			p.setHeader(e, key.header, textOf(v))
		default:
			values[key.slot], logged[key.slot] = value(textOf(v)), true
		}
	})
	if !logged[methodSlot] || !logged[pathSlot] {
		return errFormat
	}
	if e.Time, err = parseTime(cmp.Or(values[timeSlot], values[otherTimeSlot])); err != nil {
		return err
	}
	e.Method, e.Path = values[methodSlot], values[pathSlot]
	if logged[hostSlot] {
		e.Host, e.Logged = values[hostSlot], e.Logged|Host
	} else if logged[otherHostSlot] {
		e.Host, e.Logged = values[otherHostSlot], e.Logged|Host
	}
	if e.Status, err = strconv.Atoi(values[statusSlot]); err == nil {
		e.Logged |= Status
	}
	e.Duration, _ = strconv.ParseInt(values[durationSlot], 10, 64) // zero will do for none
	e.setPeer(values[peerSlot])
	e.setPeer(values[otherPeerSlot])
	if logged[forwardedSlot] {
		p.setForwarded(e, values[forwardedSlot])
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

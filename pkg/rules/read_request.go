package rules

import (
	"net/netip"
	"strings"

	"extauthz/internal/text"
	"extauthz/pkg/rules/internal/clientip"
	"extauthz/pkg/rules/internal/fields"
	"extauthz/pkg/rules/internal/urlpath"
)

// startCollecting readies the collector. No other attribute may be read until it is finished.
func (r *reader) startCollecting(a *attribute) *collector {
	r.collector = collector{reader: r, attribute: a, start: len(r.readings)}
	return &r.collector
}

func (r *reader) collect(a *attribute) values {
	if a.source == fromSegment || a.source == fromRoute {
		return r.collectRouted(a)
	}
	c, request := r.startCollecting(a), r.request
	switch a.source {
	case fromMethod:
		c.Value(request.Method)
		if !a.exact && strings.EqualFold(request.Method, "HEAD") {
			c.Value("GET")
		}
	case fromHost:
		c.Value(bareHost(request.Host))
	case fromPath:
		r.collectPath(c)
	case fromHeader:
		r.collectHeader(c)
	case fromPrincipal:
		c.Value(request.Principal)
	case fromContext:
		if request.Context != nil {
			c.Value(request.Context(a.name))
		}
	case fromIP:
		r.collectIP(c)
	case fromQuery:
		fields.Form(&r.arena, urlpath.Query(request.Path), &a.field, c)
	case fromCookie:
		if r.cookies == "" {
			r.cookies = r.joinedHeader("cookie", ";")
		}
		fields.Cookie(&r.arena, r.cookies, a.name, a.exact, c)
	case fromMetadata:
		r.collectMetadata(c)
	case fromJWT:
		r.collectClaim(c)
	case fromBody:
		r.collectBody(c)
	}
	return c.finish()
}

// readPath returns the zero value for a check that is not about HTTP at all.
func (r *reader) readPath() *urlpath.Readings {
	if r.paths.Canonical == "" && (r.request.Path != "" || r.request.Method != "") {
		r.paths = urlpath.Read(&r.arena, r.request.Path)
	}
	return &r.paths
}

func (r *reader) collectPath(c *collector) {
	p := r.readPath()
	c.Value(p.Canonical)
	for _, other := range p.Elsewhere {
		c.Value(other)
	}
	for _, other := range p.Others {
		c.add(other, unkeyed)
	}
	for _, other := range [...]string{p.Decoded, p.Sent} {
		if other != p.Canonical {
			c.add(other, unkeyed)
		}
	}
}

// collectRouted reads route or path.NAME. Under each reading of the path, every
// pattern that may match gives a value, up to the first that must.
func (r *reader) collectRouted(a *attribute) values {
	var few [fewItems]truth
	holds := few[:0]
	for _, c := range a.scope {
		if len(a.scope) == 1 {
			holds = append(holds, yes)
		} else {
			holds = append(holds, r.judgeClause(c).most)
		}
	}
	c, spellings := r.startCollecting(a), r.readSpellings()
	for i := range spellings {
		r.collectRoutes(c, holds, &spellings[i])
	}
	return c.finish()
}

// readSpellings returns the readings of the path that can be routed. They are folded once for all rules.
func (r *reader) readSpellings() []reading {
	p := r.readPath()
	if len(r.spellings) > 0 || p.Canonical == "" {
		return r.spellings
	}
	add := func(path string) {
		r.spellings = append(r.spellings, reading{cased: path, canonical: r.arena.Fold(path)})
	}
	add(p.Canonical)
	for _, other := range p.Others {
		add(other)
	}
	if p.Decoded != p.Canonical {
		add(p.Decoded)
	}
	return r.spellings
}

func (r *reader) collectRoutes(c *collector, holds []truth, path *reading) {
	for i, clause := range c.attribute.scope {
		t := clause.routes()
		if t == nil || holds[i] == no {
			continue
		}
		best := no
		r.eachLiteral(t, path, func(l *literal) bool {
			if fits := r.fits(t.attribute, l, path); fits != no && l.pattern != nil {
				c.Value(routedValue(c.attribute, l.pattern, path.cased))
				best = fits
			}
			return best != yes
		})
		if best == yes && holds[i] == yes {
			return
		}
	}
}

func routedValue(a *attribute, pattern *urlpath.Pattern, path string) string {
	if a.source == fromRoute {
		return pattern.Text
	}
	for i, name := range pattern.Names {
		if name == a.name {
			return strings.ReplaceAll(urlpath.Segment(path, i), "%2F", "/")
		}
	}
	return ""
}

func (r *reader) collectHeader(c *collector) {
	a, lines := c.attribute, 0
	for i := range r.request.Headers {
		h := &r.request.Headers[i]
		if h.Name != a.name {
			continue
		}
		lines++
		if a.exact || strings.IndexByte(h.Value, ',') < 0 {
			c.Value(text.Trim(h.Value))
			continue
		}
		splitRepeats(h.Value, c.Value)
		if r.request.PaddedRepeats && !hasOwnCommas(a.name) && strings.Contains(h.Value, ", ") {
			for part := range strings.SplitSeq(h.Value, ",") {
				c.Value(text.Trim(part))
			}
		}
		c.Also(text.Trim(h.Value))
	}
	if lines > 1 {
		c.Also(r.joinedHeader(a.name, ","))
	}
}

// splitRepeats splits a header at bare commas. A comma before a space is the value's own, as in a User-Agent.
func splitRepeats(value string, use func(string)) {
	start := 0
	for i := range len(value) {
		if value[i] == ',' && (i+1 == len(value) || value[i+1] != ' ') {
			use(text.Trim(value[start:i]))
			start = i + 1
		}
	}
	use(text.Trim(value[start:]))
}

// hasOwnCommas reports whether clients write a header with a comma and a space as a matter of course.
// Envoy merges repeats of such a header for the application too, or else it names no caller.
func hasOwnCommas(name string) bool {
	switch name {
	case "authorization", "user-agent", "cache-control", "cookie", "date", "forwarded", "x-forwarded-for", "via", "priority":
		return true
	}
	return strings.HasPrefix(name, "accept") || strings.HasPrefix(name, "sec-") || strings.HasPrefix(name, "if-")
}

// joinedHeader returns all of a header's lines as one.
func (r *reader) joinedHeader(name, separator string) string {
	only, lines := "", 0
	for i := range r.request.Headers {
		if h := &r.request.Headers[i]; h.Name == name {
			only = h.Value
			lines++
		}
	}
	if lines <= 1 {
		return only
	}
	return r.arena.Build(func(b []byte) []byte {
		for _, h := range r.request.Headers {
			if h.Name == name {
				b = append(append(b, h.Value...), separator...)
			}
		}
		return b[:len(b)-len(separator)]
	})
}

func (r *reader) collectIP(c *collector) {
	keep := func(addr netip.Addr) {
		masked := c.attribute.maskedText(&r.arena, addr)
		c.keep(reading{cased: masked, canonical: masked, addr: addr})
	}
	from := &r.set.clientIP
	if from.header != "" {
		for entry := range strings.SplitSeq(r.joinedHeader(from.header, ","), ",") {
			keep(clientip.Parse(entry))
		}
		return
	}
	var forwarded string
	if name := r.set.ClientIPHeader(); name != "" {
		forwarded = r.joinedHeader(name, ",")
	}
	keep(from.trust.Client(clientip.Parse(r.request.Peer), forwarded))
}

// maskedText spells an address as a key: "192.0.2.7", "2001:db8::/64", or "" for the zero Addr.
func (a *attribute) maskedText(arena *text.Arena, addr netip.Addr) string {
	bits := a.bitsFor(addr)
	if !addr.IsValid() || bits == addr.BitLen() {
		return arena.Build(addr.AppendTo)
	}
	return arena.Build(netip.PrefixFrom(addr, bits).Masked().AppendTo)
}

func (a *attribute) bitsFor(addr netip.Addr) int {
	if addr.Is4() {
		return a.bits4
	}
	return a.bits6
}

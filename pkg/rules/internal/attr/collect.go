package attr

import (
	"net/netip"
	"strings"

	"extauthz/pkg/rules/internal/fields"
	"extauthz/pkg/rules/internal/urlpath"
)

// collect finds an attribute's readings in the request.
func (r *Reader) collect(a *Attribute) Values {
	if a.Source.Routed() {
		return a.router.Route(r, a)
	}
	c, request := r.Collect(a), r.request
	switch a.Source {
	case FromMethod:
		c.Value(request.Method)
		if !a.Exact && strings.EqualFold(request.Method, "HEAD") {
			c.Value("GET")
		}
	case FromHost:
		c.Value(bareHost(request.Host))
	case FromPath:
		r.collectPath(c)
	case FromHeader:
		r.collectHeader(c)
	case FromPrincipal:
		c.Value(request.Principal)
	case FromContext:
		if request.Context != nil {
			c.Value(request.Context(a.Name))
		}
	case FromIP:
		r.collectIP(c)
	case FromQuery:
		fields.Form(&r.Arena, urlpath.Query(request.Path), &a.field, c)
	case FromCookie:
		if r.cookies == "" {
			r.cookies = r.joinedHeader("cookie", ";")
		}
		fields.Cookie(&r.Arena, r.cookies, a.Name, a.Exact, c)
	case FromMetadata:
		r.collectMetadata(c)
	case FromJWT:
		r.collectClaim(c)
	case FromBody:
		r.collectBody(c)
	}
	return c.Finish()
}

// bareHost drops a host's port, brackets and final dots.
func bareHost(host string) string {
	if strings.HasPrefix(host, "[") {
		host, _, _ = strings.Cut(host[1:], "]")
	} else if name, port, ok := strings.Cut(host, ":"); ok && strings.IndexByte(port, ':') < 0 {
		host = name
	}
	return strings.TrimRight(host, ".")
}

const (
	// maxValues bounds an attribute's distinct values, and so the work that they can cause each rule.
	maxValues = 1000
	// maxReadings bounds those of all roles. A value brings at most two extra readings with it.
	maxReadings = 4 * maxValues
	// fewReadings is up to how many a linear search beats a map.
	fewReadings = 8
)

// A Collector gathers one attribute's distinct readings at the end of its reader's.
// It is the [fields.Sink] for searches of queries, cookies and bodies.
type Collector struct {
	reader    *Reader
	attribute *Attribute
	start     int
	count     int               // of full readings
	seen      map[identity]bool // those after the first few
	problem   *Problem
}

type identity struct {
	cased string
	addr  netip.Addr
	role  Role
}

// Collect readies the reader's one collector. No other attribute may be read until that is finished.
func (r *Reader) Collect(a *Attribute) *Collector {
	r.collector = Collector{reader: r, attribute: a, start: len(r.readings)}
	return &r.collector
}

// Value adds a [Full] reading.
func (c *Collector) Value(s string) { c.add(s, Full) }

// Also adds an [Extra] reading.
func (c *Collector) Also(s string) { c.add(s, Extra) }

// Doubt adds that an application may not find the attribute at all.
func (c *Collector) Doubt() { c.add("", Unkeyed) }

func (c *Collector) add(s string, role Role) {
	if c.problem == nil {
		cased, canonical := c.attribute.Normalize(&c.reader.Arena, s)
		c.keep(Reading{Cased: cased, Canonical: canonical, Role: role})
	}
}

func (c *Collector) keep(v Reading) {
	r := c.reader
	if c.problem != nil || len(r.readings) > c.start && c.repeats(&v) {
		return
	}
	if v.Role == Full {
		c.count++
	}
	r.readings = append(r.readings, v)
	if c.count > maxValues || len(r.readings)-c.start > maxReadings {
		c.problem = tooManyValues
	}
}

// repeats reports whether v is kept already. If it is not, the caller must keep it.
func (c *Collector) repeats(v *Reading) bool {
	kept := c.reader.readings[c.start:]
	for i := range kept[:min(len(kept), fewReadings)] {
		if k := &kept[i]; k.Cased == v.Cased && k.Addr == v.Addr && k.Role <= v.Role {
			return true
		}
	}
	if len(kept) < fewReadings {
		return false
	}
	if c.seen == nil {
		c.seen = map[identity]bool{}
	}
	id := identity{v.Cased, v.Addr, v.Role}
	if c.seen[id] {
		return true
	}
	c.seen[id] = true
	return false
}

// Finish returns the readings. With no [Full] one, the attribute is absent.
func (c *Collector) Finish() Values {
	if c.count == 0 {
		c.keep(Reading{})
	}
	if c.problem != nil {
		c.reader.readings = c.reader.readings[:c.start]
	}
	return Values{c.reader.readings[c.start:], c.problem}
}

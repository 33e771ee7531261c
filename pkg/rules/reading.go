package rules

import (
	"net/netip"

	"extauthz/internal/text"
	"extauthz/pkg/rules/internal/urlpath"
)

// A reading is one way to read an attribute.
type reading struct {
	// cased is empty where the attribute is absent. Only canonical goes into keys.
	cased, canonical string
	members          []string   // for an array claim, which is one reading: a set
	addr             netip.Addr // for ip, unmasked
	role             role
}

// A role says what a reading counts for.
type role uint8

const (
	// full readings count for everything.
	full role = iota
	// unkeyed readings count for all but keys, where each spelling would be a fresh counter.
	unkeyed
	// extra readings, such as a joined header's whole value, can only make a condition possible.
	extra
)

// values are an attribute's readings, of which at least one is full, or why they cannot be known.
type values struct {
	readings []reading
	problem  *problem
}

// A reader reads the attributes of one request, each at most once and only when asked.
type reader struct {
	set     *Set
	request *Request
	arena   text.Arena

	readings  []reading
	members   []string
	collector collector
	// The first attributes read are in few, which is quicker to search than many.
	few  []readAttribute
	many map[*attribute]values

	paths     urlpath.Readings // the zero value until it is needed
	spellings []reading        // of the path, for routes
	cookies   string           // all the header's lines
	body      parsedBody
	claims    verifiedClaims
	slots     []int32 // a stack, for table look-ups
}

type readAttribute struct {
	attribute *attribute
	values    values
}

const (
	// fewItems is up to how many a linear search beats a map.
	fewItems = 8
	// fewAttributes is more than usual rules read of one request, so that those need no map.
	fewAttributes = 64
	// keptItems bounds the scratch space that is carried over, so that one huge request does not pin it.
	keptItems = 1024
	// keptBytes does the same for text.
	keptBytes = 64 << 10
)

func reuse[T any](s []T) []T {
	if cap(s) > keptItems {
		return nil
	}
	return s[:0]
}

func (r *reader) reset(s *Set, request *Request) {
	r.set, r.request = s, request
	r.arena.Release(0)
	r.cookies, r.spellings = "", r.spellings[:0]
	r.readings, r.members, r.few, r.many = reuse(r.readings), reuse(r.members), r.few[:0], nil
	r.paths, r.body, r.claims = urlpath.Readings{}, parsedBody{}, verifiedClaims{payloads: r.claims.payloads[:0]}
}

func (r *reader) read(a *attribute) values {
	for i := range r.few {
		if r.few[i].attribute == a {
			return r.few[i].values
		}
	}
	v, ok := r.many[a]
	if ok {
		return v
	}
	v = r.collect(a)
	if len(r.few) < fewAttributes {
		r.few = append(r.few, readAttribute{a, v})
		return v
	}
	if r.many == nil {
		r.many = map[*attribute]values{}
	}
	r.many[a] = v
	return v
}

// each visits the readings of an expression: an attribute's, and while that may be absent, the
// next one's. It passes over the roles after last, though a doubt still leads to the next attribute.
// If use reports false, that reading counts as absent.
// The result says whether the whole expression may be absent.
func (r *reader) each(e expression, last role, use func(term int, v *reading) bool) (absent bool, p *problem) {
	for term, a := range e {
		v := r.read(a)
		if v.problem != nil {
			return false, v.problem
		}
		absent = false
		for i := range v.readings {
			switch one := &v.readings[i]; {
			case one.role > last:
				absent = absent || one.role == unkeyed && one.cased == "" && term < len(e)-1
			case one.cased == "" || !use(term, one):
				absent = absent || one.role != extra
			}
		}
		if !absent {
			return false, nil
		}
	}
	return true, nil
}

// maxValues bounds an attribute's distinct values, and so the work that they can cause each rule.
const maxValues = 1000

// A collector gathers one attribute's distinct readings at the end of its reader's.
// It is the sink for searches of queries, cookies and bodies.
type collector struct {
	reader    *reader
	attribute *attribute
	start     int
	count     int                   // of full readings
	seen      map[identity]struct{} // once there are many
	problem   *problem
}

type identity struct {
	cased string
	addr  netip.Addr
	role  role
}

// Value, Also and Doubt implement fields.Sink.
func (c *collector) Value(s string) { c.add(s, full) }
func (c *collector) Also(s string)  { c.add(s, extra) }
func (c *collector) Doubt()         { c.add("", unkeyed) }

func (c *collector) add(s string, role role) {
	if c.problem == nil {
		cased, canonical := c.attribute.normalize(&c.reader.arena, s)
		c.keep(reading{cased: cased, canonical: canonical, role: role})
	}
}

func (c *collector) keep(v reading) {
	if c.problem != nil || len(c.reader.readings) > c.start && c.has(&v) {
		return
	}
	if v.role == full {
		c.count++
	}
	c.reader.readings = append(c.reader.readings, v)
	// A value brings at most two extra readings with it.
	if c.count > maxValues || len(c.reader.readings)-c.start > 4*maxValues {
		c.problem = tooManyValues
	}
}

// has reports whether v is kept already. If it is not, the caller must keep it.
func (c *collector) has(v *reading) bool {
	kept := c.reader.readings[c.start:]
	for i := range kept[:min(len(kept), fewItems)] {
		if k := &kept[i]; k.cased == v.cased && k.addr == v.addr && k.role <= v.role {
			return true
		}
	}
	if len(kept) < fewItems {
		return false
	}
	if c.seen == nil {
		c.seen = map[identity]struct{}{}
	}
	before := len(c.seen)
	c.seen[identity{v.cased, v.addr, v.role}] = struct{}{}
	return len(c.seen) == before
}

func (c *collector) finish() values {
	if c.count == 0 {
		c.keep(reading{})
	}
	if c.problem != nil {
		c.reader.readings = c.reader.readings[:c.start]
	}
	return values{c.reader.readings[c.start:], c.problem}
}

package attr

import (
	"net/netip"

	"extauthz/pkg/rules/internal/canon"
	"extauthz/pkg/rules/internal/clientip"
	"extauthz/pkg/rules/internal/urlpath"
)

// A Reading is one way to read an attribute.
type Reading struct {
	// Cased is empty where the attribute is absent. Only Canonical goes into keys.
	Cased, Canonical string
	// Members is set for an array claim, which is one reading: a set.
	Members []string
	// Addr is set for ip, and is not masked.
	Addr netip.Addr
	Role Role
}

// A Role says what a reading counts for.
type Role uint8

// The roles. Each counts for less than the one before.
const (
	// Full readings count for everything.
	Full Role = iota
	// Unkeyed readings count for all but keys, where each spelling would be a fresh counter.
	Unkeyed
	// Extra readings, such as a joined header's whole value, can only make a condition possible.
	Extra
)

// Values are an attribute's readings, of which at least one is [Full], or why they cannot be known.
type Values struct {
	Readings []Reading
	Problem  *Problem
}

// Settings are the parts of a rule set that bear on reading requests.
type Settings struct {
	// ClientHeader, if not empty, holds the client's address itself.
	ClientHeader string
	// Trust otherwise says how to get from the peer to the client.
	Trust clientip.Trust
	// HasIssuers means that the rules name issuers of tokens.
	HasIssuers bool
}

// A Reader reads the attributes of one request, each at most once and only when asked.
// What it returns is valid until the next [Reader.Reset].
type Reader struct {
	// Arena and Slots are scratch space, which those who judge the readings may use too, each as a stack.
	Arena canon.Arena
	Slots []int32

	settings *Settings
	request  *Request

	readings  []Reading
	members   []string
	collector Collector
	// The first attributes read are in few, which is quicker to search than many.
	few  []readAttribute
	many map[*Attribute]Values

	// What several attributes share is worked out when the first needs it.
	paths     urlpath.Readings
	spellings []Reading // of the path, for routes
	cookies   string    // all the header's lines
	body      parsedBody
	claims    verifiedClaims
}

type readAttribute struct {
	attribute *Attribute
	values    Values
}

const (
	// fewAttributes is more than usual rules read of one request, so that those need no map.
	fewAttributes = 64
	// keptItems bounds the scratch space that is carried over, so that one huge request does not pin it.
	keptItems = 1024
)

// Reset starts on another request.
func (r *Reader) Reset(settings *Settings, request *Request) {
	r.settings, r.request = settings, request
	r.Arena.Release(0)
	r.readings, r.members = reuse(r.readings), reuse(r.members)
	r.few, r.many = r.few[:0], nil
	r.paths, r.spellings = urlpath.Readings{}, r.spellings[:0]
	r.cookies = ""
	r.body = parsedBody{}
	r.claims = verifiedClaims{payloads: r.claims.payloads[:0]}
}

func reuse[T any](s []T) []T {
	if cap(s) > keptItems {
		return nil
	}
	return s[:0]
}

// IsPreflight reports whether the request is a CORS preflight.
func (r *Reader) IsPreflight() bool {
	request := r.request
	return request.Method == "OPTIONS" && request.header("origin") != "" && request.header("access-control-request-method") != ""
}

// Read returns an attribute's values.
func (r *Reader) Read(a *Attribute) Values {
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
		r.many = map[*Attribute]Values{}
	}
	r.many[a] = v
	return v
}

// Each visits the readings of an expression: an attribute's, and while that may be absent, the
// next one's. It passes over the roles after last, though a doubt still leads to the next attribute.
// If use reports false, that reading counts as absent.
// The result says whether the whole expression may be absent.
func (r *Reader) Each(e Expression, last Role, use func(term int, v *Reading) bool) (absent bool, p *Problem) {
	for term, a := range e {
		values := r.Read(a)
		if values.Problem != nil {
			return false, values.Problem
		}
		absent = false
		for i := range values.Readings {
			switch v := &values.Readings[i]; {
			case v.Role > last:
				if v.isDoubt() && term < len(e)-1 {
					absent = true
				}
			case v.Cased == "" || !use(term, v):
				if v.Role != Extra {
					absent = true
				}
			}
		}
		if !absent {
			return false, nil
		}
	}
	return true, nil
}

// isDoubt reports whether v comes from [Collector.Doubt].
func (v *Reading) isDoubt() bool { return v.Role == Unkeyed && v.Cased == "" }

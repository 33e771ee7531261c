package attr

import "extauthz/pkg/limit"

// A Source is where an attribute's values come from.
type Source uint8

// The sources, in order of how much work they take to read.
const (
	FromMethod Source = iota
	FromHost
	FromPath
	FromHeader
	FromPrincipal
	FromContext
	FromIP
	FromSegment
	FromRoute
	FromQuery // from here on they are costly
	FromCookie
	FromMetadata
	FromJWT
	FromBody
)

// SourceNames is indexed by source. A final dot means that a name follows.
var SourceNames = [...]string{
	FromMethod:    "method",
	FromHost:      "host",
	FromPath:      "path",
	FromHeader:    "header.",
	FromPrincipal: "principal",
	FromContext:   "context.",
	FromIP:        "ip",
	FromSegment:   "path.",
	FromRoute:     "route",
	FromQuery:     "query.",
	FromCookie:    "cookie.",
	FromMetadata:  "metadata.",
	FromJWT:       "jwt.",
	FromBody:      "body.",
}

// Kind says how far the source's values can be trusted.
func (s Source) Kind() limit.Kind {
	switch s {
	case FromIP:
		return limit.Address
	case FromJWT, FromPrincipal, FromContext, FromMetadata:
		return limit.Verified
	}
	return limit.Supplied
}

// Costly reports whether something has to be parsed or verified to read the source.
func (s Source) Costly() bool { return s >= FromQuery }

// Routed reports whether the source's values come from a rule's path patterns. See [Attribute.Bind].
func (s Source) Routed() bool { return s == FromSegment || s == FromRoute }

// MayBeNumber reports whether the source can hold a cost.
func (s Source) MayBeNumber() bool {
	switch s {
	case FromMethod, FromHost, FromPath, FromIP, FromRoute, FromPrincipal:
		return false
	}
	return true
}

// MayBeLimit reports whether the source can hold a limit, which a client must not be able to choose.
func (s Source) MayBeLimit() bool { return s == FromJWT || s == FromContext || s == FromMetadata }

// MayBeList reports whether an ordinary request can give the source several values at once.
func (s Source) MayBeList() bool {
	return s == FromJWT || s == FromMetadata || s == FromBody || s == FromQuery
}

func (s Source) ignoresCase() bool {
	return s == FromMethod || s == FromHost || s == FromPath || s == FromSegment
}

package rules

import (
	"fmt"
	"strings"

	"extauthz/internal/text"
	"extauthz/pkg/limit"
	"extauthz/pkg/rules/internal/fields"
)

// A source is where an attribute's values come from. Sources are in order of how much work they take to read.
type source uint8

const (
	fromMethod source = iota
	fromHost
	fromPath
	fromHeader
	fromPrincipal
	fromContext
	fromIP
	fromSegment
	fromRoute
	fromQuery // from here on, something has to be parsed or verified
	fromCookie
	fromMetadata
	fromJWT
	fromBody
)

// sourceNames is indexed by source. A final dot means that a name follows.
var sourceNames = [...]string{
	"method", "host", "path", "header.", "principal", "context.", "ip",
	"path.", "route", "query.", "cookie.", "metadata.", "jwt.", "body.",
}

// The default masks: one IPv4 address, and the network that one IPv6 subscriber gets.
const defaultBits4, defaultBits6 = 32, 64

// An attribute is one thing to read from a request, with the functions around it.
// Equal attributes share a pointer, so that a request is read once for each.
type attribute struct {
	source source
	// name follows the dot. For metadata it is NAMESPACE/FIELD.
	name                 string
	field                fields.Name // for query and body
	bits4, bits6         int         // for ip
	exact, lower, digits bool
	// scope has the path patterns that give route and path.NAME their values.
	scope selector
	// routes, for route, finds a pattern's text by its [routeName].
	routes map[string]string
	// local means that scope is one clause, so that no other clause has this attribute.
	local bool
}

// An expression is "a or b": the first attribute that is present.
type expression []*attribute

func (a *attribute) kind() limit.Kind {
	switch a.source {
	case fromIP:
		return limit.Address
	case fromJWT, fromPrincipal, fromContext, fromMetadata:
		return limit.Verified
	}
	return limit.Supplied
}

// folds reports whether the attribute's letter case makes no difference to keys, nor to whether a condition may hold.
func (a *attribute) folds() bool {
	return !a.exact && (a.source <= fromPath || a.source == fromSegment)
}

// hasScheme reports whether values start with an authorization scheme whose case and spacing make no difference.
func (a *attribute) hasScheme() bool {
	return a.source == fromHeader && a.name == "authorization" && !a.exact
}

// normalize applies the attribute's functions to a value, and returns it in its own
// letter case and in canonical form. Rules' values and operators' keys come through here too.
func (a *attribute) normalize(arena *text.Arena, value string) (cased, canonical string) {
	if a.hasScheme() {
		value = normalizeScheme(arena, value)
	}
	if a.lower {
		value = arena.Fold(strings.TrimSpace(value))
	}
	if a.digits {
		value = arena.Digits(value)
	}
	switch {
	case !a.folds() || a.lower:
		return value, value
	case a.source == fromMethod:
		return value, arena.Upper(value)
	}
	return value, arena.Fold(value)
}

// cutScheme splits an Authorization value. A value of one word has no scheme.
// A bearer token is one word, since many applications ignore what follows it.
func cutScheme(value string) (scheme, credentials string) {
	i := indexBlank(value)
	if i <= 0 {
		return "", value
	}
	scheme, credentials = value[:i], text.Trim(value[i:])
	if end := indexBlank(credentials); end >= 0 && strings.EqualFold(scheme, "bearer") {
		credentials = credentials[:end]
	}
	return scheme, credentials
}

// indexBlank finds the first space or tab. Over a long token it is much quicker than strings.IndexAny.
func indexBlank(s string) int {
	word, _, spaced := strings.Cut(s, " ")
	if tab := strings.IndexByte(word, '\t'); tab >= 0 || !spaced {
		return tab
	}
	return len(word)
}

func normalizeScheme(arena *text.Arena, value string) string {
	if scheme, credentials := cutScheme(value); scheme != "" {
		return arena.Concat(arena.Fold(scheme), " ", credentials)
	}
	return value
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

func (a *attribute) bareName() string { return sourceNames[a.source] + a.name }

func (a *attribute) String() string {
	s := a.bareName()
	if a.masked() {
		s = fmt.Sprintf("ip/%d/%d", a.bits4, a.bits6)
	}
	for i, applied := range [...]bool{a.exact, a.lower, a.digits} {
		if applied {
			s = functionNames[i] + "(" + s + ")"
		}
	}
	return s
}

var functionNames = []string{"exact", "lower", "digits"}

func (a *attribute) masked() bool {
	return a.source == fromIP && (a.bits4 != defaultBits4 || a.bits6 != defaultBits6)
}

func (e expression) String() string { return join(e, " or ") }

// dearest returns the source that takes the most work to read.
func (e expression) dearest() (s source) {
	for _, a := range e {
		s = max(s, a.source)
	}
	return s
}

func join[T fmt.Stringer](items []T, separator string) string {
	return strings.Join(stringsOf(items), separator)
}

func stringsOf[T fmt.Stringer](items []T) []string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = item.String()
	}
	return words
}

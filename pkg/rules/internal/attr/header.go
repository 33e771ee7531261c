package attr

import (
	"strings"

	"extauthz/pkg/rules/internal/canon"
)

func (r *Reader) collectHeader(c *Collector) {
	a, lines := c.attribute, 0
	for i := range r.request.Headers {
		h := &r.request.Headers[i]
		if h.Name != a.Name {
			continue
		}
		lines++
		if a.Exact || strings.IndexByte(h.Value, ',') < 0 {
			c.Value(canon.Trim(h.Value))
			continue
		}
		splitRepeats(h.Value, c.Value)
		if r.request.PaddedRepeats && !hasOwnCommas(a.Name) && strings.Contains(h.Value, ", ") {
			for part := range strings.SplitSeq(h.Value, ",") {
				c.Value(canon.Trim(part))
			}
		}
		c.Also(canon.Trim(h.Value))
	}
	if lines > 1 {
		c.Also(r.joinedHeader(a.Name, ","))
	}
}

// splitRepeats splits a header at bare commas. A comma before a space is the value's own, as in a User-Agent.
func splitRepeats(value string, use func(string)) {
	start := 0
	for i := range len(value) {
		if value[i] == ',' && (i+1 == len(value) || value[i+1] != ' ') {
			use(canon.Trim(value[start:i]))
			start = i + 1
		}
	}
	use(canon.Trim(value[start:]))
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
func (r *Reader) joinedHeader(name, separator string) string {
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
	return r.Arena.Build(func(b []byte) []byte {
		for _, h := range r.request.Headers {
			if h.Name == name {
				b = append(append(b, h.Value...), separator...)
			}
		}
		return b[:len(b)-len(separator)]
	})
}

// CutScheme splits an Authorization value. A value of one word has no scheme.
// A bearer token is one word, since many applications ignore what follows it.
func CutScheme(value string) (scheme, credentials string) {
	i := indexBlank(value)
	if i <= 0 {
		return "", value
	}
	scheme, credentials = value[:i], canon.Trim(value[i:])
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

func normalizeScheme(arena *canon.Arena, value string) string {
	if scheme, credentials := CutScheme(value); scheme != "" {
		return arena.Concat(arena.Fold(scheme), " ", credentials)
	}
	return value
}

package fields

import (
	"strings"

	"extauthz/pkg/rules/internal/canon"
)

// Form finds a field in a query or a URL-encoded form.
func Form(a *canon.Arena, form string, name *Name, sink Sink) {
	s := search{name: name}
	for pair := range strings.SplitSeq(form, "&") {
		sent, value, _ := strings.Cut(pair, "=")
		mark := a.Mark()
		wanted, inside := s.wants(a.UnescapeForm(sent))
		a.Release(mark)
		if inside {
			sink.Value(Object)
		} else if wanted {
			sink.Value(a.UnescapeForm(value))
		}
	}
	s.finish(sink)
}

// Cookie finds a cookie in a Cookie header. Unless asSent is set, a comma ends
// a cookie too, since Envoy joins two headers so, and values are unquoted and decoded.
func Cookie(a *canon.Arena, header, name string, asSent bool, sink Sink) {
	var s search
	find := func(pair string, whole bool) (string, bool) {
		sent, value, _ := strings.Cut(pair, "=")
		sent, mark := canon.Trim(sent), a.Mark()
		wanted := strings.EqualFold(a.Unescape(sent, nil), name)
		a.Release(mark)
		if !wanted {
			return "", false
		}
		s.found = true
		s.exact = s.exact || whole && sent == name
		return canon.Trim(value), true
	}
	for cookie := range strings.SplitSeq(header, ";") {
		whole, ok := find(cookie, true)
		if asSent {
			if ok {
				sink.Value(whole)
			}
			continue
		}
		for pair := range strings.SplitSeq(cookie, ",") {
			if value, ok := find(pair, false); ok {
				sink.Value(CookieValue(a, value))
			}
		}
		if ok {
			sink.Also(whole)
			sink.Also(CookieValue(a, whole))
		}
	}
	s.finish(sink)
}

// CookieValue drops the quotes around a cookie's value, and decodes it.
func CookieValue(a *canon.Arena, value string) string {
	return a.Unescape(strings.Trim(value, `"`), nil)
}

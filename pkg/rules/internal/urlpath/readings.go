// Package urlpath reads a request's path in the ways that applications do, and matches it with patterns.
package urlpath

import (
	"bytes"
	"slices"
	"strings"

	"extauthz/pkg/rules/internal/canon"
)

// Readings are the ways to read one path. None has a query or, but for "/", a trailing slash.
// All keep their letter case, and some or all may be equal.
type Readings struct {
	// Canonical is decoded once, with '\' as '/', no ";parameters", no empty segments and dots resolved.
	Canonical string
	// Others are what applications that clean paths differently make of it. An escaped slash may stay "%2F".
	Others []string
	// Elsewhere has the canonical forms of those Others in which ".." leads to another place.
	Elsewhere []string
	// Decoded is decoded but for "%2F", and not cleaned.
	Decoded string
	// Sent is decoded only where a client has no choice but to escape.
	Sent string
}

// A dialect is how an application departs from the canonical reading. It decides what ".." removes.
type dialect uint8

const (
	keepsEscapedSlash dialect = 1 << iota
	keepsBackslash
	keepsParameters // until the dots are resolved
	keepsEmpty      // likewise
)

// Read returns the readings of a request target, which may have a query. Any input has some.
func Read(a *canon.Arena, target string) Readings {
	sent, _, _ := strings.Cut(target, "?")
	if !strings.HasPrefix(sent, "/") {
		sent = a.Concat("/", sent)
	}
	if isClean(sent) {
		sent = trimSlash(sent)
		return Readings{Canonical: sent, Decoded: sent, Sent: sent}
	}
	whole, _, _ := strings.Cut(sent, "#")
	decoded := a.Unescape(whole, nil)
	r := Readings{
		Canonical: clean(a, decoded, 0),
		Decoded:   trimSlash(a.Unescape(sent, isSlash)),
		Sent:      trimSlash(a.Unescape(sent, needsNoEscape)),
	}
	r.addDialects(a, decoded, a.Unescape(whole, isSlash))
	return r
}

// addDialects tries every mix of the departures that could matter to a path, given with and without "%2F" decoded.
func (r *Readings) addDialects(a *canon.Arena, decoded, escaped string) {
	var possible dialect
	if len(escaped) > len(decoded) {
		possible |= keepsEscapedSlash
	}
	if strings.Contains(decoded, `\`) {
		possible |= keepsBackslash
	}
	dots := strings.Contains(decoded, "..")
	if dots {
		possible |= keepsEmpty
		if strings.Contains(decoded, ";") {
			possible |= keepsParameters
		}
	}
	for d := possible; d != 0; d = (d - 1) & possible { // each subset
		path := decoded
		if d&keepsEscapedSlash != 0 {
			path = escaped
		}
		path = clean(a, clean(a, path, d), d&keepsBackslash)
		if path == r.Canonical || slices.Contains(r.Others, path) {
			continue
		}
		r.Others = append(r.Others, path)
		if dots {
			r.Elsewhere = append(r.Elsewhere, clean(a, strings.ReplaceAll(path, "%2F", "/"), 0))
		}
	}
}

// Query returns the query of a request target, without its fragment.
func Query(target string) string {
	_, query, _ := strings.Cut(target, "?")
	query, _, _ = strings.Cut(query, "#")
	return query
}

func isClean(path string) bool {
	for i := 1; i < len(path); i++ {
		switch path[i] {
		case '%', ';', '\\', '#':
			return false
		case '/', '.':
			if path[i-1] == '/' {
				return false
			}
		}
	}
	return true
}

func isSlash(c byte) bool { return c == '/' }

func needsNoEscape(c byte) bool {
	return ' ' < c && c < 0x7f && strings.IndexByte("\"<>^`{|}", c) < 0
}

func trimSlash(path string) string {
	if len(path) > 1 {
		return strings.TrimSuffix(path, "/")
	}
	return path
}

// clean resolves the dots of a path that starts with a slash.
func clean(a *canon.Arena, path string, d dialect) string {
	separators := `/\`
	if d&keepsBackslash != 0 {
		separators = "/"
	}
	return a.Build(func(b []byte) []byte {
		root := len(b)
		for path = path[1:]; path != ""; {
			segment := path
			if i := strings.IndexAny(path, separators); i >= 0 {
				segment, path = path[:i], path[i+1:]
			} else {
				path = ""
			}
			if d&keepsParameters == 0 {
				segment, _, _ = strings.Cut(segment, ";")
			}
			switch {
			case segment == "." || segment == "" && d&keepsEmpty == 0:
			case segment == "..":
				b = b[:root+max(bytes.LastIndexByte(b[root:], '/'), 0)]
			default:
				b = append(append(b, '/'), segment...)
			}
		}
		if len(b) == root {
			b = append(b, '/')
		}
		return b
	})
}

// Segments returns a reading in the form that [Next] takes apart: "" for the root.
func Segments(path string) string {
	if path == "/" {
		return ""
	}
	return path
}

// Next splits "/a/b" into "a" and "/b". The path must not be empty.
func Next(path string) (segment, rest string) {
	if i := strings.IndexByte(path[1:], '/'); i >= 0 {
		return path[1 : i+1], path[i+1:]
	}
	return path[1:], ""
}

// Segment returns the segment at index i of a reading that has so many, without ";parameters".
func Segment(path string, i int) string {
	var segment string
	for path = Segments(path); i >= 0 && path != ""; i-- {
		segment, path = Next(path)
	}
	segment, _, _ = strings.Cut(segment, ";")
	return segment
}

// Package urlpath reads a request's path in the ways that applications do, and matches it with patterns.
package urlpath

import (
	"bytes"
	"strings"

	"extauthz/pkg/rules/internal/text"
)

// Readings are the ways to read one path. None has a query or, but for "/", a trailing slash.
// All keep their letter case, and some or all may be equal.
type Readings struct {
	// Canonical is decoded once, with '\' as '/', no ";parameters", no empty segments and dots resolved.
	Canonical string
	// Segmented is cleaned like Canonical, but only a real '/' ends a segment. An escaped one stays "%2F".
	Segmented string
	// Decoded is decoded like Segmented, and not cleaned.
	Decoded string
	// Sent is decoded only where a client has no choice but to escape.
	Sent string
}

// Read returns the readings of a request target, which may have a query. Any input has some.
func Read(a *text.Arena, target string) Readings {
	sent, _, _ := strings.Cut(target, "?")
	if !strings.HasPrefix(sent, "/") {
		sent = a.Concat("/", sent)
	}
	if isClean(sent) {
		sent = trimSlash(sent)
		return Readings{sent, sent, sent, sent}
	}
	whole, _, _ := strings.Cut(sent, "#")
	return Readings{
		Canonical: clean(a, a.Unescape(whole, nil), `/\`),
		Segmented: clean(a, a.Unescape(whole, isSlash), "/"),
		Decoded:   trimSlash(a.Unescape(sent, isSlash)),
		Sent:      trimSlash(a.Unescape(sent, needsNoEscape)),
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

func clean(a *text.Arena, path, separators string) string {
	return a.Build(func(b []byte) []byte {
		root := len(b)
		for path != "" {
			segment := path
			if i := strings.IndexAny(path, separators); i >= 0 {
				segment, path = path[:i], path[i+1:]
			} else {
				path = ""
			}
			switch segment, _, _ = strings.Cut(segment, ";"); segment {
			case "", ".":
			case "..":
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

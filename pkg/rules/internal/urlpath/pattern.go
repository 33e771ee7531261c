package urlpath

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"extauthz/internal/text"
	"extauthz/pkg/rules/internal/canon"
)

// Any stands in a pattern's segments for "*" or "{name}". It matches any segment but an empty one.
const Any = ""

// maxSegments bounds a pattern, and with it the depth of any search through patterns.
const maxSegments = 100

// A Pattern is a path such as "/users/{id}/**".
type Pattern struct {
	// Text is the pattern as written, without a trailing slash.
	Text string
	// Exact has the decoded segments before any "**", and Folded has them in lower case.
	Exact, Folded []string
	// Names has each segment's name in lower case, or "".
	Names []string
	// Open means that a final "**" matches the rest, or nothing.
	Open bool
}

var (
	placeholder        = regexp.MustCompile(`^\{\s*([\pL\pN_-]+)\s*\}$`)
	foreignPlaceholder = regexp.MustCompile(`^(?::(\w+)|<(?:\w+:)?(\w+)>)$`)
)

// ParsePattern reads a pattern. Its errors say what to write.
func ParsePattern(s string) (*Pattern, error) {
	if err := checkPattern(s); err != nil {
		return nil, fmt.Errorf("path %s %w", text.Quote(s), err)
	}
	p := &Pattern{Text: trimSlash(s)}
	n := strings.Count(p.Text, "/")
	p.Exact, p.Folded, p.Names = make([]string, 0, n), make([]string, 0, n), make([]string, 0, n)
	for rest := Segments(p.Text); rest != ""; {
		var segment string
		segment, rest = Next(rest)
		if segment == "**" && rest == "" {
			p.Open = true
		} else if err := p.add(segment); err != nil {
			return nil, fmt.Errorf("path %s %w", text.Quote(s), err)
		}
	}
	return p, nil
}

func checkPattern(s string) error {
	switch {
	case strings.Contains(s, "://"):
		return errors.New("is a URL; write the path alone, and match the host with `host`")
	case strings.HasPrefix(s, "^"):
		return errors.New("looks like a regular expression; put it under `regex:`")
	case !strings.HasPrefix(s, "/"):
		return fmt.Errorf("must start with a slash; write %s", text.Quote("/"+s))
	case strings.ContainsAny(s, "?#"):
		return errors.New("has a query or fragment; write the path alone, and match parameters with `query.NAME`")
	case strings.Contains(s, "//") || strings.ContainsAny(s, `;\`):
		return errors.New("has `//`, `;` or a backslash, which are cleaned out of requests; write it without")
	case strings.Contains(s, ", /") || strings.Contains(s, ",/") || strings.Contains(s, " /") || strings.Contains(s, "|/"):
		return errors.New("looks like several paths; write them as a list, one to a line")
	case strings.Count(s, "/") > maxSegments:
		return fmt.Errorf("has more than %d segments; end it sooner with `/**`", maxSegments)
	}
	return nil
}

func (p *Pattern) add(segment string) error {
	exact, name := Any, ""
	switch {
	case segment == "*":
	case segment == "**":
		return errors.New("has `**` before its end; write `*` for each segment, or use `regex:`")
	case segment == "." || segment == "..":
		return errors.New("has a dot segment, which is cleaned out of requests; write it without")
	case segment[0] == '{' && placeholder.MatchString(segment):
		name = canon.Fold(placeholder.FindStringSubmatch(segment)[1])
		if slices.Contains(p.Names, name) {
			return fmt.Errorf("has %s twice; give each segment its own name", text.Quote(segment))
		}
	case strings.ContainsAny(segment, "*{}"):
		return fmt.Errorf("has %s, but `*` and `{name}` stand for a whole segment; write `/*`, `/{name}` or `/**`, or use `prefix:`, `suffix:` or `regex:`", text.Quote(segment))
	case (segment[0] == ':' || segment[0] == '<') && foreignPlaceholder.MatchString(segment):
		return fmt.Errorf("has %s; write %s", text.Quote(segment), text.Quote(foreignPlaceholder.ReplaceAllString(segment, "{$1$2}")))
	default:
		exact = new(canon.Arena).Unescape(segment, isSlash)
	}
	p.Exact = append(p.Exact, exact)
	p.Folded = append(p.Folded, canon.Fold(exact))
	p.Names = append(p.Names, name)
	return nil
}

// Match reports whether a reading fits the pattern, in letter case too.
func (p *Pattern) Match(path string) bool { return p.match(p.Exact, path) }

// MatchFolded reports whether a reading that is folded to lower case fits the pattern.
func (p *Pattern) MatchFolded(path string) bool { return p.match(p.Folded, path) }

func (p *Pattern) match(segments []string, path string) bool {
	path = Segments(path)
	for _, want := range segments {
		if path == "" {
			return false
		}
		var segment string
		if segment, path = Next(path); segment == "" || want != Any && want != segment {
			return false
		}
	}
	return p.Open || path == ""
}

// Covers reports whether p matches every path that q does.
func (p *Pattern) Covers(q *Pattern) bool {
	if len(p.Exact) > len(q.Exact) || !p.Open && (q.Open || len(p.Exact) < len(q.Exact)) {
		return false
	}
	for i, want := range p.Exact {
		if want != Any && want != q.Exact[i] {
			return false
		}
	}
	return true
}

// Overlaps reports whether some path, in some letter case, matches both p and q.
func (p *Pattern) Overlaps(q *Pattern) bool {
	if len(p.Folded) > len(q.Folded) {
		p, q = q, p
	}
	for i, want := range p.Folded {
		if want != Any && q.Folded[i] != Any && want != q.Folded[i] {
			return false
		}
	}
	return p.Open || len(p.Folded) == len(q.Folded)
}

// Near reports whether a folded path that does not match looks meant to:
// one segment is a slip, or the last is missing, or there is one too many.
func (p *Pattern) Near(path string) bool {
	segments := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	slips, agree := max(len(p.Folded)-len(segments), 0), false
	if !p.Open {
		slips += max(len(segments)-len(p.Folded), 0)
	}
	for i, want := range p.Folded[:min(len(p.Folded), len(segments))] {
		switch {
		case want == Any:
		case want == segments[i]:
			agree = true
		case text.Closest(segments[i], []string{want}) == "":
			return false
		default:
			slips, agree = slips+1, true
		}
	}
	return slips == 1 && agree
}

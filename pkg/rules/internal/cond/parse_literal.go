package cond

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strings"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/idna"

	"extauthz/internal/text"
	"extauthz/pkg/rules/internal/attr"
	"extauthz/pkg/rules/internal/canon"
	"extauthz/pkg/rules/internal/clientip"
	"extauthz/pkg/rules/internal/urlpath"
)

// newLiteral reads a condition's value as its attribute's values are read, so that the two can be compared.
func (p *Parser) newLiteral(a *attr.Attribute, op operator, s string) (l literal, err error) {
	l.op = op
	switch {
	case a.Source == attr.FromIP && op != opEqual:
		return l, errors.New("an address is not compared as text; write a range, as in `ip: 10.0.0.0/8`")
	case a.Source == attr.FromIP:
		l.op = opNetwork
		l.network, err = clientip.ParseNetwork(strings.TrimSpace(s))
		return l, err
	case op == opRegex:
		return p.newRegexLiteral(a, s)
	case op == opEqual && a.Source == attr.FromPath:
		l.op = opPattern
		if s = strings.TrimSpace(s); a.Lower {
			s = canon.Fold(s)
		}
		l.pattern, err = urlpath.ParsePattern(s)
		return l, err
	}
	return newTextLiteral(a, op, s)
}

func (p *Parser) newRegexLiteral(a *attr.Attribute, s string) (l literal, err error) {
	l = literal{op: opRegex, cased: s}
	if l.regex, err = p.regexes.Compile(s, a.Lower); err != nil {
		return l, err
	}
	if !a.Digits && !a.Lower && !a.HasScheme() {
		_, l.canonical = a.Normalize(new(canon.Arena), l.regex.Prefix)
	}
	if a.Folds() {
		l.anyCase, err = p.regexes.Compile(s, true)
	}
	return l, err
}

func newTextLiteral(a *attr.Attribute, op operator, s string) (l literal, err error) {
	l.op = op
	if s, err = l.prepare(a, s); err != nil {
		return l, err
	}
	// Part of a value keeps its spaces, and may or may not start at the scheme.
	switch part := op != opEqual && !a.Digits; {
	case part && a.Lower:
		l.cased = canon.Fold(s)
		l.canonical = l.cased
	case part && !a.Folds():
		l.cased, l.canonical = s, s
	default:
		l.cased, l.canonical = a.Normalize(new(canon.Arena), s)
	}
	if l.cased == "" {
		return l, fmt.Errorf("%s has no digits, so it can never match; write digits, or drop `digits()`", text.Quote(s))
	}
	return l, nil
}

// prepare checks a value that is compared as text, and puts it in the form that requests have.
func (l *literal) prepare(a *attr.Attribute, s string) (string, error) {
	whole := l.op == opEqual
	switch {
	case a.Source == attr.FromMethod:
		s = strings.TrimSpace(s)
		if !a.Exact {
			s = strings.ToUpper(s)
		}
		if whole {
			return s, checkMethod(s)
		}
	case a.Source == attr.FromHost:
		if !a.Exact {
			s = canon.Fold(s)
		}
		if whole {
			return l.prepareHost(strings.TrimSpace(s))
		}
	case a.Source == attr.FromPath && l.op == opPrefix && !strings.HasPrefix(s, "/"):
		return s, fmt.Errorf("no path starts with %s; write %s", text.Quote(s), text.Quote("/"+s))
	case a.Source == attr.FromPath && l.op == opPrefix && strings.HasSuffix(s, "*"):
		return s, fmt.Errorf("`prefix` takes plain text, not a pattern; write %s", text.Quote(strings.TrimRight(s, "*")))
	case a.Source == attr.FromPath || a.Source == attr.FromSegment:
		return new(canon.Arena).Unescape(s, func(c byte) bool { return c == '/' && a.Source == attr.FromPath }), nil
	case a.Source == attr.FromRoute && whole:
		return a.FindRoute(s)
	case a.IsScope() && whole && len(strings.Fields(s)) > 1:
		return s, fmt.Errorf("`scope` is a set, and %s is more than one of its members; write a list, for any of them", text.Quote(s))
	}
	return s, nil
}

var methods = []string{
	"GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "CONNECT", "TRACE", "QUERY",
	"COPY", "MOVE", "LOCK", "LINK", "LIST", "BIND", "SEARCH", "REPORT", "PURGE", "MERGE", "BATCH", "TRACK",
}

// checkMethod lets through unknown methods, but not slips for known ones.
func checkMethod(s string) error {
	upper := strings.ToUpper(s)
	switch near := text.Closest(upper, methods); {
	case upper == "*" || upper == "ANY" || upper == "ALL":
		return fmt.Errorf("%s is not a method; leave `method` out to match them all", text.Quote(s))
	case !httpguts.ValidHeaderFieldName(s) || strings.Contains(s, "|"):
		return fmt.Errorf("%s is not a method; write one such as `POST`, or a list such as `[GET, POST]`", text.Quote(s))
	case near != "" && near != upper && aboutAsLong(near, s):
		return fmt.Errorf("unknown method %s; did you mean `%s`? If not, match it with `regex:`", text.Quote(s), near)
	}
	return nil
}

func aboutAsLong(a, b string) bool { return max(len(a), len(b))-min(len(a), len(b)) <= 1 }

var hostName = regexp.MustCompile(`^[\w.-]+$`)

func (l *literal) prepareHost(s string) (string, error) {
	if addr, err := netip.ParseAddr(strings.Trim(s, "[]")); err == nil {
		return addr.String(), nil
	}
	name, wildcard := strings.CutPrefix(s, "*.")
	name, err := idna.ToASCII(strings.TrimRight(name, "."))
	if err != nil || !hostName.MatchString(name) || name[0] == '.' {
		return s, fmt.Errorf("%s is not a host; write a name with no scheme, port or path, such as `api.example.com` or \"*.example.com\", or a list of them", text.Quote(s))
	}
	if wildcard {
		l.op, name = opSuffix, "."+name
	}
	return name, nil
}

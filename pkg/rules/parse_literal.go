package rules

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/idna"

	"extauthz/pkg/rules/internal/clientip"
	"extauthz/pkg/rules/internal/text"
	"extauthz/pkg/rules/internal/urlpath"
)

// newLiteral reads a condition's value as its attribute's values are read, so that the two can be compared.
func (p *parser) newLiteral(a *attribute, op operator, s string) (l literal, err error) {
	l.op = op
	switch {
	case a.source == fromIP && op != opEqual:
		return l, errors.New("an address is not compared as text; write a range, as in `ip: 10.0.0.0/8`")
	case a.source == fromIP:
		l.op = opNetwork
		l.network, err = clientip.ParseNetwork(strings.TrimSpace(s))
		return l, err
	case op == opRegex:
		return p.newRegexLiteral(a, s)
	case op == opEqual && a.source == fromPath:
		l.op = opPattern
		if s = strings.TrimSpace(s); a.lower {
			s = text.Fold(s)
		}
		l.pattern, err = urlpath.ParsePattern(s)
		return l, err
	}
	if s, err = l.prepare(a, s); err != nil {
		return l, err
	}
	// Part of a value keeps its spaces, and may or may not start at the scheme.
	switch l.cased, l.canonical = a.normalize(new(text.Arena), s); {
	case op == opEqual || a.digits || a.folds() && !a.lower:
	case a.lower:
		l.cased, l.canonical = text.Fold(s), text.Fold(s)
	default:
		l.cased, l.canonical = s, s
	}
	if l.cased == "" {
		return l, fmt.Errorf("%s has no digits, so it can never match; write digits, or drop `digits()`", text.Quote(s))
	}
	return l, nil
}

// prepare checks a value that is compared as text, and puts it in the form that requests have.
func (l *literal) prepare(a *attribute, s string) (string, error) {
	whole := l.op == opEqual
	switch {
	case a.source == fromMethod:
		s = strings.TrimSpace(s)
		if !a.exact {
			s = strings.ToUpper(s)
		}
		if whole {
			return s, checkMethod(s)
		}
	case a.source == fromHost:
		if !a.exact {
			s = text.Fold(s)
		}
		if whole {
			return l.prepareHost(strings.TrimSpace(s))
		}
	case a.source == fromPath && l.op == opPrefix && !strings.HasPrefix(s, "/"):
		return s, fmt.Errorf("no path starts with %s; write %s", text.Quote(s), text.Quote("/"+s))
	case a.source == fromPath && l.op == opPrefix && strings.HasSuffix(s, "*"):
		return s, fmt.Errorf("`prefix` takes plain text, not a pattern; write %s", text.Quote(strings.TrimRight(s, "*")))
	case a.source == fromPath || a.source == fromSegment:
		return new(text.Arena).Unescape(s, func(c byte) bool { return c == '/' && a.source == fromPath }), nil
	case a.source == fromRoute && whole && a.scope != nil:
		return findRoute(a.scope, s)
	case a.isScope() && whole && len(strings.Fields(s)) > 1:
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
	case near != "" && !slices.Contains(methods, upper) && len(near) < len(s)+2 && len(s) < len(near)+2:
		return fmt.Errorf("unknown method %s; did you mean `%s`? If not, match it with `regex:`", text.Quote(s), near)
	}
	return nil
}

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

// findRoute returns the pattern that s names, as the route attribute spells it.
func findRoute(scope selector, s string) (string, error) {
	var routes []string
	for pattern := range scope.patterns() {
		if strings.EqualFold(strings.TrimSuffix(pattern.Text, "/"), strings.TrimSuffix(s, "/")) {
			return pattern.Text, nil
		}
		if len(routes) < shownValues {
			routes = append(routes, pattern.Text)
		}
	}
	return s, fmt.Errorf("%s is not a path pattern of the rule's `match`; %s", text.Quote(s), text.Advise(s, routes))
}

// Bounds on a regex's source, on its compiled steps, and on the steps of all of them.
const (
	maxRegexSource = 4096
	maxRegexSteps  = 10_000
	maxSetSteps    = 2_000_000
)

type compiledRegex struct {
	regex  *regexp.Regexp
	prefix string
	err    error
}

func (p *parser) newRegexLiteral(a *attribute, s string) (literal, error) {
	flags := "s"
	if a.lower {
		flags = "si"
	}
	c := p.compileRegex(s, flags)
	l := literal{op: opRegex, cased: s, regex: c.regex}
	if !a.digits && !a.lower && !a.hasScheme() {
		_, l.canonical = a.normalize(new(text.Arena), c.prefix)
	}
	if c.err == nil && a.folds() {
		c = p.compileRegex(s, "si")
		l.anyCase = c.regex
	}
	return l, c.err
}

// compileRegex compiles s to match a whole value. A dot matches a newline too, or "%0A" would be a way round.
func (p *parser) compileRegex(s, flags string) *compiledRegex {
	source := "(?" + flags + ":" + s + ")"
	if c := p.regexes[source]; c != nil {
		return c
	}
	c := intern(p.regexes, source, &compiledRegex{})
	if len(s) > maxRegexSource {
		c.err = fmt.Errorf("the regex is longer than %d bytes; write a list of values, or of shorter ones", maxRegexSource)
		return c
	}
	// Parsed alone first, so that a stray ")" cannot close the group around it.
	tree, err := syntax.Parse("(?"+flags+")"+s, syntax.Perl)
	if err == nil {
		if c.err = p.spendRegexSteps(countSteps(tree)); c.err != nil {
			return c
		}
		c.prefix = literalPrefix(tree)
		c.regex, err = regexp.Compile("^" + source + "$")
	}
	if problem := (*syntax.Error)(nil); errors.As(err, &problem) {
		c.err = fmt.Errorf("%s is not a regex (%s); write RE2, which has no look-around or back-references", text.Quote(s), problem.Code)
	} else {
		c.err = err
	}
	return c
}

func (p *parser) spendRegexSteps(steps int) error {
	if steps > maxRegexSteps {
		return fmt.Errorf("the regex compiles to more than %d steps; write smaller counts in `{ }`, or use `+` or `*`", maxRegexSteps)
	}
	if p.regexSteps += steps; p.regexSteps > maxSetSteps {
		return fmt.Errorf("the regexes compile to more than %d steps in all; use values and path patterns for some", maxSetSteps)
	}
	return nil
}

// countSteps estimates a regex's compiled size without compiling it.
func countSteps(re *syntax.Regexp) int {
	steps := 1 + len(re.Rune)
	if re.Op == syntax.OpCharClass {
		steps = 1
	}
	for _, sub := range re.Sub {
		steps += countSteps(sub)
	}
	if re.Op == syntax.OpRepeat {
		steps *= max(re.Min, re.Max, 1)
	}
	return steps
}

// literalPrefix returns text that every match starts with.
func literalPrefix(re *syntax.Regexp) string {
	if re.Op == syntax.OpConcat {
		if re.Sub[0].Op == syntax.OpBeginText {
			return literalPrefix(re.Sub[1])
		}
		return literalPrefix(re.Sub[0])
	}
	// U+FFFD also matches any byte that is not UTF-8.
	if re.Op == syntax.OpLiteral && re.Flags&syntax.FoldCase == 0 && !slices.Contains(re.Rune, '\uFFFD') {
		return string(re.Rune)
	}
	return ""
}

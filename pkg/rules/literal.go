package rules

import (
	"net/netip"
	"strings"

	"extauthz/pkg/rules/internal/regex"
	"extauthz/pkg/rules/internal/urlpath"
)

// An operator is how a literal is compared with a value.
type operator uint8

const (
	opEqual operator = iota
	opPrefix
	opSuffix
	opContains
	opRegex
	opPresent
	opPattern
	opNetwork
)

// A literal is one value of a condition, normalised as its attribute's values are.
type literal struct {
	op operator
	// For a regex, cased is its source and canonical is what every match starts with.
	cased, canonical string
	network          netip.Prefix
	pattern          *urlpath.Pattern
	regex, anyCase   *regex.Regex // anyCase only if the attribute folds
}

// fits compares one value that is not a set.
func (r *reader) fits(a *attribute, l *literal, v *reading) truth {
	switch l.op {
	case opPresent:
		return yes
	case opNetwork:
		return truthOf(l.network.Contains(v.addr), false)
	case opPattern:
		exact := l.pattern.Match(v.cased)
		return truthOf(exact, !exact && (a.folds() || a.lower) && l.pattern.MatchFolded(v.canonical))
	}
	t, mark := l.fitsText(a, v.cased, v.canonical), r.arena.Mark()
	switch {
	case t == yes || l.op == opEqual:
	case a.source == fromPath && v.cased != "/": // a trailing slash makes no difference
		t = max(t, l.fitsText(a, r.arena.Concat(v.cased, "/"), r.arena.Concat(v.canonical, "/")))
	case a.hasScheme():
		t = truthOf(r.fitsRespelled(l, v.cased), false)
	}
	r.arena.Release(mark) // or the value would be kept once for each literal
	return t
}

func truthOf(must, may bool) truth {
	switch {
	case must:
		return yes
	case may:
		return maybe
	}
	return no
}

func (l *literal) fitsText(a *attribute, cased, canonical string) truth {
	if l.compare(cased, l.cased, l.regex) {
		return yes
	}
	if !a.folds() {
		return no
	}
	// A regex such as [^A-Z]+ can refuse a value when it ignores case, and take it folded.
	return truthOf(false, l.compare(canonical, l.canonical, l.anyCase) || l.op == opRegex && l.regex.Match(canonical))
}

func (l *literal) compare(value, want string, re *regex.Regex) bool {
	switch l.op {
	case opPrefix:
		return strings.HasPrefix(value, want)
	case opSuffix:
		return strings.HasSuffix(value, want)
	case opContains:
		return strings.Contains(value, want)
	case opRegex:
		return re.Match(value)
	}
	return value == want
}

// fitsRespelled tries a value's authorization scheme in the letter case that the literal has it in, or else capitalised.
func (r *reader) fitsRespelled(l *literal, value string) bool {
	scheme, credentials := cutScheme(value)
	if scheme == "" {
		return false
	}
	for i := 0; i+len(scheme) <= len(l.cased); i++ {
		if spelled := l.cased[i : i+len(scheme)]; strings.EqualFold(spelled, scheme) {
			return l.compare(r.arena.Concat(spelled, " ", credentials), l.cased, l.regex)
		}
	}
	return l.compare(r.arena.Concat(r.arena.Upper(value[:1]), value[1:]), l.cased, l.regex)
}

// token returns what a table can find the literal by. Every value that may fit the literal finds the token.
func (l *literal) token(a *attribute) (token, bool) {
	switch {
	case l.op == opNetwork:
		return token{op: opNetwork, network: l.network}, true
	case l.op == opPattern:
		segments := l.pattern.Folded
		if !a.folds() && !a.lower {
			segments = l.pattern.Exact
		}
		var path strings.Builder
		for _, segment := range segments {
			path.WriteString("/" + segment)
		}
		return token{op: opPattern, text: path.String(), open: l.pattern.Open}, true
	case l.op == opEqual:
		return token{op: opEqual, text: l.canonical}, true
	case l.op == opContains || l.op == opPresent || a.hasScheme():
		return token{}, false
	}
	t := token{op: opPrefix, text: l.canonical}
	if l.op == opSuffix {
		t.op = opSuffix
	}
	if bare, ok := strings.CutSuffix(t.text, "/"); ok && a.source == fromPath {
		// The slash may be the one that a path is tried with.
		return token{op: opPrefix, text: bare}, bare != "" && l.op != opSuffix
	}
	return t, t.text != ""
}

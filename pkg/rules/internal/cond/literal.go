package cond

import (
	"net/netip"
	"strings"

	"extauthz/pkg/rules/internal/attr"
	"extauthz/pkg/rules/internal/canon"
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
func (l *literal) fits(arena *canon.Arena, a *attr.Attribute, v *attr.Reading) Truth {
	switch l.op {
	case opPresent:
		return Yes
	case opNetwork:
		return truthOf(l.network.Contains(v.Addr), false)
	case opPattern:
		if l.pattern.Match(v.Cased) {
			return Yes
		}
		return truthOf(false, (a.Folds() || a.Lower) && l.pattern.MatchFolded(v.Canonical))
	}
	t := l.fitsText(a, v.Cased, v.Canonical)
	if t == Yes || l.op == opEqual {
		return t
	}
	mark := arena.Mark()
	switch {
	case a.Source == attr.FromPath && v.Cased != "/": // a trailing slash makes no difference
		t = max(t, l.fitsText(a, arena.Concat(v.Cased, "/"), arena.Concat(v.Canonical, "/")))
	case a.HasScheme():
		t = truthOf(l.fitsRespelled(arena, v.Cased), false)
	}
	arena.Release(mark) // or the value would be kept once for each literal
	return t
}

func (l *literal) fitsText(a *attr.Attribute, cased, canonical string) Truth {
	if l.compare(cased, l.cased, l.regex) {
		return Yes
	}
	if !a.Folds() {
		return No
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
func (l *literal) fitsRespelled(arena *canon.Arena, value string) bool {
	scheme, credentials := attr.CutScheme(value)
	if scheme == "" {
		return false
	}
	for i := 0; i+len(scheme) <= len(l.cased); i++ {
		if spelled := l.cased[i : i+len(scheme)]; strings.EqualFold(spelled, scheme) {
			return l.compare(arena.Concat(spelled, " ", credentials), l.cased, l.regex)
		}
	}
	return l.compare(arena.Concat(arena.Upper(value[:1]), value[1:]), l.cased, l.regex)
}

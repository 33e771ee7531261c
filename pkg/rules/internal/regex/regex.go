// Package regex matches whole values. It looks for a regex's plain text before it runs the
// regex, since most values fail and Go's matcher takes microseconds over a pattern such as ".*bot.*".
package regex

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// A source is a regex that is parsed, but whose compiling has not been paid for.
type source struct {
	text, flags string
	tree        *syntax.Regexp
}

// parse reads RE2 syntax. A dot matches a newline too, or "%0A" would be a way round a rule.
func parse(s string, ignoreCase bool) (*source, error) {
	flags := "s"
	if ignoreCase {
		flags = "si"
	}
	// Parsed alone, so that a stray ")" cannot close the group that compile puts around it.
	tree, err := syntax.Parse("(?"+flags+")"+s, syntax.Perl)
	return &source{s, flags, tree}, err
}

// size estimates the compiled size.
func (s *source) size() int { return steps(s.tree) + classSize(s.tree)/8 }

// weight estimates the memory that compiling takes, in steps. The smallest regex takes some
// kilobytes, and in one of under a thousand steps Go may copy the classes for every step.
func (s *source) weight() int {
	const base, copiesUpTo = 50, 1000
	return base + s.size() + min(steps(s.tree), copiesUpTo)*classSize(s.tree)/16
}

// classSize counts the ends of the ranges in classes: over a thousand for \pL. A repeat shares its class.
func classSize(re *syntax.Regexp) (n int) {
	if re.Op == syntax.OpCharClass {
		n = len(re.Rune)
	}
	for _, sub := range re.Sub {
		n += classSize(sub)
	}
	return n
}

func steps(re *syntax.Regexp) int {
	n := 1
	if re.Op == syntax.OpLiteral {
		n = len(re.Rune)
	}
	for _, sub := range re.Sub {
		n += steps(sub)
	}
	if re.Op == syntax.OpRepeat {
		n *= max(re.Min, re.Max, 1)
	}
	return n
}

// A Regex matches whole values. It is safe for concurrent use.
type Regex struct {
	// Prefix is text that every match starts with.
	Prefix string

	compiled *regexp.Regexp
	needles  []needle // if there are any, every match has one
}

type needle struct {
	text    string
	anyCase bool
}

// compile makes the regex ready to match.
func (s *source) compile() (*Regex, error) {
	compiled, err := regexp.Compile("^(?" + s.flags + ":" + s.text + ")$")
	return &Regex{prefix(s.tree), compiled, needles(s.tree)}, err
}

// Match reports whether all of value matches.
func (r *Regex) Match(value string) bool {
	possible := len(r.needles) == 0 || slices.ContainsFunc(r.needles, func(n needle) bool { return n.mayBeIn(value) })
	return possible && r.compiled.MatchString(value)
}

func (n needle) mayBeIn(s string) bool {
	if !n.anyCase {
		return strings.Contains(s, n.text)
	}
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return true // beyond ASCII, the cases of a letter can differ in length
		}
		const caseBit = 0x20 // the first byte is a quick test before the whole
		if s[i]|caseBit == n.text[0]|caseBit && strings.EqualFold(s[i:min(i+len(n.text), len(s))], n.text) {
			return true
		}
	}
	return false
}

// literal returns a node's plain text, if that is all it is. U+FFFD is not plain: it matches any byte that is not UTF-8.
func literal(re *syntax.Regexp) (needle, bool) {
	if re.Op != syntax.OpLiteral || strings.ContainsRune(string(re.Rune), utf8.RuneError) {
		return needle{}, false
	}
	return needle{string(re.Rune), re.Flags&syntax.FoldCase != 0}, true
}

func prefix(re *syntax.Regexp) string {
	if re.Op == syntax.OpConcat {
		if re.Sub[0].Op == syntax.OpBeginText {
			return prefix(re.Sub[1])
		}
		return prefix(re.Sub[0])
	}
	if n, ok := literal(re); ok && !n.anyCase {
		return n.text
	}
	return ""
}

// needles returns texts of which every match has one, or nil.
func needles(re *syntax.Regexp) (found []needle) {
	switch re.Op {
	case syntax.OpCapture, syntax.OpPlus:
		return needles(re.Sub[0])
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			if some := needles(sub); shortest(some) > shortest(found) {
				found = some
			}
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			some := needles(sub)
			if some == nil {
				return nil
			}
			found = append(found, some...)
		}
	default:
		if n, ok := literal(re); ok {
			return []needle{n}
		}
	}
	return found
}

func shortest(needles []needle) (length int) {
	for i, n := range needles {
		if i == 0 || len(n.text) < length {
			length = len(n.text)
		}
	}
	return length
}

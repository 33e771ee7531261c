package rules

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"

	"extauthz/pkg/rules/internal/text"
)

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

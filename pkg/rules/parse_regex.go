package rules

import (
	"errors"
	"fmt"
	"regexp/syntax"

	"extauthz/internal/text"
	"extauthz/pkg/rules/internal/regex"
)

// Bounds on a regex's source, on its compiled steps, and on the steps of all of them.
const (
	maxRegexSource = 4096
	maxRegexSteps  = 10_000
	maxSetSteps    = 2_000_000
)

var errTooManyRegexes = fmt.Errorf("the regexes compile to more than %d steps in all; use values and path patterns for some", maxSetSteps)

type regexSource struct {
	text       string
	ignoreCase bool
}

func (p *parser) newRegexLiteral(a *attribute, s string) (l literal, err error) {
	l = literal{op: opRegex, cased: s}
	if l.regex, err = p.compileRegex(regexSource{s, a.lower}); err != nil {
		return l, err
	}
	if !a.digits && !a.lower && !a.hasScheme() {
		_, l.canonical = a.normalize(new(text.Arena), l.regex.Prefix)
	}
	if a.folds() {
		l.anyCase, err = p.compileRegex(regexSource{s, true})
	}
	return l, err
}

func (p *parser) compileRegex(s regexSource) (*regex.Regex, error) {
	if known := p.regexes[s]; known != nil {
		return known, nil
	}
	if len(s.text) > maxRegexSource {
		return nil, fmt.Errorf("the regex is longer than %d bytes; write a list of values, or of shorter ones", maxRegexSource)
	}
	if p.regexSteps > maxSetSteps {
		return nil, errTooManyRegexes
	}
	source, err := regex.Parse(s.text, s.ignoreCase)
	if err != nil {
		p.regexSteps += maxRegexSteps // finding the mistake may have taken as long
		return nil, notRegex(s.text, err)
	}
	steps := source.Steps()
	switch p.regexSteps += min(source.Weight(), 10*maxRegexSteps); {
	case steps > maxRegexSteps:
		return nil, fmt.Errorf("the regex compiles to more than %d steps; write smaller counts in `{ }`, or use `+` or `*`", maxRegexSteps)
	case p.regexSteps > maxSetSteps:
		return nil, errTooManyRegexes
	}
	compiled, err := source.Compile()
	if err != nil {
		return nil, notRegex(s.text, err)
	}
	p.regexes[s] = compiled
	return compiled, nil
}

// notRegex leaves out the library's own quotation, which can be long and have several lines.
func notRegex(s string, err error) error {
	cause := "invalid syntax"
	if problem, ok := errors.AsType[*syntax.Error](err); ok {
		cause = problem.Code.String()
	}
	return fmt.Errorf("%s is not a regex (%s); write RE2, which has no look-around or back-references", text.Quote(s), cause)
}

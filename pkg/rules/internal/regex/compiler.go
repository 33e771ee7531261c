package regex

import (
	"errors"
	"fmt"
	"regexp/syntax"

	"extauthz/internal/text"
)

// Bounds on a regex's source, on its compiled steps, and on the steps of all of a compiler's.
const (
	maxSource     = 4096
	maxSteps      = 10_000
	maxTotalSteps = 2_000_000
)

var errTooMany = fmt.Errorf("the regexes compile to more than %d steps in all; use values and path patterns for some", maxTotalSteps)

// A Compiler compiles regexes under one budget, and each only once. The zero value is ready to use.
type Compiler struct {
	known map[spelling]*Regex
	steps int
}

type spelling struct {
	text       string
	ignoreCase bool
}

// Compile reads RE2 syntax. Its errors say what to write.
func (c *Compiler) Compile(s string, ignoreCase bool) (*Regex, error) {
	if known := c.known[spelling{s, ignoreCase}]; known != nil {
		return known, nil
	}
	if len(s) > maxSource {
		return nil, fmt.Errorf("the regex is longer than %d bytes; write a list of values, or of shorter ones", maxSource)
	}
	if c.steps > maxTotalSteps {
		return nil, errTooMany
	}
	parsed, err := parse(s, ignoreCase)
	if err != nil {
		c.steps += maxSteps // finding the mistake may have taken as long
		return nil, notRegex(s, err)
	}
	c.steps += min(parsed.weight(), 10*maxSteps)
	if parsed.size() > maxSteps {
		return nil, fmt.Errorf("the regex compiles to more than %d steps; write smaller counts in `{ }`, or use `+` or `*`", maxSteps)
	}
	if c.steps > maxTotalSteps {
		return nil, errTooMany
	}
	compiled, err := parsed.compile()
	if err != nil {
		return nil, notRegex(s, err)
	}
	if c.known == nil {
		c.known = map[spelling]*Regex{}
	}
	c.known[spelling{s, ignoreCase}] = compiled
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

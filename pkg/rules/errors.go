package rules

import (
	"fmt"
	"strings"
)

// An Error is one mistake in a rules file. Line and Column count from 1.
type Error struct {
	File         string
	Line, Column int
	// Message says what is wrong and what to write.
	Message string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s:%d:%d: %s", e.File, e.Line, e.Column, e.Message)
}

// Errors lists the mistakes that [Parse] found, in the order of files and lines.
type Errors []*Error

// Error gives each mistake a line.
func (es Errors) Error() string {
	lines := make([]string, len(es))
	for i, e := range es {
		lines[i] = e.Error()
	}
	return strings.Join(lines, "\n")
}

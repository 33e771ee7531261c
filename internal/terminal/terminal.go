// Package terminal writes reports for people: in colour where that is wanted, and with callers' text made harmless.
package terminal

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
)

// Is reports whether w is a terminal.
func Is(w io.Writer) bool {
	f, isFile := w.(*os.File)
	return isFile && term.IsTerminal(int(f.Fd()))
}

// WantsColour reports whether w is a terminal whose user has not turned colour off.
func WantsColour(w io.Writer) bool {
	return Is(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// A Style is an SGR parameter.
type Style string

// The styles.
const (
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// A Page is a report being put together.
type Page struct {
	strings.Builder
	// Colour says whether to paint.
	Colour bool
}

// Paint returns s in a style, or as it is on a page without colour.
func (p *Page) Paint(style Style, s string) string {
	if !p.Colour {
		return s
	}
	return "\x1b[" + string(style) + "m" + s + "\x1b[0m"
}

// Line adds a line.
func (p *Page) Line(format string, args ...any) { p.WriteString(fmt.Sprintf(format, args...) + "\n") }

// Field adds an indented line with a label of up to nine letters, unless value is empty.
func (p *Page) Field(label, value string) {
	if value != "" {
		p.Line("  %s %s", p.Paint(Dim, fmt.Sprintf("%-9s", label)), value)
	}
}

// Safe returns s on one line, cut to about 200 characters, with whatever is not printable spelled
// out, so that a caller's text can neither drive a terminal nor pass for a line of a report.
func Safe(s string) string {
	const longest = 200
	var b strings.Builder
	for count := 0; s != ""; count++ {
		if count == longest {
			return b.String() + "…"
		}
		r, size := utf8.DecodeRuneInString(s)
		if strconv.IsPrint(r) && r != utf8.RuneError {
			b.WriteString(s[:size])
		} else {
			b.WriteString(strings.Trim(strconv.Quote(s[:size]), `"`))
		}
		s = s[size:]
	}
	return b.String()
}

// Count spells a number of things: "1 test", "1,200 tests".
func Count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Number groups the digits of n, which is not negative, in threes.
func Number(n int64) string {
	s := strconv.FormatInt(n, 10)
	for i := len(s) - 3; i > 0; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

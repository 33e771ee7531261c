package yamltree

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"gopkg.in/yaml.v3"
)

// maxMistakes bounds the mistakes that are listed.
const maxMistakes = 1000

// A Checker reads fields and values from one file after another. It goes on after a mistake, to find the others.
// Its methods take nil for a field that is left out or already reported, and return a default.
// Their what argument names the value in messages.
type Checker struct {
	// IfEmpty is the advice for a file that holds nothing.
	IfEmpty string
	// Sections are where an unknown field may belong, if it is only indented wrongly.
	Sections []*Section
	// OtherWords has advice for particular unknown fields, by their names as [Squeeze] spells them.
	OtherWords map[string]string

	reader   reader
	files    []string // the last is the one in hand
	mistakes map[Mistake]bool
	reports  int
}

// A Place is a position in one of a checker's files. Line and Column count from 1.
type Place struct {
	File         string
	Line, Column int

	order int // of the file
}

// A Mistake says what is wrong at a place, and what to write.
type Mistake struct {
	Place
	Message string
}

// Read starts the next file and returns its tree, or nil if a mistake makes it unreadable.
func (c *Checker) Read(name string, data []byte) *yaml.Node {
	c.files = append(c.files, name)
	root, problems := c.reader.read(data, c.IfEmpty)
	for _, p := range problems {
		c.ErrorAt(c.place(p.line, p.column), p.message)
	}
	return root
}

// File returns the name of the file in hand.
func (c *Checker) File() string { return c.files[len(c.files)-1] }

// PlaceOf locates a node of the file in hand.
func (c *Checker) PlaceOf(n *yaml.Node) Place { return c.place(n.Line, n.Column) }

func (c *Checker) place(line, column int) Place {
	return Place{c.File(), line, column, len(c.files) - 1}
}

// ErrorAt reports a mistake. One that is reported again, as through an alias, is listed once.
func (c *Checker) ErrorAt(at Place, message string) {
	c.reports++
	if c.mistakes == nil {
		c.mistakes = map[Mistake]bool{}
	}
	if !c.Full() {
		c.mistakes[Mistake{at, message}] = true
	}
}

// Errorf reports a mistake at n.
func (c *Checker) Errorf(n *yaml.Node, format string, args ...any) {
	c.ErrorAt(c.PlaceOf(n), fmt.Sprintf(format, args...))
}

// Check reports err, if there is one, as a mistake at n.
func (c *Checker) Check(n *yaml.Node, err error) (ok bool) {
	if err != nil {
		c.ErrorAt(c.PlaceOf(n), err.Error())
	}
	return err == nil
}

// Reports counts the mistakes so far, with repeats. If reading a value raises it, that value is not sound.
func (c *Checker) Reports() int { return c.reports }

// Full reports whether no more mistakes will be listed, so that long loops can stop.
func (c *Checker) Full() bool { return len(c.mistakes) > maxMistakes }

// Mistakes returns the mistakes in the order of files and lines.
func (c *Checker) Mistakes() []Mistake {
	all := slices.SortedFunc(maps.Keys(c.mistakes), func(a, b Mistake) int {
		return cmp.Or(a.order-b.order, a.Line-b.Line, a.Column-b.Column, cmp.Compare(a.Message, b.Message))
	})
	if c.Full() {
		all[maxMistakes].Message = fmt.Sprintf("more than %d mistakes; mend those above to see the rest", maxMistakes)
	}
	return all
}

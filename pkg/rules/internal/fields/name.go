// Package fields finds every value of a named field in a query, in cookies or in a body.
// Each search is one pass over its input.
package fields

import (
	"strings"

	"extauthz/pkg/rules/internal/canon"
)

// Object is the value of a field that holds further fields. It makes the field present
// without letting a client mint keys by varying the inside.
const Object = "{}"

// A Sink takes what a search finds.
type Sink interface {
	// Value takes one of the field's values. It is empty where the field is empty, null or left out.
	Value(s string)
	// Also takes another way to spell a value that Value has been given.
	Also(s string)
	// Doubt says that a value stood under a respelled name, which a strict application would not find.
	Doubt()
}

// A Name is a field's name, such as "user.phone".
type Name struct {
	text      string
	bracketed string // "user[phone]"
	parts     []string
}

// NewName takes a name apart at its dots and brackets. It reports false if nothing is left.
func NewName(s string) (Name, bool) {
	n := Name{text: s, parts: strings.FieldsFunc(s, isSeparator)}
	if len(n.parts) == 0 {
		return n, false
	}
	n.bracketed = n.parts[0]
	if len(n.parts) > 1 {
		n.bracketed += "[" + strings.Join(n.parts[1:], "][") + "]"
	}
	return n, true
}

func isSeparator(r rune) bool { return r == '.' || r == '[' || r == ']' }

// consume matches the parts of a name as sent with the first of the wanted parts, in any
// letter case, and returns what is left of each. Indexes that are not asked for are passed over.
func consume(sent string, parts []string) (sentRest string, partsRest []string) {
	for start := true; sent != ""; start = false {
		from := 0
		for from < len(sent) && isSeparator(rune(sent[from])) {
			from++
		}
		to := from
		for to < len(sent) && !isSeparator(rune(sent[to])) {
			to++
		}
		switch part := sent[from:to]; {
		case len(parts) > 0 && strings.EqualFold(part, parts[0]):
			parts = parts[1:]
		case start || part != "" && !canon.IsNumber(part):
			return sent, parts
		}
		sent = sent[to:]
	}
	return "", parts
}

// A search follows one name through a flat list of fields.
type search struct {
	name         *Name
	found, exact bool
}

// wants reports whether a field called sent bears on the name, and if so whether it lies inside the named field.
func (s *search) wants(sent string) (wanted, inside bool) {
	rest, parts := consume(canon.Trim(sent), s.name.parts)
	inside = strings.HasPrefix(strings.TrimPrefix(rest, "]"), "[")
	if len(parts) > 0 || rest != "" && !inside {
		return false, false
	}
	s.found = true
	s.exact = s.exact || sent == s.name.text || sent == s.name.bracketed
	return true, inside
}

func (s *search) finish(sink Sink) {
	if s.found && !s.exact {
		sink.Doubt()
	}
}

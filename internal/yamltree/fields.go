package yamltree

import (
	"cmp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"extauthz/internal/text"
)

// A Section is a kind of map, and the fields that it may have.
type Section struct {
	// What names the section in messages.
	What   string
	Fields []string
	// HoldsAnchors means that fields which start with "x-" are ignored.
	HoldsAnchors bool
	// IfEmpty has advice for the fields that need their own when they have no value.
	IfEmpty map[string]string
	// IfRepeated, if not empty, is the advice for a field that is there twice.
	IfRepeated string
	// Advise, if not nil, has advice for an unknown field, or returns "".
	Advise func(name string) string
}

// A Field is one of a map's known fields.
type Field struct {
	// Word is the field's name as its section spells it.
	Word string
	// Value is nil if a mistake in the field has been reported.
	Name, Value *yaml.Node
}

// Fields are a map's known fields. The zero value has none.
type Fields []Field

// Has reports whether the field is there, even if empty or misspelled.
func (s Fields) Has(word string) bool { return s.find(word).Name != nil }

// Name returns the node of the field's name, or nil.
func (s Fields) Name(word string) *yaml.Node { return s.find(word).Name }

// Get returns the field's value, or nil if it is left out or already reported.
func (s Fields) Get(word string) *yaml.Node { return s.find(word).Value }

// Several reports whether a map that should have one field has a second, which is not yet reported.
func (s Fields) Several() bool { return len(s) > 1 && s[1].Value != nil }

func (s Fields) find(word string) Field {
	for _, f := range s {
		if f.Word == word {
			return f
		}
	}
	return Field{}
}

// Fields reports a map's unknown, repeated and empty fields, and returns the rest. It returns nil if n is no map.
func (c *Checker) Fields(n *yaml.Node, in *Section) Fields {
	if n == nil || c.Full() {
		return nil
	}
	if n.Kind != yaml.MappingNode || len(n.Content) == 0 {
		c.Errorf(n, "%s needs fields, each as `name: value` on a line of its own; write %s", in.What, text.Choices(in.Fields))
		return nil
	}
	found := make(Fields, 0, min(len(n.Content)/2, len(in.Fields)))
	var misspelled Fields
	for i := 0; i < len(n.Content) && !c.Full(); i += 2 {
		name, value := n.Content[i], n.Content[i+1]
		known := FindWord(in.Fields, name.Value)
		switch {
		case in.HoldsAnchors && strings.HasPrefix(strings.ToLower(name.Value), "x-"):
		case known < 0:
			c.Errorf(name, "unknown field %s; %s", text.Quote(name.Value), c.advise(in, name.Value, value))
			// Having been told of the slip, nobody needs telling that the field is missing.
			misspelled = append(misspelled, Field{Word: text.Closest(name.Value, in.Fields), Name: name})
		case found.Has(in.Fields[known]):
			c.reportRepeated(name, found.Name(in.Fields[known]), in.IfRepeated)
		case IsEmpty(value):
			c.reportEmpty(name, value, in.IfEmpty[in.Fields[known]])
			found = append(found, Field{Word: in.Fields[known], Name: name})
		default:
			found = append(found, Field{in.Fields[known], name, value})
		}
	}
	return append(found, misspelled...)
}

// advise says what to write in place of an unknown field.
func (c *Checker) advise(in *Section, name string, value *yaml.Node) string {
	advice := c.OtherWords[Squeeze(name)]
	if advice == "" && !in.hasButForPlural(name) {
		advice = c.Misplaced(name)
	}
	if advice == "" && in.Advise != nil {
		advice = in.Advise(name)
	}
	switch {
	case advice != "":
		return advice
	case in.HoldsAnchors && value.Anchor != "" && text.Closest(name, in.Fields) == "":
		return "to hold anchors, name it " + text.Quote("x-"+name)
	}
	return text.Advise(name, in.Fields)
}

// hasButForPlural reports whether a final "s" is all that sets name apart from one of the fields.
// That is a likelier slip than indentation, even where another section has the name.
func (s *Section) hasButForPlural(name string) bool {
	word := Squeeze(name)
	return FindWord(s.Fields, word+"s") >= 0 || FindWord(s.Fields, strings.TrimSuffix(word, "s")) >= 0
}

// Misplaced advises on a field that is right at another depth, and otherwise returns "".
func (c *Checker) Misplaced(name string) string {
	for _, s := range c.Sections {
		if FindWord(s.Fields, name) >= 0 {
			return "it belongs to " + s.What + ", so check its indentation"
		}
	}
	return ""
}

// Repeated reports a field that its map has already.
func (c *Checker) Repeated(name, first *yaml.Node) { c.reportRepeated(name, first, "") }

func (c *Checker) reportRepeated(name, first *yaml.Node, advice string) {
	c.Errorf(name, "%s is already set on line %d; %s", text.Quote(name.Value), first.Line, cmp.Or(advice, "keep one, with a list for several values"))
}

// HasValue reports a field that has nothing after its colon.
func (c *Checker) HasValue(name, value *yaml.Node) bool {
	if IsEmpty(value) {
		c.reportEmpty(name, value, "")
	}
	return !IsEmpty(value)
}

func (c *Checker) reportEmpty(name, value *yaml.Node, advice string) {
	if value.Value != "" {
		c.Errorf(value, "%s means no value in YAML; put it in quotes if it is text, or remove %s", text.Quote(value.Value), text.Quote(name.Value))
		return
	}
	c.Errorf(name, "%s is empty; %s", text.Quote(name.Value), cmp.Or(advice, "give it a value, indented if on the next line, or remove it"))
}

var wordJoiner = strings.NewReplacer("_", "", "-", "", " ", "")

// Squeeze makes the spellings of a word equal: "on_error", "On-Error" and "onError".
func Squeeze(word string) string { return wordJoiner.Replace(strings.ToLower(word)) }

// FindWord returns the index of the word that s spells, or -1.
func FindWord(words []string, s string) int {
	if i := slices.Index(words, s); i >= 0 {
		return i
	}
	s = Squeeze(s)
	return slices.IndexFunc(words, func(word string) bool { return Squeeze(word) == s })
}

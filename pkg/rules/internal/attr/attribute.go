package attr

import (
	"fmt"
	"slices"
	"strings"

	"extauthz/internal/text"
	"extauthz/pkg/rules/internal/canon"
	"extauthz/pkg/rules/internal/fields"
)

// An Attribute is one thing to read from a request, with the functions around it.
// Equal attributes should share a pointer, so that a request is read once for each.
type Attribute struct {
	Source Source
	// Exact, Lower and Digits say which functions apply.
	Exact, Lower, Digits bool
	// Local means that it is bound to the patterns of one clause, so that no other clause has it.
	Local bool
	// Name follows the dot. For metadata it is NAMESPACE/FIELD.
	Name string

	field        fields.Name       // for query and body
	bits4, bits6 int               // for ip
	router       Router            // for route and path.NAME
	routes       map[string]string // for route: each pattern's text, by its [routeName]
}

// FunctionNames are the functions that an attribute can stand in.
var FunctionNames = []string{"exact", "lower", "digits"}

// Folds reports whether the attribute's letter case makes no difference to keys, nor to whether a condition may hold.
func (a *Attribute) Folds() bool { return !a.Exact && a.Source.ignoresCase() }

// HasScheme reports whether values start with an authorization scheme whose case and spacing make no difference.
func (a *Attribute) HasScheme() bool {
	return a.Source == FromHeader && a.Name == "authorization" && !a.Exact
}

// IsScope reports whether this is the claim that is a set even when it is a string of words.
func (a *Attribute) IsScope() bool { return a.Source == FromJWT && a.Name == "scope" }

// Normalize applies the attribute's functions to a value, and returns it in its own
// letter case and in canonical form. Rules' values and operators' keys come through here too.
func (a *Attribute) Normalize(arena *canon.Arena, value string) (cased, canonical string) {
	if a.HasScheme() {
		value = normalizeScheme(arena, value)
	}
	if a.Lower {
		value = arena.Fold(strings.TrimSpace(value))
	}
	if a.Digits {
		value = arena.Digits(value)
	}
	switch {
	case !a.Folds() || a.Lower:
		return value, value
	case a.Source == FromMethod:
		return value, arena.Upper(value)
	}
	return value, arena.Fold(value)
}

// BareName spells the attribute without functions or masks.
func (a *Attribute) BareName() string { return SourceNames[a.Source] + a.Name }

func (a *Attribute) String() string {
	s := a.BareName()
	if a.Masked() {
		s = fmt.Sprintf("ip/%d/%d", a.bits4, a.bits6)
	}
	if a.Exact {
		s = "exact(" + s + ")"
	}
	if a.Lower {
		s = "lower(" + s + ")"
	}
	if a.Digits {
		s = "digits(" + s + ")"
	}
	return s
}

// An Expression is "a or b": the first attribute that is present.
type Expression []*Attribute

func (e Expression) String() string { return text.Join(e, " or ") }

// Dearest returns the source that takes the most work to read.
func (e Expression) Dearest() (s Source) {
	for _, a := range e {
		s = max(s, a.Source)
	}
	return s
}

// Routed reports whether the expression has route or path.NAME, and so means something else in each rule.
func (e Expression) Routed() bool {
	return slices.ContainsFunc(e, func(a *Attribute) bool { return a.Source.Routed() })
}

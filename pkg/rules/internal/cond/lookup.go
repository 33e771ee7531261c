package cond

import (
	"slices"
	"strings"

	"extauthz/pkg/rules/internal/attr"
	"extauthz/pkg/rules/internal/table"
	"extauthz/pkg/rules/internal/urlpath"
)

// fewLiterals is up to how many are quicker to try than to look up.
const fewLiterals = 8

// A lookup finds the literals worth trying in a long list, by their positions.
type lookup struct {
	table  table.Table
	bySlot [][]int32
	always []int32 // those without a token
}

// newLookup returns nil for a short list.
func newLookup(a *attr.Attribute, literals []literal) *lookup {
	if len(literals) <= fewLiterals {
		return nil
	}
	l := &lookup{}
	for i := range literals {
		if token, ok := literals[i].token(a); ok {
			l.bySlot = addToSlot(l.bySlot, l.table.Add(token), int32(i))
		} else {
			l.always = append(l.always, int32(i))
		}
	}
	return l
}

// addToSlot keeps a group of items for each slot of a table, which gives out its slots in order.
func addToSlot[T any](groups [][]T, slot int32, item T) [][]T {
	if int(slot) == len(groups) {
		groups = append(groups, nil)
	}
	groups[slot] = append(groups[slot], item)
	return groups
}

// eachCandidate visits in order the literals that v might fit, until visit reports false.
func (t *test) eachCandidate(r *attr.Reader, v *attr.Reading, visit func(*literal) bool) {
	if t.lookup == nil {
		for i := range t.literals {
			if !visit(&t.literals[i]) {
				break
			}
		}
		return
	}
	// The table's slots go on the stack, and after them the positions of their literals.
	start := len(r.Slots)
	r.Slots = t.lookup.table.Find(r.Slots, v.Canonical, v.Addr)
	end := len(r.Slots)
	for _, slot := range r.Slots[start:end] {
		r.Slots = append(r.Slots, t.lookup.bySlot[slot]...)
	}
	r.Slots = append(r.Slots, t.lookup.always...)
	positions := r.Slots[end:]
	slices.Sort(positions)
	for _, i := range positions {
		if !visit(&t.literals[i]) {
			break
		}
	}
	r.Slots = r.Slots[:start]
}

// token returns what a table can find the literal by. Every value that may fit the literal finds the token.
func (l *literal) token(a *attr.Attribute) (table.Token, bool) {
	switch l.op {
	case opEqual:
		return table.Token{Kind: table.Equal, Text: l.canonical}, true
	case opNetwork:
		return table.Token{Kind: table.Network, Network: l.network}, true
	case opPattern:
		return patternToken(l.pattern, a), true
	case opPrefix, opRegex:
		prefix := l.canonical
		if a.Source == attr.FromPath {
			prefix = strings.TrimSuffix(prefix, "/") // the slash may be the one that a path is tried with
		}
		return table.Token{Kind: table.Prefix, Text: prefix}, prefix != "" && !a.HasScheme()
	case opSuffix:
		needsSlash := a.Source == attr.FromPath && strings.HasSuffix(l.canonical, "/")
		return table.Token{Kind: table.Suffix, Text: l.canonical}, !needsSlash && !a.HasScheme()
	}
	return table.Token{}, false
}

func patternToken(pattern *urlpath.Pattern, a *attr.Attribute) table.Token {
	segments := pattern.Exact
	if a.Folds() || a.Lower {
		segments = pattern.Folded
	}
	var path strings.Builder
	for _, segment := range segments {
		path.WriteString("/" + segment)
	}
	return table.Token{Kind: table.Pattern, Text: path.String(), Open: pattern.Open}
}

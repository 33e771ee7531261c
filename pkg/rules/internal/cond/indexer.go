package cond

import (
	"math"
	"slices"

	"extauthz/pkg/rules/internal/attr"
	"extauthz/pkg/rules/internal/table"
)

const (
	// leafSize is up to how many clauses are quicker to try than to look up.
	leafSize = 3
	// Lists on two attributes multiply, so an indexer stops adding levels once it has handled
	// each token usesPerToken times, and spareUses tokens more.
	usesPerToken, spareUses = 4, 100_000
)

// An Indexer builds indexes whose size together is in proportion to their selectors. The zero value is ready to use.
type Indexer struct {
	excess int // the tokens handled, less what the selectors so far allow
}

// An entry is a clause on its way into an index.
type entry struct {
	number int32
	// filters are the conditions that no level above has used, cheapest first.
	filters []filter
}

// A filter is a condition that a table can decide: the attribute must fit one of the tokens.
type filter struct {
	attribute *attr.Attribute
	tokens    []table.Token
}

// Index numbers the selectors from zero, and indexes them.
func (b *Indexer) Index(selectors []Selector) *Index {
	b.excess = min(b.excess, spareUses) // an index that overran leaves this one its own share
	entries := make([]entry, 0, len(selectors))
	for i, s := range selectors {
		if len(s) == 0 {
			entries = append(entries, entry{number: int32(i)})
		}
		for _, c := range s {
			filters := c.filters()
			entries = append(entries, entry{int32(i), filters})
			for _, f := range filters {
				b.excess -= usesPerToken * len(f.tokens)
			}
		}
	}
	return b.build(entries)
}

// filters leaves out the costly attributes after a condition that is no filter, since that may spare reading them.
func (c clause) filters() (filters []filter) {
	skipped := false
	for _, one := range c {
		if skipped && one.subject[0].Source.Costly() {
			continue
		}
		if f, ok := one.filter(); ok {
			filters = append(filters, f)
		} else {
			skipped = true
		}
	}
	return filters
}

func (c *condition) filter() (filter, bool) {
	t := &c.tests[0]
	if c.negated || len(c.tests) > 1 || t.attribute.Local {
		return filter{}, false
	}
	tokens := make([]table.Token, len(t.literals))
	for i := range tokens {
		var ok bool
		if tokens[i], ok = t.literals[i].token(t.attribute); !ok {
			return filter{}, false
		}
	}
	return filter{t.attribute, tokens}, true
}

func (b *Indexer) build(entries []entry) *Index {
	x := &Index{}
	if len(entries) <= leafSize || b.excess > spareUses {
		for _, e := range entries {
			x.always = append(x.always, e.number)
		}
		x.always = slices.Compact(x.always)
		return x
	}
	crowds := b.countTokens(entries)
	branches := map[*attr.Attribute]*branch{}
	below := map[*branch][][]entry{} // by slot
	for _, e := range entries {
		if len(e.filters) == 0 {
			x.always = append(x.always, e.number)
			continue
		}
		f, rest := e.takeSharpest(crowds)
		br := branches[f.attribute]
		if br == nil {
			br = &branch{attribute: f.attribute}
			branches[f.attribute] = br
			x.branches = append(x.branches, br)
		}
		for _, token := range f.tokens {
			below[br] = addToSlot(below[br], br.table.Add(token), rest)
		}
	}
	x.always = slices.Compact(x.always)
	for _, br := range x.branches {
		for _, group := range below[br] {
			br.children = append(br.children, b.build(group))
		}
	}
	return x
}

// crowds says how many entries have each token.
type crowds map[attributeToken]int

type attributeToken struct {
	attribute *attr.Attribute
	token     table.Token
}

func (b *Indexer) countTokens(entries []entry) crowds {
	counts := make(crowds, len(entries))
	for _, e := range entries {
		for _, f := range e.filters {
			b.excess += len(f.tokens)
			for _, token := range f.tokens {
				counts[attributeToken{f.attribute, token}]++
			}
		}
	}
	return counts
}

// takeSharpest picks the filter that leaves the entry in the least company.
// One that needs parsing waits until all those before it are used.
func (e entry) takeSharpest(counts crowds) (filter, entry) {
	best, least := 0, math.MaxInt
	for i, f := range e.filters {
		if i > 0 && f.attribute.Source.Costly() {
			break
		}
		crowd := 0
		for _, token := range f.tokens {
			crowd = max(crowd, counts[attributeToken{f.attribute, token}])
		}
		if crowd < least {
			best, least = i, crowd
		}
	}
	return e.filters[best], entry{e.number, slices.Concat(e.filters[:best], e.filters[best+1:])}
}

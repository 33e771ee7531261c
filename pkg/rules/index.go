package rules

import (
	"math"
	"slices"
)

// An index finds, among many numbered selectors, the few that may hold for a request.
// It is a tree: each level sorts clauses by one condition, and the next by another.
// It may find selectors that do not hold, but never misses one that may.
type index struct {
	always   []int32 // sorted
	branches []*branch
}

// A branch sorts clauses by one attribute. It has a child for each of its table's slots.
type branch struct {
	attribute *attribute
	table     table
	children  []*index
}

// search appends to found the numbers of the selectors that may hold, in order.
func (r *reader) search(x *index, found []int32) []int32 {
	start := len(found)
	found = r.descend(x, found)
	if len(x.branches) == 0 {
		return found
	}
	return sortUnique(found, start)
}

func sortUnique(s []int32, start int) []int32 {
	slices.Sort(s[start:])
	return s[:start+len(slices.Compact(s[start:]))]
}

func (r *reader) descend(x *index, found []int32) []int32 {
	found = append(found, x.always...)
	for _, b := range x.branches {
		v := r.read(b.attribute)
		if v.problem != nil {
			for _, child := range b.children {
				found = r.descend(child, found)
			}
			continue
		}
		start := len(r.slots)
		for i := range v.readings {
			r.slots = b.table.find(r.slots, &v.readings[i])
			for _, member := range v.readings[i].members {
				r.slots = b.table.find(r.slots, &reading{canonical: member})
			}
		}
		r.slots = sortUnique(r.slots, start)
		for _, slot := range r.slots[start:] {
			found = r.descend(b.children[slot], found)
		}
		r.slots = r.slots[:start]
	}
	return found
}

// An entry is a clause on its way into an index.
type entry struct {
	number int32
	// filters are the conditions that no level above has used, cheapest first.
	filters []filter
}

// A filter is a condition that a table can decide: the attribute must fit one of the tokens.
type filter struct {
	attribute *attribute
	tokens    []token
}

// leafSize is up to how many clauses are quicker to try than to look up.
const leafSize = 3

func newIndex(selectors []selector) *index {
	var entries []entry
	// Lists on two attributes multiply, so the lower levels get a budget in proportion to the rules.
	b := indexBuilder{budget: 100_000}
	for i, s := range selectors {
		if len(s) == 0 {
			entries = append(entries, entry{number: int32(i)})
		}
		for _, c := range s {
			filters := filtersOf(c)
			entries = append(entries, entry{int32(i), filters})
			for _, f := range filters {
				b.budget += 4 * len(f.tokens)
			}
		}
	}
	return b.build(entries)
}

// filtersOf leaves out the costly attributes after a condition that is no filter, since that may spare reading them.
func filtersOf(c clause) (filters []filter) {
	complete := true
	for _, one := range c {
		a := one.subject[0]
		f, ok := filter{attribute: a}, !one.negated && len(one.subject) == 1 && !a.local && (complete || a.source < fromQuery)
		for i := 0; ok && i < len(one.tests[0].literals); i++ {
			var k token
			k, ok = one.tests[0].literals[i].token(a)
			f.tokens = append(f.tokens, k)
		}
		if complete = complete && ok; ok {
			filters = append(filters, f)
		}
	}
	return filters
}

type indexBuilder struct{ budget int }

type attributeToken struct {
	attribute *attribute
	token     token
}

func (b *indexBuilder) build(entries []entry) *index {
	x := &index{}
	if len(entries) <= leafSize || b.budget < 0 {
		for _, e := range entries {
			x.always = append(x.always, e.number)
		}
		x.always = slices.Compact(x.always)
		return x
	}
	crowds := b.countTokens(entries)
	branches, below := map[*attribute]*branch{}, map[*branch][][]entry{}
	for _, e := range entries {
		if len(e.filters) == 0 {
			x.always = append(x.always, e.number)
			continue
		}
		f, rest := e.takeSharpest(crowds)
		br := branches[f.attribute]
		if br == nil {
			br = &branch{attribute: f.attribute}
			branches[f.attribute], x.branches = br, append(x.branches, br)
		}
		below[br] = br.place(below[br], f.tokens, rest)
	}
	x.always = slices.Compact(x.always)
	for _, br := range x.branches {
		for _, group := range below[br] {
			br.children = append(br.children, b.build(group))
		}
	}
	return x
}

func (b *indexBuilder) countTokens(entries []entry) map[attributeToken]int {
	crowds := make(map[attributeToken]int, len(entries))
	for _, e := range entries {
		for _, f := range e.filters {
			b.budget -= len(f.tokens)
			for _, k := range f.tokens {
				crowds[attributeToken{f.attribute, k}]++
			}
		}
	}
	return crowds
}

// takeSharpest picks the filter that leaves the entry in the least company.
// One that needs parsing waits until all those before it are used.
func (e entry) takeSharpest(crowds map[attributeToken]int) (filter, entry) {
	best, least := 0, math.MaxInt
	for i, f := range e.filters {
		if i > 0 && f.attribute.source >= fromQuery {
			break
		}
		crowd := 0
		for _, k := range f.tokens {
			crowd = max(crowd, crowds[attributeToken{f.attribute, k}])
		}
		if crowd < least {
			best, least = i, crowd
		}
	}
	return e.filters[best], entry{e.number, slices.Concat(e.filters[:best], e.filters[best+1:])}
}

func (br *branch) place(groups [][]entry, tokens []token, e entry) [][]entry {
	for _, k := range tokens {
		slot := br.table.add(k)
		if int(slot) == len(groups) {
			groups = append(groups, nil)
		}
		groups[slot] = append(groups[slot], e)
	}
	return groups
}

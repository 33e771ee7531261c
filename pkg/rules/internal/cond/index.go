package cond

import (
	"net/netip"
	"slices"

	"extauthz/pkg/rules/internal/attr"
	"extauthz/pkg/rules/internal/table"
)

// An Index finds, among many numbered selectors, the few that may hold for a request.
// It is a tree: each level sorts clauses by one condition, and the next by another.
// It may find selectors that do not hold, but never misses one that may.
type Index struct {
	always   []int32 // sorted
	branches []*branch
}

// A branch sorts clauses by one attribute. It has a child for each of its table's slots.
type branch struct {
	attribute *attr.Attribute
	table     table.Table
	children  []*Index
}

// Search appends to found the numbers of the selectors that may hold, in order. An empty selector is always found.
func (x *Index) Search(r *attr.Reader, found []int32) []int32 {
	start := len(found)
	found = x.descend(r, found)
	if len(x.branches) == 0 {
		return found
	}
	return sortUnique(found, start)
}

func (x *Index) descend(r *attr.Reader, found []int32) []int32 {
	found = append(found, x.always...)
	for _, b := range x.branches {
		values := r.Read(b.attribute)
		if values.Problem != nil { // so any of them may hold
			for _, child := range b.children {
				found = child.descend(r, found)
			}
			continue
		}
		start := len(r.Slots)
		for i := range values.Readings {
			v := &values.Readings[i]
			r.Slots = b.table.Find(r.Slots, v.Canonical, v.Addr)
			for _, member := range v.Members {
				r.Slots = b.table.Find(r.Slots, member, netip.Addr{})
			}
		}
		r.Slots = sortUnique(r.Slots, start)
		for _, slot := range r.Slots[start:] {
			found = b.children[slot].descend(r, found)
		}
		r.Slots = r.Slots[:start]
	}
	return found
}

func sortUnique(s []int32, start int) []int32 {
	slices.Sort(s[start:])
	return s[:start+len(slices.Compact(s[start:]))]
}

package rules

import (
	"net/netip"
	"slices"

	"extauthz/pkg/rules/internal/urlpath"
)

// A token is what a table stores: a text, a prefix, a suffix, a network or a path pattern.
type token struct {
	op      operator
	open    bool   // for a pattern: it ends in "**"
	text    string // for a pattern: its segments, each after a slash, and empty if it matches any
	network netip.Prefix
}

// A table numbers tokens from zero, and finds those that a value fits in time that does not grow with their number.
type table struct {
	size               int32
	texts              map[string]int32
	prefixes, suffixes sized[string]
	networks           sized[netip.Prefix]
	patterns           *trie
}

// sized has keys of which a value yields one for each size.
type sized[K comparable] struct {
	slots map[K]int32
	sizes []int
}

// A trie has a level for each segment of a path.
type trie struct {
	literal map[string]*trie
	any     *trie
	// end and open are one more than the slots of the patterns that stop here, or zero.
	end, open int32
}

// add returns the token's slot. A new token gets the next one.
func (t *table) add(k token) int32 {
	switch k.op {
	case opPrefix:
		return t.prefixes.add(t, k.text, len(k.text))
	case opSuffix:
		return t.suffixes.add(t, k.text, len(k.text))
	case opNetwork:
		return t.networks.add(t, k.network, k.network.Bits())
	case opPattern:
		return t.addPattern(k)
	}
	return slotIn(t, &t.texts, k.text)
}

func slotIn[K comparable](t *table, slots *map[K]int32, key K) int32 {
	if *slots == nil {
		*slots = map[K]int32{}
	}
	if _, ok := (*slots)[key]; !ok {
		(*slots)[key] = t.size
		t.size++
	}
	return (*slots)[key]
}

func (s *sized[K]) add(t *table, key K, size int) int32 {
	if i, ok := slices.BinarySearch(s.sizes, size); !ok {
		s.sizes = slices.Insert(s.sizes, i, size)
	}
	return slotIn(t, &s.slots, key)
}

func (t *table) addPattern(k token) int32 {
	if t.patterns == nil {
		t.patterns = &trie{}
	}
	node := t.patterns
	for path := k.text; path != ""; {
		var segment string
		segment, path = urlpath.Next(path)
		node = node.child(segment)
	}
	slot := &node.end
	if k.open {
		slot = &node.open
	}
	if *slot == 0 {
		t.size++
		*slot = t.size
	}
	return *slot - 1
}

func (n *trie) child(segment string) *trie {
	if segment == urlpath.Any {
		if n.any == nil {
			n.any = &trie{}
		}
		return n.any
	}
	if n.literal == nil {
		n.literal = map[string]*trie{}
	}
	if n.literal[segment] == nil {
		n.literal[segment] = &trie{}
	}
	return n.literal[segment]
}

// find appends the slots of the tokens that v fits.
func (t *table) find(found []int32, v *reading) []int32 {
	s := v.canonical
	found = appendSlot(found, t.texts, s)
	for _, n := range t.prefixes.sizes {
		if n > len(s) {
			break
		}
		found = appendSlot(found, t.prefixes.slots, s[:n])
	}
	for _, n := range t.suffixes.sizes {
		if n > len(s) {
			break
		}
		found = appendSlot(found, t.suffixes.slots, s[len(s)-n:])
	}
	for _, bits := range t.networks.sizes {
		found = appendSlot(found, t.networks.slots, netip.PrefixFrom(v.addr, bits).Masked())
	}
	if t.patterns != nil && s != "" {
		found = t.patterns.find(found, urlpath.Segments(s))
	}
	return found
}

func appendSlot[K comparable](found []int32, slots map[K]int32, key K) []int32 {
	if slot, ok := slots[key]; ok {
		return append(found, slot)
	}
	return found
}

func (n *trie) find(found []int32, path string) []int32 {
	for n != nil {
		if n.open != 0 {
			found = append(found, n.open-1)
		}
		if path == "" {
			if n.end != 0 {
				found = append(found, n.end-1)
			}
			break
		}
		var segment string
		segment, path = urlpath.Next(path)
		found = n.any.find(found, path)
		n = n.literal[segment]
	}
	return found
}

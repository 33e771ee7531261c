// Package table finds, among any number of texts, prefixes, suffixes, networks and
// path patterns, those that a value fits, in time that does not grow with their number.
package table

import (
	"net/netip"
	"slices"

	"extauthz/pkg/rules/internal/urlpath"
)

// A Kind says how a value fits a token.
type Kind uint8

// The kinds of token.
const (
	Equal Kind = iota
	Prefix
	Suffix
	Network
	Pattern
)

// A Token is what a table stores.
type Token struct {
	Kind Kind
	// Open means that a pattern ends in "**".
	Open bool
	// Text, for a pattern, has each segment after a slash. An empty segment matches any.
	Text    string
	Network netip.Prefix
}

// A Table gives each token a slot, numbered from zero. The zero value is empty.
type Table struct {
	size               int32
	texts              map[string]int32
	prefixes, suffixes sized[string]
	networks           sized[netip.Prefix]
	patterns           *trie
}

// sized holds prefixes, suffixes or networks. A value is cut to each size in use, and looked up.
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

// Add returns the token's slot. A new token gets the next one.
func (t *Table) Add(k Token) int32 {
	switch k.Kind {
	case Prefix:
		return t.prefixes.add(t, k.Text, len(k.Text))
	case Suffix:
		return t.suffixes.add(t, k.Text, len(k.Text))
	case Network:
		return t.networks.add(t, k.Network, k.Network.Bits())
	case Pattern:
		return t.addPattern(k)
	}
	return slotIn(t, &t.texts, k.Text)
}

func slotIn[K comparable](t *Table, slots *map[K]int32, key K) int32 {
	if *slots == nil {
		*slots = map[K]int32{}
	}
	if _, ok := (*slots)[key]; !ok {
		(*slots)[key] = t.size
		t.size++
	}
	return (*slots)[key]
}

func (s *sized[K]) add(t *Table, key K, size int) int32 {
	if i, ok := slices.BinarySearch(s.sizes, size); !ok {
		s.sizes = slices.Insert(s.sizes, i, size)
	}
	return slotIn(t, &s.slots, key)
}

func (t *Table) addPattern(k Token) int32 {
	if t.patterns == nil {
		t.patterns = &trie{}
	}
	node := t.patterns
	for path := k.Text; path != ""; {
		var segment string
		segment, path = urlpath.Next(path)
		node = node.child(segment)
	}
	slot := &node.end
	if k.Open {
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

// Find appends the slots of the tokens that a value fits, by its text or by its address.
func (t *Table) Find(found []int32, s string, addr netip.Addr) []int32 {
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
		found = appendSlot(found, t.networks.slots, netip.PrefixFrom(addr, bits).Masked())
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

package rules

import (
	"encoding/binary"
	"slices"

	"extauthz/pkg/limit"
)

// maxKeys bounds the counters that one request can touch under one rule.
const maxKeys = 8

// A key is a rule's key field. Equal keys share a pointer, so that a request's are hashed once.
type key struct{ parts []expression }

// A caller is one value of a key.
type caller struct {
	key     limit.Key
	id      limit.ID
	missing bool
}

// A part is one value of one of a key's expressions.
type part struct {
	kind limit.Kind
	text string
}

// A keyBuilder holds the keys of one request.
type keyBuilder struct {
	bytes   limit.Key
	callers []caller
	built   []builtKey // the first few
	// parts has the values of each expression of the key in hand, and ends says where each one's stop.
	parts []part
	ends  []int
}

type builtKey struct {
	key     *key
	callers []caller
}

func (b *keyBuilder) reset() {
	b.bytes, b.callers, b.built = b.bytes[:0], reuse(b.callers), b.built[:0]
}

// callers returns every value that the request gives a key.
func (m *Match) callers(k *key) ([]caller, *problem) {
	b := &m.keys
	for i := range b.built {
		if b.built[i].key == k {
			return b.built[i].callers, nil
		}
	}
	b.parts, b.ends = b.parts[:0], b.ends[:0]
	for _, e := range k.parts {
		absent, p := m.each(e, full, func(term int, v *reading) bool {
			b.addPart(part{e[term].kind(), v.canonical})
			return true
		})
		if p != nil {
			return nil, p
		}
		if absent {
			b.addPart(part{kind: limit.Missing})
		}
		if b.endPart(); b.combinations() > maxKeys {
			return nil, tooManyKeys
		}
	}
	callers := b.combine(m.Hasher)
	if len(b.built) < fewItems {
		b.built = append(b.built, builtKey{k, callers})
	}
	return callers, nil
}

// addPart adds a value to the expression in hand. It stops at one more than can be charged.
func (b *keyBuilder) addPart(p part) {
	if known := b.valuesOf(len(b.ends)); len(known) <= maxKeys && !slices.Contains(known, p) {
		b.parts = append(b.parts, p)
	}
}

func (b *keyBuilder) endPart() { b.ends = append(b.ends, len(b.parts)) }

func (b *keyBuilder) valuesOf(i int) []part {
	values := b.parts
	if i < len(b.ends) {
		values = values[:b.ends[i]]
	}
	if i > 0 {
		values = values[b.ends[i-1]:]
	}
	return values
}

func (b *keyBuilder) combinations() int {
	n := 1
	for i := range b.ends {
		n *= len(b.valuesOf(i))
	}
	return n
}

// combine returns a caller for each way to pick one value of each expression.
func (b *keyBuilder) combine(h *limit.Hasher) []caller {
	first := len(b.callers)
	for n := range b.combinations() {
		start, missing := len(b.bytes), false
		for i := range b.ends {
			values := b.valuesOf(i)
			p := values[n%len(values)]
			n /= len(values)
			b.bytes, missing = b.bytes.Append(p.kind, p.text), missing || p.kind == limit.Missing
		}
		b.callers = append(b.callers, caller{b.bytes[start:], h.ID(b.bytes[start:]), missing})
	}
	return b.callers[first:]
}

// Key returns the parts of charge i's key in clear, with "" for a missing one. They are copies.
func (m *Match) Key(i int) []string {
	parts := []string{}
	for rest := m.Hits[i].key; len(rest) > 0; {
		length, size := binary.Uvarint(rest[1:]) // after the kind
		rest = rest[1+size:]
		parts, rest = append(parts, string(rest[:length])), rest[length:]
	}
	return parts
}

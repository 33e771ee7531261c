package rules

import (
	"fmt"
	"slices"

	"extauthz/internal/text"
	"extauthz/pkg/limit"
	"extauthz/pkg/rules/internal/attr"
	"extauthz/pkg/rules/internal/canon"
)

const (
	// maxKeyParts bounds a key's expressions.
	maxKeyParts = 16
	// maxKeys bounds the counters that one request can touch under one rule.
	maxKeys = 8
	// maxIDs bounds the ids that one plain key can stand for.
	maxIDs = 256
	// rememberedKeys is how many of a request's keys are kept for the rules that follow. They are searched one by one.
	rememberedKeys = 8
)

var tooManyKeys = &attr.Problem{
	Invalid: true,
	Reason:  "the request gives a rate limit more than 8 different keys; send each header, parameter and field once",
}

// A key is a rule's key field. Equal keys share a pointer, so that a request's are hashed once.
type key struct{ parts []attr.Expression }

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

// choices are the distinct values of one of a key's expressions.
type choices []part

// add stops at one more than can be charged.
func (c *choices) add(p part) {
	if len(*c) <= maxKeys && !slices.Contains(*c, p) {
		*c = append(*c, p)
	}
}

// A keyBuilder holds the keys of one request.
type keyBuilder struct {
	bytes   limit.Key
	callers []caller
	built   []builtKey
	// choices has an entry for each expression of the key in hand.
	choices [maxKeyParts]choices
}

type builtKey struct {
	key     *key
	callers []caller
}

func (b *keyBuilder) reset() {
	b.bytes, b.callers, b.built = b.bytes[:0], b.callers[:0], b.built[:0]
}

// callers returns every value that the request gives a key.
func (m *Match) callers(k *key) ([]caller, *attr.Problem) {
	b := &m.keys
	for i := range b.built {
		if b.built[i].key == k {
			return b.built[i].callers, nil
		}
	}
	combinations := 1
	for i, e := range k.parts {
		if p := b.choices[i].read(&m.reader, e); p != nil {
			return nil, p
		}
		combinations *= len(b.choices[i])
		if combinations > maxKeys {
			return nil, tooManyKeys
		}
	}
	callers := b.combine(m.Hasher, b.choices[:len(k.parts)], combinations)
	if len(b.built) < rememberedKeys {
		b.built = append(b.built, builtKey{k, callers})
	}
	return callers, nil
}

// read replaces c with the values that a request gives e.
func (c *choices) read(r *attr.Reader, e attr.Expression) *attr.Problem {
	*c = (*c)[:0]
	absent, p := r.Each(e, attr.Full, func(term int, v *attr.Reading) bool {
		c.add(part{e[term].Source.Kind(), v.Canonical})
		return true
	})
	if absent {
		c.add(part{kind: limit.Missing})
	}
	return p
}

// combine returns a caller for each of the ways to pick one value from each of the choices.
func (b *keyBuilder) combine(h *limit.Hasher, all []choices, ways int) []caller {
	first := len(b.callers)
	for way := range ways {
		start, missing := len(b.bytes), false
		for _, c := range all {
			p := c[way%len(c)]
			way /= len(c)
			b.bytes = b.bytes.Append(p.kind, p.text)
			missing = missing || p.kind == limit.Missing
		}
		key := b.bytes[start:]
		b.callers = append(b.callers, caller{key, h.ID(key), missing})
	}
	return b.callers[first:]
}

// Key returns the parts of charge i's key in clear, with "" for a missing one. They are copies.
func (m *Match) Key(i int) []string { return m.Hits[i].key.Parts() }

// IDs returns the ids that a caller's plain key can have under this rule. The parts are normalised
// as a request's are, and "" stands for a missing one. There are several ids where "a or b"
// leaves open which attribute a part came from; they are in the order of the alternatives.
func (r *Rule) IDs(h *limit.Hasher, parts []string) ([]limit.ID, error) {
	if len(r.key.parts) == 0 && len(parts) > 0 {
		return nil, fmt.Errorf("rule %s has one counter for all callers; give no key", r.Name)
	}
	if len(parts) != len(r.key.parts) {
		return nil, fmt.Errorf("rule %s needs one value for each part of its key (%s), and got %d; give \"\" for a missing part", r.Name, text.Join(r.key.parts, "; "), len(parts))
	}
	all, combinations := make([]choices, len(parts)), 1
	for i, e := range r.key.parts {
		all[i] = plainChoices(e, parts[i])
		combinations *= len(all[i])
		// The value stays out of these errors, since it may be a secret and they may be logged.
		if combinations == 0 {
			return nil, fmt.Errorf("part %d of the key is not a value that %s can have", i+1, text.Quote(e.String()))
		}
		if combinations > maxIDs {
			return nil, fmt.Errorf("the key can stand for more than %d callers; give the id instead", maxIDs)
		}
	}
	var ids []limit.ID
	for _, c := range new(keyBuilder).combine(h, all, combinations) {
		ids = append(ids, c.id)
	}
	return ids, nil
}

// plainChoices returns the values of e that an operator may mean by s.
func plainChoices(e attr.Expression, s string) (c choices) {
	if s == "" {
		return choices{{kind: limit.Missing}}
	}
	for _, a := range e {
		for _, value := range a.PlainValues(s) {
			if _, canonical := a.Normalize(new(canon.Arena), value); canonical != "" {
				c.add(part{a.Source.Kind(), canonical})
			}
		}
	}
	return c
}

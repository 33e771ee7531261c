package memory

import (
	"maps"

	"extauthz/pkg/limit"
)

// A table is a map that stays its size while its keys turn over. A Go map keeps a mark for each
// deleted key, and grows on those alone, so each part is copied afresh once its keys have changed a
// few times over. Having parts keeps that pause, and the copy, small.
type table struct {
	parts [16]part
	count int
}

type part struct {
	entries map[limit.ID]entry
	added   int // since entries was made
}

func (t *table) part(id limit.ID) *part { return &t.parts[int(id[7])%len(t.parts)] }

func (t *table) get(id limit.ID) (entry, bool) {
	e, found := t.part(id).entries[id]
	return e, found
}

func (t *table) put(id limit.ID, e entry) {
	p := t.part(id)
	before := len(p.entries)
	if p.entries == nil || p.added > 4*before+64 {
		fresh := make(map[limit.ID]entry, before)
		maps.Copy(fresh, p.entries)
		*p = part{entries: fresh}
	}
	p.entries[id] = e
	p.added, t.count = p.added+len(p.entries)-before, t.count+len(p.entries)-before
}

// delete removes an id that is there.
func (t *table) delete(id limit.ID) {
	delete(t.part(id).entries, id)
	t.count--
}

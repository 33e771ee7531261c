package memory

import "extauthz/pkg/limit"

// A table maps ids to values. It holds no pointer for each, or marking them would be most of the
// collector's work: the values of a part lie end to end in one block. When that is full, the part
// is copied afresh. This also sheds the marks that a Go map keeps for deleted keys, and grows on.
// Having parts keeps the pause, and the copy, small.
type table struct {
	parts [16]part
	count int
}

type part struct {
	entries map[limit.ID]entry
	block   []byte
	inUse   int // bytes of block
}

type entry struct {
	expires     int64
	start, size uint32 // in the block
}

func (t *table) part(id limit.ID) *part { return &t.parts[int(id[7])%len(t.parts)] }

// get returns a value that is valid until the table next changes, or nil.
func (t *table) get(id limit.ID) (value []byte, expires int64) {
	p := t.part(id)
	if e, found := p.entries[id]; found {
		return p.value(e), e.expires
	}
	return nil, 0
}

func (p *part) value(e entry) []byte { return p.block[e.start : e.start+e.size] }

// put stores a value that is not empty, and returns the size of the one that it replaces.
func (t *table) put(id limit.ID, value string, expires int64) (replaced int) {
	p := t.part(id)
	e, found := p.entries[id]
	if !found {
		t.count++
	}
	if replaced = int(e.size); len(value) > replaced {
		if len(p.block)+len(value) > cap(p.block) {
			p.renew(p.inUse/2 + 4*len(value))
		}
		e.start, p.block = uint32(len(p.block)), p.block[:len(p.block)+len(value)]
	}
	e.size, e.expires = uint32(len(value)), expires
	copy(p.value(e), value)
	p.entries[id] = e
	p.inUse += len(value) - replaced
	return replaced
}

// delete removes an id, and returns the size of its value, or zero if it had none.
func (t *table) delete(id limit.ID) (size int) {
	p := t.part(id)
	e, found := p.entries[id]
	if found {
		delete(p.entries, id)
		p.inUse -= int(e.size)
		t.count--
	}
	return int(e.size)
}

// renew copies the part into a new map, and a block with this much room to spare.
func (p *part) renew(room int) {
	entries, block := make(map[limit.ID]entry, len(p.entries)), make([]byte, 0, p.inUse+room)
	for id, e := range p.entries {
		entries[id] = entry{e.expires, uint32(len(block)), e.size}
		block = append(block, p.value(e)...)
	}
	p.entries, p.block = entries, block
}

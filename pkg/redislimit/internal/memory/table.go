package memory

import "extauthz/pkg/limit"

// A table maps ids to values. It holds no pointer for each, or marking them would be most of the
// collector's work: the values lie end to end in one block. When that is full, the table is copied
// afresh. This also sheds the marks that a Go map keeps for deleted keys, and grows on.
type table struct {
	entries map[limit.ID]entry
	block   []byte
	inUse   int // bytes of block
}

type entry struct {
	expires     int64
	start, size uint32 // in the block
}

// get returns a value that is valid until the table next changes. It is empty if there is none.
func (t *table) get(id limit.ID) (value []byte, expires int64) {
	e := t.entries[id]
	return t.value(e), e.expires
}

func (t *table) value(e entry) []byte { return t.block[e.start : e.start+e.size] }

// put stores a value that is not empty, and returns the size of the one that it replaces.
func (t *table) put(id limit.ID, value string, expires int64) (replaced int) {
	e := t.entries[id]
	if replaced = int(e.size); len(value) > replaced {
		if len(t.block)+len(value) > cap(t.block) {
			t.renew(t.inUse/2 + 4*len(value))
		}
		e.start, t.block = uint32(len(t.block)), t.block[:len(t.block)+len(value)]
	}
	e.size, e.expires = uint32(len(value)), expires
	copy(t.value(e), value)
	t.entries[id] = e
	t.inUse += len(value) - replaced
	return replaced
}

// delete removes an id, and returns the size of its value, or zero if it had none.
func (t *table) delete(id limit.ID) (size int) {
	size = int(t.entries[id].size)
	delete(t.entries, id)
	t.inUse -= size
	return size
}

// renew copies the table into a new map, and a block with this much room to spare.
func (t *table) renew(room int) {
	entries, block := make(map[limit.ID]entry, len(t.entries)), make([]byte, 0, t.inUse+room)
	for id, e := range t.entries {
		entries[id] = entry{e.expires, uint32(len(block)), e.size}
		block = append(block, t.value(e)...)
	}
	t.entries, t.block = entries, block
}

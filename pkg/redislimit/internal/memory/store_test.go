package memory

import (
	"encoding/binary"
	"runtime"
	"testing"

	"extauthz/pkg/limit"
)

const entrySize = overhead + len("x")

func id(n int) (id limit.ID) {
	binary.BigEndian.PutUint64(id[:], uint64(n))
	return id
}

func fill(s *Store, now int64, group Group, from, to int, expires int64) {
	for n := from; n < to; n++ {
		s.Set(group, id(n), "x", expires)
		s.Tidy(now)
	}
}

func count(s *Store, now int64, group Group, to int) (found int) {
	for n := range to {
		if s.Get(now, group, id(n)) != "" {
			found++
		}
	}
	return found
}

func TestJunkOnOneRuleFlushesNeitherAnotherRuleNorBans(t *testing.T) {
	s := New(1000 * entrySize)
	quiet, junk, bans := Group{Rule: "quiet"}, Group{Rule: "junk"}, Group{Rule: "junk", Kind: 'b', Precious: true}
	fill(s, 0, quiet, 0, 400, 10)
	fill(s, 0, bans, 0, 400, 10)
	fill(s, 0, junk, 0, 5000, 1e6)
	if q, b := count(s, 0, quiet, 400), count(s, 0, bans, 400); q != 400 || b != 400 {
		t.Errorf("%d of 400 counters and %d of 400 bans are left", q, b)
	}
	if kept := count(s, 0, junk, 5000); s.Size() > 1000*entrySize || s.Evictions() != uint64(5000-kept) {
		t.Errorf("%d bytes, %d kept and %d evictions", s.Size(), kept, s.Evictions())
	}
	if fill(s, 0, bans, 400, 2000, 10); count(s, 0, junk, 5000) < 100 || count(s, 0, quiet, 400) != 400 {
		t.Error("a flood of bans left no room for counters")
	}
}

func TestExpiredGoFirst(t *testing.T) {
	s := New(1000 * entrySize)
	old, live := Group{Rule: "old"}, Group{Rule: "live"}
	fill(s, 0, old, 0, 300, 5)
	fill(s, 0, live, 0, 700, 5)
	fill(s, 1, live, 0, 700, 100)
	fill(s, 5, live, 700, 1000, 100)
	if got := count(s, 5, live, 1000); got != 1000 || s.Evictions() != 0 {
		t.Errorf("%d of 1000 live values are left, after %d evictions", got, s.Evictions())
	}
}

func TestWithoutABudgetOnlyTimeFrees(t *testing.T) {
	s, group := New(0), Group{Rule: "api"}
	fill(s, 0, group, 0, 10000, 2000)
	if before, after := count(s, 1999, group, 10000), count(s, 2000, group, 10000); before != 10000 || after != 0 {
		t.Errorf("%d values just before they expire and %d then", before, after)
	}
	for range 3 {
		s.Tidy(2000)
	}
	if s.Size() != 0 || len(s.shelves) != 0 {
		t.Errorf("%d bytes on %d shelves are left", s.Size(), len(s.shelves))
	}
}

func TestIdleMemoryIsGivenBack(t *testing.T) {
	s, group := New(0), Group{Rule: "api"}
	fill(s, 0, group, 0, 10, 1e6)
	fill(s, 0, group, 10, 3000, 5)
	for n := 3000; n < 6000; n++ {
		s.Set(group, id(n), "x", 1e6)
		s.Set(group, id(n), "", 1) // as when a charge is given back
	}
	s.Tidy(1000)
	if slots := cap(s.shelves[group].queue); s.Size() != 10*entrySize || slots != 10 || count(s, 1000, group, 6000) != 10 {
		t.Errorf("10 values take %d bytes and %d slots", s.Size(), slots)
	}
}

func TestASmallShelfGivesIdleMemoryBackToo(t *testing.T) {
	s, group := New(0), Group{Rule: "api"}
	fill(s, 0, group, 0, 1, 1e6)
	fill(s, 0, group, 1, 100, 5)
	s.Tidy(1000)
	if slots := cap(s.shelves[group].queue); slots != 1 {
		t.Errorf("one value takes %d slots", slots)
	}
}

func TestMemoryStaysFlatWhileKeysTurnOver(t *testing.T) {
	const held = 12_000
	heap := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	before, entries := heap(), &table{}
	for n := range 100 * held {
		if entries.put(id(n), "x", 1); n >= held {
			entries.delete(id(n - held))
		}
	}
	// A slot is 40 bytes, and a map that has just grown is about a third full.
	if each := (heap() - before) / held; each > 5*40 || len(entries.entries) != held {
		t.Errorf("%d entries take %d bytes each", len(entries.entries), each)
	}
}

// Package memory is a bounded map of expiring values: what the script has in place of Redis.
package memory

import (
	"strings"

	"extauthz/pkg/limit"
)

// overhead is what an entry takes besides its value: a map slot and a heap slot, at their usual fill.
const overhead = 112

// A Group names values that are alike: one rule's counters of one kind and window, or its bans.
type Group struct {
	Rule   string
	Kind   byte
	Window int64
	// Precious groups are evicted last.
	Precious bool
}

// A Store holds values by group and id. Times are Unix milliseconds. It is not safe for concurrent use.
//
// When full, it drops what has expired, and then evicts from the rule that holds the most, so
// junk keys on one rule never flush a rule that is within its equal share.
type Store struct {
	budget, size int
	shelves      map[Group]*shelf
	nextSweep    int64
	evictions    uint64
}

// New returns a Store that holds about budget bytes. With a budget of zero it never evicts.
func New(budget int) *Store {
	return &Store{budget: budget, shelves: map[Group]*shelf{}}
}

// Get returns a value that has not expired, or else "".
func (s *Store) Get(now int64, group Group, id limit.ID) string {
	if shelf := s.shelves[group]; shelf != nil {
		if value, expires := shelf.get(id); expires > now {
			return string(value)
		}
	}
	return ""
}

// Set stores a value until it expires. An empty value is no value.
func (s *Store) Set(group Group, id limit.ID, value string, expires int64) {
	to := s.shelves[group]
	if to == nil {
		group.Rule = strings.Clone(group.Rule)
		to = &shelf{}
		s.shelves[group] = to
	}
	s.size += to.set(id, value, expires)
}

// Tidy frees what has expired, about once a second, and brings the store back within its budget.
func (s *Store) Tidy(now int64) {
	full := s.budget > 0 && s.size > s.budget
	if !full && now < s.nextSweep {
		return
	}
	s.nextSweep = now + 1000
	// A bounded sweep keeps any one caller from waiting long. The next call goes on with it.
	const mostSwept = 4096
	for group, shelf := range s.shelves {
		for swept := 0; shelf.expired(now); swept++ {
			if swept == mostSwept {
				s.nextSweep = now
				break
			}
			s.size -= shelf.dropSoonest()
		}
		if len(shelf.entries) == 0 {
			delete(s.shelves, group)
		} else {
			shelf.compact()
		}
	}
	// Freeing a little more than is needed spreads the cost of choosing over many calls.
	for target := s.budget - s.budget/32; full && s.size > s.budget; {
		victim := s.victim()
		for s.size > target && len(victim.entries) > 0 {
			live := !victim.expired(now)
			freed := victim.dropSoonest()
			if s.size -= freed; live && freed > 0 {
				s.evictions++
			}
		}
	}
}

// victim picks the largest shelf of the largest rule, sparing a precious one unless it holds
// over three quarters of the rule: a rule with no room for counters would stop limiting.
func (s *Store) victim() *shelf {
	sizes, largest := map[string]int{}, ""
	for group, shelf := range s.shelves {
		if sizes[group.Rule] += shelf.size; sizes[group.Rule] > sizes[largest] {
			largest = group.Rule
		}
	}
	var victim *shelf
	best := 0
	for group, shelf := range s.shelves {
		if group.Precious && 4*shelf.size <= 3*sizes[largest] {
			continue
		}
		if group.Rule == largest && shelf.size > best {
			victim, best = shelf, shelf.size
		}
	}
	return victim
}

// Size is about how many bytes the store holds.
func (s *Store) Size() int { return s.size }

// Evictions counts the values dropped before they expired.
func (s *Store) Evictions() uint64 { return s.evictions }

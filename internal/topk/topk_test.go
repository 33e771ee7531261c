package topk

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestCountsAreExactWithinCapacity(t *testing.T) {
	s := New[rune](4)
	for _, key := range "abcbcdcc" {
		s.Add(key)
	}
	want := []Entry[rune]{{'c', 4}, {'b', 2}, {'a', 1}, {'d', 1}}
	for n, want := range map[int][]Entry[rune]{-1: nil, 0: nil, 2: want[:2], 9: want} {
		if got := s.Top(n); !slices.Equal(got, want) {
			t.Errorf("Top(%d) = %v, want %v", n, got, want)
		}
	}
}

func TestCountsStayWithinTheirBounds(t *testing.T) {
	const additions = 20_000
	for seed, capacity := range []int{1, 2, 7, 64, 500} {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		skewed := rand.NewZipf(random, 1.1, 1, 1e6)
		s, truth := New[uint64](capacity), map[uint64]uint64{}
		for i := range uint64(additions) {
			key := skewed.Uint64() + i/(additions/2)*1e7 // the heavy keys change half way
			s.Add(key)
			truth[key]++
		}
		counts := map[uint64]uint64{}
		for _, e := range s.Top(additions) {
			counts[e.Key] = e.Count
		}
		if len(counts) != capacity || len(s.index) != capacity {
			t.Errorf("capacity %d: holds %d keys and indexes %d", capacity, len(counts), len(s.index))
		}
		for key, seen := range truth {
			if counts[key] > seen || seen-counts[key] > additions/uint64(capacity) {
				t.Fatalf("capacity %d: key %d was seen %d times and counted %d", capacity, key, seen, counts[key])
			}
		}
	}
}

func BenchmarkAdd(b *testing.B) {
	for name, keys := range map[string]int{"held": 100, "all new": 1 << 40} {
		b.Run(name, func(b *testing.B) {
			s := New[int](512)
			for i := 0; b.Loop(); i++ {
				s.Add(i % keys)
			}
		})
	}
}

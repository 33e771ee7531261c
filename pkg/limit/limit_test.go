package limit

import (
	"testing"
	"time"
)

func TestLimitString(t *testing.T) {
	for want, l := range map[string]Limit{
		"100/minute":         {N: 100, Window: time.Minute},
		"5/90s":              {N: 5, Window: 90 * time.Second},
		"1/1500ms":           {N: 1, Window: 1500 * time.Millisecond},
		"0/2d":               {Window: 2 * Day},
		"10/second burst 50": {Algorithm: TokenBucket, N: 10, Window: time.Second, Burst: 50},
	} {
		if got := l.String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// Ids are in the names of stored counters, so these values never change.
func TestIDs(t *testing.T) {
	alice := Key{}.Append(Supplied, "alice")
	for want, id := range map[string]ID{
		"YiWbzTzxWn1HCgEM": (*Hasher)(nil).ID(alice),
		"ffALdb3W68ziybhQ": NewHasher([]byte("0123456789abcdef")).ID(alice),
	} {
		if parsed, err := ParseID(want); id.String() != want || parsed != id || err != nil {
			t.Errorf("got %v and %v, %v; want %s", id, parsed, err, want)
		}
	}
	for _, text := range []string{"", "alice", "not/an/id/at/all"} {
		if _, err := ParseID(text); err == nil {
			t.Errorf("%q is taken for an id", text)
		}
	}
}

func TestKeyPartsDoNotRunTogether(t *testing.T) {
	seen := map[string]bool{}
	for _, key := range []Key{
		Key{}.Append(Supplied, "x_b").Append(Supplied, "y"), Key{}.Append(Supplied, "x").Append(Supplied, "b_y"),
		Key{}.Append(Supplied, "x").Append(Supplied, "y"), Key{}.Append(Supplied, "xs\x01y"),
		Key{}.Append(Supplied, "192.0.2.1"), Key{}.Append(Address, "192.0.2.1"),
	} {
		if seen[string(key)] {
			t.Errorf("%q stands for two callers", key)
		}
		seen[string(key)] = true
	}
}

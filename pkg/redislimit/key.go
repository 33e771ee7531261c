package redislimit

import (
	"slices"
	"strconv"
	"time"

	"extauthz/pkg/limit"
)

// formatVersion is in every key's name. The script's opening comment describes the values.
const formatVersion = "1"

// A key's kind is a letter in its name. Counters take their algorithm's letter, in upper case
// if they hold confirmed outcomes.
const (
	algorithmKinds      = "sfctl"
	banKind        byte = 'b'
	ticketKind     byte = 'x'
)

// sharedWindows are those of the sliding counters that Redis keeps in one key for each rule and
// caller, as its lanes. Since they are few and fixed, that key is bounded, and no edit moves a counter.
var sharedWindows = []time.Duration{time.Second, time.Minute, time.Hour, limit.Day}

// laneOf counts from 1, and gives 0 for a counter that has a Redis key to itself.
func laneOf(l *limit.Limit) byte {
	if l.Algorithm != limit.Sliding {
		return 0
	}
	return byte(1 + slices.Index(sharedWindows, l.Window))
}

// A key names one stored value. In Redis, that may be one lane of a shared key.
type key struct {
	rule string
	// detail is a counter's window in nanoseconds, or a ticket's nonce.
	detail int64
	id     limit.ID
	kind   byte
	lane   byte
}

func counterKey(rule string, id limit.ID, l *limit.Limit) key {
	return key{rule: rule, id: id, kind: algorithmKinds[l.Algorithm], detail: int64(l.Window), lane: laneOf(l)}
}

func confirmedKey(rule string, id limit.ID, l *limit.Limit) key {
	k := counterKey(rule, id, l)
	k.kind -= 'a' - 'A'
	return k
}

func banKey(rule string, id limit.ID) key { return key{rule: rule, id: id, kind: banKind} }

// inRedis returns what all the lanes of a key have in common.
func (k key) inRedis() key {
	if k.lane != 0 {
		k.detail, k.lane = 0, 0
	}
	return k
}

// appendName appends a name such as "extauthz:1:login:s5m{3q2-7wAAAAAAAAAA}". The braces put all
// of a caller's keys in one cluster slot, and only a hash ever stands between them.
func (k *key) appendName(b []byte, prefix string) []byte {
	b = append(append(b, prefix...), formatVersion+":"...)
	b = append(append(b, k.rule...), ':', k.kind)
	switch {
	case k.kind == banKind, k.lane != 0:
	case k.kind == ticketKind:
		b = strconv.AppendUint(b, uint64(k.detail), 36)
	default:
		b = limit.AppendDuration(b, time.Duration(k.detail))
	}
	return append(k.id.Append(append(b, '{')), '}')
}

package redislimit

import (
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

// A key names one stored value.
type key struct {
	rule string
	// detail is a counter's window in nanoseconds, or a ticket's nonce.
	detail int64
	id     limit.ID
	kind   byte
}

func counterKey(rule string, id limit.ID, l *limit.Limit) key {
	return key{rule: rule, id: id, kind: algorithmKinds[l.Algorithm], detail: int64(l.Window)}
}

func confirmedKey(rule string, id limit.ID, l *limit.Limit) key {
	k := counterKey(rule, id, l)
	k.kind -= 'a' - 'A'
	return k
}

func banKey(rule string, id limit.ID) key { return key{rule: rule, id: id, kind: banKind} }

// appendName appends a name such as "extauthz:1:login:s1m{3q2-7wAAAAAAAAAA}". The braces put all
// of a caller's keys in one cluster slot, and only a hash ever stands between them.
func (k *key) appendName(b []byte, prefix string) []byte {
	b = append(append(b, prefix...), formatVersion+":"...)
	b = append(append(b, k.rule...), ':', k.kind)
	switch k.kind {
	case banKind:
	case ticketKind:
		b = strconv.AppendUint(b, uint64(k.detail), 36)
	default:
		b = limit.AppendDuration(b, time.Duration(k.detail))
	}
	return append(k.id.Append(append(b, '{')), '}')
}

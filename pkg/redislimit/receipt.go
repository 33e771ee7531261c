package redislimit

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"extauthz/pkg/limit"
)

// fromRedis is the origin of a charge that Redis took. Any other is a Limiter's instance.
const fromRedis = 0

const receiptVersion = 1

var errBadReceipt = errors.New("not a receipt")

// A receipt is all that settling a charge needs, so that any process can do it, whatever its rules.
type receipt struct {
	origin uint64
	nonce  uint64
	charge limit.Charge
	marks  []int64 // the script's own receipt: two numbers for each limit
}

func newReceipt(origin uint64, c *limit.Charge, marks []int64) *receipt {
	return &receipt{origin: origin, nonce: rand.Uint64(), charge: *c, marks: marks}
}

func (r *receipt) encode() []byte {
	b := append(make([]byte, 0, 96), receiptVersion)
	numbers := func(ns ...int64) {
		for _, n := range ns {
			b = binary.AppendUvarint(b, uint64(n))
		}
	}
	text := func(s string) {
		numbers(int64(len(s)))
		b = append(b, s...)
	}
	c := &r.charge
	numbers(int64(r.origin), int64(r.nonce), c.Policy.Ban.Milliseconds(), c.Cost)
	text(c.Policy.Name)
	text(string(c.ID[:]))
	for n, l := range c.Limits {
		numbers(int64(l.Algorithm), l.N, l.Window.Milliseconds(), l.Burst, r.marks[2*n], r.marks[2*n+1])
		if l.Algorithm == limit.Calendar {
			text(l.Zone.String())
		}
	}
	return b
}

func decodeReceipt(b []byte) (*receipt, error) {
	if len(b) == 0 || b[0] != receiptVersion {
		return nil, errBadReceipt
	}
	b, sound := b[1:], true
	number := func() int64 {
		n, size := binary.Uvarint(b)
		if size <= 0 {
			b, sound = nil, false
			return 0
		}
		b = b[size:]
		return int64(n)
	}
	text := func() string {
		size := number()
		if size < 0 || size > int64(len(b)) {
			size, sound = 0, false
		}
		s := string(b[:size])
		b = b[size:]
		return s
	}

	r := &receipt{origin: uint64(number()), nonce: uint64(number())}
	c := &r.charge
	c.Policy = &limit.Policy{Provisional: true, Ban: duration(number())}
	c.Cost, c.Policy.Name = number(), text()
	sound = copy(c.ID[:], text()) == len(c.ID) && sound
	for sound && len(b) > 0 {
		l := limit.Limit{Algorithm: limit.Algorithm(number()), N: number(), Window: duration(number()), Burst: number()}
		at, mark := number(), number()
		if l.Algorithm == limit.Calendar {
			l.Zone = zoneNamed(text())
		}
		const largest = 1 << 48
		sound = sound && l.N > 0 && 0 < at && at < largest && 0 <= mark && mark < 2*largest
		c.Limits, r.marks = append(c.Limits, l), append(r.marks, at, mark)
	}
	if !sound || len(c.Limits) == 0 || validateCharge(c) != nil {
		return nil, errBadReceipt
	}
	return r, nil
}

var zones, _ = lru.New[string, *time.Location](64)

// zoneNamed loads a zone once. One that is unknown here is UTC.
func zoneNamed(name string) *time.Location {
	zone, found := zones.Get(name)
	if !found {
		zone, _ = time.LoadLocation(name)
		zones.Add(name, zone)
	}
	return zone
}

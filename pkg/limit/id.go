package limit

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash"
	"sync"
)

// A Kind says how far a key part can be trusted. Equal text of different kinds names
// different callers, so an API key spelled like an address cannot spend that address's quota.
type Kind byte

// The kinds. Their values are hashed into stored counters' names, and so never change.
const (
	// Missing stands for a part that the request lacks. Its text is empty.
	Missing Kind = 'm'
	// Address is a client's address or network.
	Address Kind = 'a'
	// Verified is vouched for by a signature or by the proxy.
	Verified Kind = 'v'
	// Supplied is whatever the client chose to send.
	Supplied Kind = 's'
)

// A Key is a caller's identity in clear, as a sequence of parts.
type Key []byte

// Append adds a part, with its kind and length so that parts cannot run together.
func (k Key) Append(kind Kind, text string) Key {
	return append(binary.AppendUvarint(append(k, byte(kind)), uint64(len(text))), text...)
}

// Parts returns a copy of each part's text, in order. The key must have been built by [Key.Append].
func (k Key) Parts() []string {
	parts := []string{}
	for len(k) > 0 {
		length, size := binary.Uvarint(k[1:]) // after the kind
		k = k[1+size:]
		parts, k = append(parts, string(k[:length])), k[length:]
	}
	return parts
}

// An ID is the first 96 bits of a key's SHA-256. It stands for the caller in Redis, logs and admin commands.
type ID [12]byte

// Append appends the id as 16 characters of URL-safe base64.
func (id ID) Append(b []byte) []byte { return base64.RawURLEncoding.AppendEncode(b, id[:]) }

func (id ID) String() string { return string(id.Append(make([]byte, 0, 16))) }

// ParseID is the inverse of [ID.String].
func ParseID(s string) (ID, error) {
	raw, err := base64.RawURLEncoding.DecodeString(s)
	if err != nil || len(raw) != len(ID{}) {
		return ID{}, fmt.Errorf("%q is not an id: want 16 letters, digits, '-' or '_', as in a denial's log line", s)
	}
	return ID(raw), nil
}

// A Hasher turns keys into ids under a secret, so that a short key such as a phone number
// cannot be found from its id by trying them all. A nil Hasher uses no secret.
// It is safe for concurrent use.
type Hasher struct{ macs sync.Pool }

type mac struct {
	hash.Hash
	sum [sha256.Size]byte
}

// NewHasher returns a Hasher that uses HMAC-SHA-256. The caller must not change secret afterwards.
func NewHasher(secret []byte) *Hasher {
	return &Hasher{macs: sync.Pool{New: func() any { return &mac{Hash: hmac.New(sha256.New, secret)} }}}
}

// ID returns the key's id.
func (h *Hasher) ID(key Key) ID {
	if h == nil {
		sum := sha256.Sum256(key)
		return ID(sum[:len(ID{})])
	}
	m := h.macs.Get().(*mac)
	defer h.macs.Put(m)
	m.Reset()
	m.Write(key)
	return ID(m.Sum(m.sum[:0]))
}

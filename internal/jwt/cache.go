package jwt

import (
	"encoding/json"
	"strings"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	maxCachedTokens = 1 << 15
	maxCachedBytes  = 32 << 20
)

// A cache holds the passes of the most recently used tokens. Only tokens with a good signature get
// in, so forged ones cannot flush it. The whole token is the key: a digest that is safe against
// forgery would cost more than the rest of a hit.
type cache struct {
	mu     sync.Mutex
	passes *simplelru.LRU[string, *pass]
	bytes  int
}

func newCache() *cache {
	c := &cache{}
	// The only error is for a size below 1.
	c.passes, _ = simplelru.NewLRU(maxCachedTokens, func(token string, p *pass) { c.bytes -= weight(token, p) })
	return c
}

func (c *cache) get(token string) *pass {
	c.mu.Lock()
	defer c.mu.Unlock()
	p, _ := c.passes.Get(token)
	return p
}

func (c *cache) remove(token string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.passes.Remove(token)
}

// add keeps a copy of the token, since the caller's may lie in a buffer that is used again.
func (c *cache) add(token string, p *pass) {
	token, size := strings.Clone(token), weight(token, p)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.passes.Remove(token) // Add alone would not take an old entry's weight off
	c.passes.Add(token, p)
	c.bytes += size
	for c.bytes > maxCachedBytes {
		c.passes.RemoveOldest()
	}
}

// weight estimates the heap that an entry keeps alive. Decoded claims can be many times the size
// of their token.
func weight(token string, p *pass) int {
	const bookkeeping = 192
	return bookkeeping + len(token)*9/8 + weightOf(p.claims)
}

func weightOf(claim any) int {
	switch c := claim.(type) {
	case string:
		return 24 + len(c)*9/8
	case json.Number:
		return 24 + len(c)*9/8
	case []any:
		n := 24 + 16*cap(c)
		for _, item := range c {
			n += weightOf(item)
		}
		return n
	case map[string]any:
		n := 336 // A map starts with eight slots, and beyond those is at least 7/16 full.
		if len(c) > 8 {
			n = 96 + 80*len(c)
		}
		for name, item := range c {
			n += 8 + len(name) + weightOf(item)
		}
		return n
	}
	return 0
}

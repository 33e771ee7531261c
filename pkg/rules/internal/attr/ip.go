package attr

import (
	"net/netip"
	"strings"

	"extauthz/pkg/rules/internal/canon"
	"extauthz/pkg/rules/internal/clientip"
)

// The default masks: one IPv4 address, and the network that one IPv6 subscriber gets.
const defaultBits4, defaultBits6 = 32, 64

// ClientIPHeader names the header that ip reads. It is empty if the client is the peer.
func (s *Settings) ClientIPHeader() string {
	if s.Trust.Hops > 0 || len(s.Trust.Proxies) > 0 {
		return "x-forwarded-for"
	}
	return s.ClientHeader
}

func (r *Reader) collectIP(c *Collector) {
	keep := func(addr netip.Addr) {
		masked := c.attribute.maskedText(&r.Arena, addr)
		c.keep(Reading{Cased: masked, Canonical: masked, Addr: addr})
	}
	if name := r.settings.ClientHeader; name != "" {
		for entry := range strings.SplitSeq(r.joinedHeader(name, ","), ",") {
			keep(clientip.Parse(entry))
		}
		return
	}
	var forwarded string
	if name := r.settings.ClientIPHeader(); name != "" {
		forwarded = r.joinedHeader(name, ",")
	}
	keep(r.settings.Trust.Client(clientip.Parse(r.request.Peer), forwarded))
}

// maskedText spells an address as a key: "192.0.2.7", "2001:db8::/64", or "" for the zero Addr.
func (a *Attribute) maskedText(arena *canon.Arena, addr netip.Addr) string {
	bits := a.bitsFor(addr)
	if !addr.IsValid() || bits == addr.BitLen() {
		return arena.Build(addr.AppendTo)
	}
	return arena.Build(netip.PrefixFrom(addr, bits).Masked().AppendTo)
}

func (a *Attribute) bitsFor(addr netip.Addr) int {
	if addr.Is4() {
		return a.bits4
	}
	return a.bits6
}

// Masked reports whether this is ip with masks of its own.
func (a *Attribute) Masked() bool {
	return a.Source == FromIP && (a.bits4 != defaultBits4 || a.bits6 != defaultBits6)
}

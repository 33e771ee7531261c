// Package clientip finds a client's address behind proxies.
package clientip

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"extauthz/internal/text"
	"extauthz/pkg/rules/internal/canon"
)

// Parse reads an address as proxies write it, perhaps with brackets, a port or a zone.
// IPv4 within IPv6 becomes IPv4. The result is the zero Addr if s holds no address.
func Parse(s string) netip.Addr {
	const longest = 100 // an address with a zone and a port is far shorter
	if s = canon.Trim(s); s == "" || len(s) > longest {
		return netip.Addr{}
	}
	if s[0] == '[' {
		s, _, _ = strings.Cut(s[1:], "]")
	} else if host, port, ok := strings.Cut(s, ":"); ok && canon.IsNumber(port) {
		s = host
	}
	addr, _ := netip.ParseAddr(s) // the zero Addr says as much as the error
	return addr.WithZone("").Unmap()
}

// ParseNetwork reads an address or a CIDR range. Bits beyond the range's length are dropped.
func ParseNetwork(s string) (netip.Prefix, error) {
	network, err := netip.ParsePrefix(s)
	if addr, addrErr := netip.ParseAddr(s); addrErr == nil {
		network, err = addr.Prefix(addr.BitLen())
	}
	if err != nil {
		return network, fmt.Errorf("%s is not an address or a range; write one such as `192.0.2.7`, `10.0.0.0/8` or `2001:db8::/32`, or a list of them", text.Quote(s))
	}
	if network.Addr().Is4In6() && network.Bits() >= 96 {
		network = netip.PrefixFrom(network.Addr().Unmap(), network.Bits()-96)
	}
	return network.Masked(), nil
}

// Trust says which hops are proxies of one's own: the nearest Hops, and those in Proxies.
// The zero value trusts none.
type Trust struct {
	Hops    int
	Proxies []netip.Prefix
}

func (t *Trust) trusts(hop int, addr netip.Addr) bool {
	return hop < t.Hops || slices.ContainsFunc(t.Proxies, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// Client walks leftwards from the peer through an X-Forwarded-For value, to the first
// hop that is not trusted. The peer counts once, whether or not it is the last entry.
// The walk ends early at the leftmost entry, or before one that holds no address.
func (t *Trust) Client(peer netip.Addr, forwarded string) netip.Addr {
	client := peer
	for hop, last := 0, true; forwarded != "" && t.trusts(hop, client); last = false {
		comma := strings.LastIndexByte(forwarded, ',')
		addr := Parse(forwarded[comma+1:])
		forwarded = forwarded[:max(comma, 0)]
		if !addr.IsValid() {
			break
		}
		if !last || addr != peer {
			client = addr
			hop++
		}
	}
	return client
}

package attr

import (
	"slices"
	"strings"

	"extauthz/pkg/rules/internal/canon"
	"extauthz/pkg/rules/internal/clientip"
	"extauthz/pkg/rules/internal/fields"
	"extauthz/pkg/rules/internal/urlpath"
)

// PlainValues returns what the attribute would be in a request that an operator describes by s, which is not empty.
func (a *Attribute) PlainValues(s string) []string {
	var arena canon.Arena
	switch {
	case a.Source == FromIP:
		return a.plainAddress(s)
	case a.Source == FromHost:
		return []string{bareHost(s)}
	case a.Source == FromPath:
		return []string{urlpath.Read(&arena, s).Canonical}
	case a.Source == FromRoute:
		if route, err := a.FindRoute(s); err == nil {
			return []string{route}
		}
		return a.routesOf(urlpath.Read(&arena, s).Canonical)
	case a.Source == FromHeader:
		return []string{canon.Trim(s)}
	case a.Source == FromCookie && !a.Exact:
		return []string{s, fields.CookieValue(&arena, s)}
	case a.IsScope():
		members := slices.Compact(slices.Sorted(strings.FieldsSeq(s)))
		return []string{string(appendSet(nil, members, true))}
	}
	return []string{s}
}

// plainAddress takes an address, or a range that lies within one key.
func (a *Attribute) plainAddress(s string) []string {
	addr := clientip.Parse(s)
	if network, err := clientip.ParseNetwork(s); err == nil && strings.Contains(s, "/") {
		addr = network.Addr()
		if network.Bits() < a.bitsFor(addr) {
			return nil
		}
	}
	return []string{a.maskedText(new(canon.Arena), addr)}
}

// routesOf returns the first of the attribute's patterns that a path matches.
func (a *Attribute) routesOf(path string) []string {
	for pattern := range a.router.Patterns() {
		if pattern.MatchFolded(canon.Fold(path)) {
			return []string{pattern.Text}
		}
	}
	return nil
}

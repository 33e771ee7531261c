package rules

import (
	"fmt"
	"slices"
	"strings"

	"extauthz/internal/text"
	"extauthz/pkg/limit"
	"extauthz/pkg/rules/internal/clientip"
	"extauthz/pkg/rules/internal/fields"
	"extauthz/pkg/rules/internal/urlpath"
)

// maxIDs bounds the ids that one plain key can stand for.
const maxIDs = 256

// IDs returns the ids that a caller's plain key can have under this rule. The parts are normalised
// as a request's are, and "" stands for a missing one. There are several ids where "a or b"
// leaves open which attribute a part came from; they are in the order of the alternatives.
func (r *Rule) IDs(h *limit.Hasher, parts []string) ([]limit.ID, error) {
	if len(r.key.parts) == 0 && len(parts) > 0 {
		return nil, fmt.Errorf("rule %s has one counter for all callers; give no key", r.Name)
	}
	if len(parts) != len(r.key.parts) {
		return nil, fmt.Errorf("rule %s needs one value for each part of its key (%s), and got %d; give \"\" for a missing part", r.Name, join(r.key.parts, "; "), len(parts))
	}
	var b keyBuilder
	for i, e := range r.key.parts {
		if parts[i] == "" {
			b.addPart(part{kind: limit.Missing})
		}
		for _, a := range e {
			for _, value := range a.plainValues(parts[i]) {
				if _, canonical := a.normalize(new(text.Arena), value); canonical != "" {
					b.addPart(part{a.kind(), canonical})
				}
			}
		}
		// The value stays out of these errors, since it may be a secret and they may be logged.
		if b.endPart(); b.combinations() == 0 {
			return nil, fmt.Errorf("part %d of the key is not a value that %s can have", i+1, text.Quote(e.String()))
		} else if b.combinations() > maxIDs {
			return nil, fmt.Errorf("the key can stand for more than %d callers; give the id instead", maxIDs)
		}
	}
	var ids []limit.ID
	for _, c := range b.combine(h) {
		ids = append(ids, c.id)
	}
	return ids, nil
}

// plainValues returns what the attribute would be in a request that an operator describes by s.
func (a *attribute) plainValues(s string) []string {
	var arena text.Arena
	switch {
	case s == "":
		return nil
	case a.source == fromIP:
		addr := clientip.Parse(s)
		if network, err := clientip.ParseNetwork(s); err == nil && strings.Contains(s, "/") {
			// A range stands for a key only if it lies within one.
			if addr = network.Addr(); network.Bits() < a.bitsFor(addr) {
				return nil
			}
		}
		return []string{a.maskedText(&arena, addr)}
	case a.source == fromHost:
		return []string{bareHost(s)}
	case a.source == fromPath:
		return []string{urlpath.Read(&arena, s).Canonical}
	case a.source == fromRoute:
		if route, err := a.findRoute(s); err == nil {
			return []string{route}
		}
		return a.routesOf(urlpath.Read(&arena, s).Canonical)
	case a.source == fromHeader:
		return []string{text.Trim(s)}
	case a.source == fromCookie && !a.exact:
		return []string{s, fields.CookieValue(&arena, s)}
	case a.isScope():
		return []string{string(appendSet(nil, slices.Compact(slices.Sorted(strings.FieldsSeq(s))), true))}
	}
	return []string{s}
}

// routesOf returns the first of the attribute's patterns that a path matches.
func (a *attribute) routesOf(path string) []string {
	for pattern := range a.scope.patterns() {
		if pattern.MatchFolded(text.Fold(path)) {
			return []string{pattern.Text}
		}
	}
	return nil
}

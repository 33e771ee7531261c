package attr

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"extauthz/internal/text"
	"extauthz/pkg/rules/internal/canon"
	"extauthz/pkg/rules/internal/urlpath"
)

// A Router has the path patterns that give route and path.NAME their values.
// Package cond supplies it, since which patterns count hangs on the conditions beside them.
type Router interface {
	// Patterns yields the patterns in order.
	Patterns() iter.Seq[*urlpath.Pattern]
	// Route reads a, by calling [Collector.Matched] for each pattern that counts for one of [Reader.Spellings].
	Route(r *Reader, a *Attribute) Values
}

// Bind gives route or path.NAME its patterns, without which it cannot be read.
func (a *Attribute) Bind(router Router) error {
	a.router = router
	if a.Source != FromRoute {
		return nil
	}
	a.routes = map[string]string{}
	for pattern := range router.Patterns() {
		if name := routeName(pattern.Text); a.routes[name] == "" {
			a.routes[name] = pattern.Text
		}
	}
	if len(a.routes) == 0 {
		return errors.New("`route` needs path patterns in the rule's `match`; add them, or use `path`")
	}
	return nil
}

// routeName makes the spellings of a pattern equal.
func routeName(pattern string) string { return canon.Fold(strings.TrimSuffix(pattern, "/")) }

// FindRoute returns the pattern that s names, as the route attribute spells it.
func (a *Attribute) FindRoute(s string) (string, error) {
	if route, ok := a.routes[routeName(s)]; ok {
		return route, nil
	}
	var routes []string
	for pattern := range a.router.Patterns() {
		routes = append(routes, pattern.Text)
		if len(routes) == text.MaxListed {
			break
		}
	}
	return s, fmt.Errorf("%s is not a path pattern of the rule's `match`; %s", text.Quote(s), text.Advise(s, routes))
}

// Matched adds the value that route or path.NAME has when a path matches a pattern.
func (c *Collector) Matched(pattern *urlpath.Pattern, path string) {
	if c.attribute.Source == FromRoute {
		c.Value(pattern.Text)
	} else if i := slices.Index(pattern.Names, c.attribute.Name); i >= 0 {
		c.Value(strings.ReplaceAll(urlpath.Segment(path, i), "%2F", "/"))
	} else {
		c.Value("")
	}
}

package rules

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"extauthz/internal/text"
	"extauthz/pkg/rules/internal/urlpath"
)

// A patternScope has the path patterns that route and path.NAME can refer to: those of
// the rule's match and, in a condition, those beside it. Either may be empty.
type patternScope struct {
	rule   selector
	beside clause
}

func (a *attribute) isRouted() bool { return a.source == fromSegment || a.source == fromRoute }

// bind gives route or path.NAME its patterns. A name is first looked for beside its condition.
func (p *parser) bind(a *attribute, in patternScope) (*attribute, error) {
	if len(in.rule) == 0 || a.source == fromSegment {
		a.local = true
		if err := a.setScope(selector{in.beside}); err == nil || len(in.rule) == 0 {
			return a, err
		}
	}
	if known := p.routed[a.String()]; known != nil {
		return known, nil
	}
	a.local = false
	if err := a.setScope(in.rule); err != nil {
		return nil, err
	}
	return intern(p.routed, a.String(), a), nil
}

func (a *attribute) setScope(scope selector) error {
	if a.scope = scope; a.source == fromRoute {
		return a.listRoutes()
	}
	var names []string
	for pattern := range scope.patterns() {
		if slices.Contains(pattern.Names, a.name) {
			return nil
		}
		if len(names) < keptItems {
			names = append(names, pattern.Names...)
		}
	}
	advice := "add it to one, as in " + text.Quote("path: /users/{"+a.name+"}")
	if near := text.Closest(a.name, names); near != "" {
		advice = "did you mean " + text.Quote("path."+near) + "?"
	}
	return fmt.Errorf("no path pattern in the rule's `match` has %s; %s", text.Quote("{"+a.name+"}"), advice)
}

func (a *attribute) listRoutes() error {
	a.routes = map[string]string{}
	for pattern := range a.scope.patterns() {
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
func routeName(pattern string) string { return text.Fold(strings.TrimSuffix(pattern, "/")) }

// findRoute returns the pattern that s names, as the route attribute spells it.
func (a *attribute) findRoute(s string) (string, error) {
	if route, ok := a.routes[routeName(s)]; ok {
		return route, nil
	}
	var routes []string
	for pattern := range a.scope.patterns() {
		if routes = append(routes, pattern.Text); len(routes) == shownValues {
			break
		}
	}
	return s, fmt.Errorf("%s is not a path pattern of the rule's `match`; %s", text.Quote(s), text.Advise(s, routes))
}

// patterns yields the path patterns that give route and path.NAME their values.
func (s selector) patterns() iter.Seq[*urlpath.Pattern] {
	return func(yield func(*urlpath.Pattern) bool) {
		for _, c := range s {
			t := c.routes()
			for i := 0; t != nil && i < len(t.literals); i++ {
				if pattern := t.literals[i].pattern; pattern != nil && !yield(pattern) {
					return
				}
			}
		}
	}
}

package cond

import (
	"fmt"

	"extauthz/internal/text"
	"extauthz/pkg/rules/internal/attr"
)

// A Scope has the path patterns that route and path.NAME can refer to while one rule is read.
// The zero value has none.
type Scope struct {
	// Match is the rule's match.
	Match Selector
	// Broken means that the match has a mistake. What it then fails to offer is not a mistake of its own.
	Broken bool

	// A clause has a scope of its own within its rule's. There Match is the clause's other conditions.
	rule  *Scope
	names map[string]bool // of the patterns' segments, once needed
	bound map[string]*attr.Attribute
}

// bind gives route or path.NAME its patterns, or returns the equal attribute that has them already.
// Route is always the rule's, but a name is first looked for beside its condition.
func (s *Scope) bind(a *attr.Attribute) (*attr.Attribute, error) {
	named := a.Source == attr.FromSegment && s.hasName(a.Name)
	if !named && s.rule != nil && len(s.rule.Match) > 0 {
		return s.rule.bind(a)
	}
	if !named && a.Source == attr.FromSegment {
		return nil, s.unknownName(a.Name)
	}
	if known := s.bound[a.String()]; known != nil {
		return known, nil
	}
	if err := a.Bind(s.Match); err != nil {
		return nil, err
	}
	a.Local = s.rule != nil
	if s.bound == nil {
		s.bound = map[string]*attr.Attribute{}
	}
	s.bound[a.String()] = a
	return a, nil
}

func (s *Scope) hasName(name string) bool {
	if s.names == nil {
		s.names = map[string]bool{}
		for pattern := range s.Match.Patterns() {
			for _, each := range pattern.Names {
				s.names[each] = true
			}
		}
	}
	return s.names[name]
}

func (s *Scope) unknownName(name string) error {
	const mostCompared = 1024
	var names []string
	for pattern := range s.Match.Patterns() {
		if len(names) >= mostCompared {
			break
		}
		names = append(names, pattern.Names...)
	}
	advice := "add it to one, as in " + text.Quote("path: /users/{"+name+"}")
	if near := text.Closest(name, names); near != "" {
		advice = "did you mean " + text.Quote("path."+near) + "?"
	}
	return fmt.Errorf("no path pattern in the rule's `match` has %s; %s", text.Quote("{"+name+"}"), advice)
}

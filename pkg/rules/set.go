package rules

import (
	"strings"

	"extauthz/pkg/rules/internal/attr"
	"extauthz/pkg/rules/internal/cond"
)

// A Set is the rules of some files, ready to match. It is safe for concurrent use,
// and nothing that it hands out may be changed.
type Set struct {
	rules    []*Rule
	byName   map[string]*Rule // in lower case
	index    *cond.Index
	issuers  []Issuer
	settings attr.Settings
}

// An Issuer is one entry of the jwt setting: whose bearer tokens to verify, and with which keys.
type Issuer struct {
	Issuer string
	// Audiences is empty if a token for any audience will do.
	Audiences []string
	// One of JWKSURL and JWKSFile is set. A relative file is already joined to its rules file's folder.
	JWKSURL, JWKSFile string
}

// Rules returns the rules in the order of their files.
func (s *Set) Rules() []*Rule { return s.rules }

// Rule returns the rule with this name, in any letter case, or nil.
func (s *Set) Rule(name string) *Rule { return s.byName[strings.ToLower(name)] }

// Issuers returns the jwt setting.
func (s *Set) Issuers() []Issuer { return s.issuers }

// ClientIPHeader names the header that the ip attribute reads, in lower case.
// It is empty if the client is the peer.
func (s *Set) ClientIPHeader() string { return s.settings.ClientIPHeader() }

// Only returns a set with the same settings, and the rules that keep accepts. The rules are shared,
// so each one's Index is still its position in the whole set.
func (s *Set) Only(keep func(*Rule) bool) *Set {
	part := &Set{byName: map[string]*Rule{}, issuers: s.issuers, settings: s.settings}
	for _, r := range s.rules {
		if keep(r) {
			part.rules = append(part.rules, r)
			part.byName[strings.ToLower(r.Name)] = r
		}
	}
	part.buildIndex()
	return part
}

func (s *Set) buildIndex() {
	matches := make([]cond.Selector, len(s.rules))
	for i, r := range s.rules {
		matches[i] = r.match
	}
	s.index = new(cond.Indexer).Index(matches)
}

package rules

import (
	"slices"

	"gopkg.in/yaml.v3"

	"extauthz/pkg/rules/internal/cond"
)

// The comparisons to spend on finding overrides that can never hold: for a whole set, and
// at least for each override, so that a huge rule leaves the next ones a share.
const proofBudget, proofShare = 10_000_000, 200

func (p *parser) parseOverrides(r *Rule, nodes []*yaml.Node, scope *cond.Scope) {
	var matches []cond.Selector
	for _, n := range nodes {
		f := p.Fields(n, overrideFields)
		if f == nil {
			continue
		}
		if !f.Has("match") {
			p.Errorf(n, "the override has no `match`; add one that says whom it is for")
		}
		if !f.Has("limit") && !f.Has("cost") {
			p.Errorf(n, "the override changes nothing; add a `limit`, a `cost` or both")
		}
		match := p.conditions.Selector(f.Get("match"), "`match`", scope)
		r.overrides = append(r.overrides, override{match, p.parseTariff(f, r.tariff, r.shape, scope)})
		matches = append(matches, match)
	}
	if len(matches) > 0 {
		r.overrideIndex = p.indexer.Index(matches)
	}
}

// checkOverrides reports the overrides that can never hold. It may miss some.
func (p *parser) checkOverrides(r *Rule, nodes []*yaml.Node) {
	p.prover.Allow(proofShare * len(r.overrides))
	for i, o := range r.overrides {
		earlier := slices.IndexFunc(r.overrides[:i], func(e override) bool {
			return p.prover.Spent() || p.prover.Covers(e.match, o.match)
		})
		switch {
		case p.prover.Spent():
			return
		case earlier >= 0:
			p.Errorf(nodes[i], "this override can never hold, because the one on line %d takes all its requests first; move it above that one, or remove it", nodes[earlier].Line)
		case p.prover.Covers(r.unless, o.match):
			p.Errorf(nodes[i], "this override can never hold, because `unless` exempts all its requests; narrow one of them, or remove it")
		case len(r.match) > 0 && p.prover.Excludes(r.match, o.match):
			p.Errorf(nodes[i], "this override can never hold, because none of its requests fit the rule's `match`; widen that, or make it a rule of its own")
		}
	}
}

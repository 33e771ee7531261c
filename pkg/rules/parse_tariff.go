package rules

import (
	"slices"
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"

	"extauthz/internal/text"
	"extauthz/internal/yamltree"
	"extauthz/pkg/limit"
	"extauthz/pkg/rules/internal/attr"
	"extauthz/pkg/rules/internal/cond"
	"extauthz/pkg/rules/internal/rate"
)

// maxLimits bounds a list of limits, in a rule or in a claim.
const maxLimits = 16

var unitCost = &cost{fallback: 1}

// parseTariff reads the limit and cost of a rule or an override. What is left out stays as in t.
func (p *parser) parseTariff(f yamltree.Fields, t tariff, shape limit.Limit, scope *cond.Scope) tariff {
	if n := f.Get("limit"); n != nil {
		t.limits = p.parseLimits(n, shape, scope)
	}
	if s, ok := p.Word(f.Get("cost"), "`cost`"); ok {
		t.cost = p.parseCost(f.Get("cost"), s, scope)
	}
	return t
}

func (p *parser) parseLimits(n *yaml.Node, shape limit.Limit, scope *cond.Scope) *limits {
	all, items := &limits{}, p.Items(n, "`limit`")
	if len(items) > maxLimits {
		p.Errorf(n, "`limit` lists more than %d limits; write fewer", maxLimits)
		return all
	}
	for _, item := range items {
		if item.Kind != yaml.ScalarNode {
			p.Errorf(item, "a limit is one line of text; write one such as `100/minute`, or a list of them")
			continue
		}
		s, ok := p.Word(item, "a limit")
		from, last := attr.CutFallback(s)
		switch {
		case !ok:
		case from != "":
			all.read = append(all.read, readLimit{p.parseLimitSource(item, from, scope), p.parseFixedLimit(item, last, shape)})
		case rate.IsUnlimited(s) && len(items) > 1:
			p.Errorf(item, "`unlimited` is in a list of limits; write it alone, or remove it")
		default:
			all.fixed = mergeLimits(all.fixed, 0, p.parseFixedLimit(item, s, shape)...)
		}
	}
	all.fixed = slices.Clip(all.fixed)
	return all
}

// parseFixedLimit returns one limit, or none for "unlimited".
func (p *parser) parseFixedLimit(n *yaml.Node, s string, shape limit.Limit) []limit.Limit {
	if rate.IsUnlimited(s) {
		return nil
	}
	l, err := rate.ParseLimit(s, shape)
	if err == nil {
		return []limit.Limit{l}
	}
	if _, notAttribute := attr.Parse(s); notAttribute == nil {
		p.Errorf(n, "%s needs a limit for callers without it; write %s", text.Quote(s), text.Quote(s+" or 100/minute"))
	} else {
		p.Check(n, err)
	}
	return nil
}

func (p *parser) parseLimitSource(n *yaml.Node, s string, scope *cond.Scope) attr.Expression {
	e := p.conditions.Expression(n, s, scope)
	for _, a := range e {
		if !a.Source.MayBeLimit() {
			p.Errorf(n, "%s would let clients choose their own limit; read it from a `jwt`, `context` or `metadata` attribute, or use `overrides`", text.Quote(a.String()))
		}
	}
	return e
}

func (p *parser) parseCost(n *yaml.Node, s string, scope *cond.Scope) *cost {
	c := &cost{fallback: 1}
	from, last := attr.CutFallback(s)
	if strings.IndexFunc(last, unicode.IsLetter) == 0 { // an attribute, so there is no fallback
		from = s
	} else {
		var err error
		c.fallback, err = rate.ParseCount(last)
		p.Check(n, err)
	}
	if from != "" {
		c.from = p.conditions.Expression(n, from, scope)
	}
	for _, a := range c.from {
		if !a.Source.MayBeNumber() {
			p.Errorf(n, "%s is never a number; write a number or an attribute that holds one, or set `cost` in `overrides`", text.Quote(a.String()))
		}
	}
	return c
}

func (p *parser) checkLimited(r *Rule, f yamltree.Fields) {
	if len(r.writtenLimits()) == 0 && !r.LimitFromAttribute() {
		p.Errorf(f.Get("limit"), "the rule limits nobody; write a limit such as `100/minute`, here or in an override")
	}
}

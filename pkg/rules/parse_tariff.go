package rules

import (
	"slices"
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"

	"extauthz/internal/text"
	"extauthz/pkg/limit"
)

// maxLimits bounds a list of limits, in a rule or in a claim.
const maxLimits = 16

var unitCost = &cost{fallback: 1}

// parseTariff reads the limit and cost of a rule or an override. What is left out stays as in t.
func (p *parser) parseTariff(r *Rule, f fieldSet, t tariff) tariff {
	if n := f.get("limit"); n != nil {
		t.limits = p.parseLimits(n, r.shape)
	}
	if s, ok := p.word(f.get("cost"), "`cost`"); ok {
		t.cost = p.parseCost(f.get("cost"), s, r.match)
	}
	return t
}

func (p *parser) parseLimits(n *yaml.Node, shape limit.Limit) *limits {
	all, items := &limits{}, p.items(n, "`limit`")
	if len(items) > maxLimits {
		p.errorf(n, "`limit` lists more than %d limits; write fewer", maxLimits)
		return all
	}
	for _, item := range items {
		if item.Kind != yaml.ScalarNode {
			p.errorf(item, "a limit is one line of text; write one such as `100/minute`, or a list of them")
			continue
		}
		s, ok := p.word(item, "a limit")
		from, last := cutFallback(s)
		switch {
		case !ok:
		case from != "":
			all.read = append(all.read, readLimit{p.parseLimitSource(item, from), p.parseFixedLimit(item, last, shape)})
		case isUnlimited(s) && len(items) > 1:
			p.errorf(item, "`unlimited` is in a list of limits; write it alone, or remove it")
		default:
			all.fixed = mergeLimits(all.fixed, 0, p.parseFixedLimit(item, s, shape)...)
		}
	}
	all.fixed = slices.Clip(all.fixed)
	return all
}

// cutFallback splits "a or b or c" into "a or b" and "c".
func cutFallback(s string) (from, last string) {
	if found := orWord.FindAllStringIndex(s, -1); found != nil {
		at := found[len(found)-1]
		return s[:at[0]], s[at[1]:]
	}
	return "", s
}

// parseFixedLimit returns one limit, or none for "unlimited".
func (p *parser) parseFixedLimit(n *yaml.Node, s string, shape limit.Limit) []limit.Limit {
	if isUnlimited(s) {
		return nil
	}
	l, err := parseLimit(s, shape)
	if err == nil {
		return []limit.Limit{l}
	}
	if _, notAttribute := parseAttribute(s); notAttribute == nil {
		p.errorf(n, "%s needs a limit for callers without it; write %s", text.Quote(s), text.Quote(s+" or 100/minute"))
	} else {
		p.check(n, err)
	}
	return nil
}

func (p *parser) parseLimitSource(n *yaml.Node, s string) expression {
	e := p.parseExpression(n, s, patternScope{})
	for _, a := range e {
		if a.source != fromJWT && a.source != fromContext && a.source != fromMetadata {
			p.errorf(n, "%s would let clients choose their own limit; read it from a `jwt`, `context` or `metadata` attribute, or use `overrides`", text.Quote(a.String()))
		}
	}
	return e
}

func (p *parser) parseCost(n *yaml.Node, s string, scope selector) *cost {
	c := &cost{fallback: 1}
	from, last := cutFallback(s)
	if strings.IndexFunc(last, unicode.IsLetter) == 0 {
		from = s
	} else {
		var err error
		c.fallback, err = parseCount(last)
		p.check(n, err)
	}
	if from != "" {
		c.from = p.parseExpression(n, from, patternScope{rule: scope})
	}
	for _, a := range c.from {
		if a.source <= fromPath || a.source == fromIP || a.source == fromRoute || a.source == fromPrincipal {
			p.errorf(n, "%s is never a number; write a number or an attribute that holds one, or set `cost` in `overrides`", text.Quote(a.String()))
		}
	}
	return c
}

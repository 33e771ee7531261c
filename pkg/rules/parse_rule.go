package rules

import (
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"extauthz/internal/text"
	"extauthz/internal/yamltree"
	"extauthz/pkg/limit"
	"extauthz/pkg/rules/internal/attr"
	"extauthz/pkg/rules/internal/cond"
	"extauthz/pkg/rules/internal/rate"
)

const (
	defaultMaxDelay = 100 * time.Millisecond
	longestMaxDelay = time.Minute
)

// parseDefaults returns the rule that a file's rules start from.
func (p *parser) parseDefaults(n *yaml.Node) *Rule {
	r := &Rule{Response: defaultResponse, File: p.File()}
	p.parseShared(r, p.Fields(n, defaultsFields), &cond.Scope{})
	return r
}

func (p *parser) parseRule(n *yaml.Node, defaults *Rule) {
	before := p.Reports()
	f := p.Fields(n, ruleFields)
	if f == nil {
		return
	}
	r := new(*defaults)
	r.Index, r.Line = len(p.set.rules), n.Line
	p.set.rules = append(p.set.rules, r)

	p.parseName(r, n, f)
	scope := p.parseMatch(f)
	r.match = scope.Match
	p.parseShared(r, f, scope)
	r.exemptFirst = len(r.unless) > 0 && r.match.Costly() && !r.unless.Costly()
	r.key = p.parseKey(f.Get("key"), scope)
	r.shape = p.parseShape(f)
	if !f.Has("limit") {
		p.Errorf(n, "the rule has no `limit`; add one, such as `limit: 100/minute`")
	}
	r.tariff = p.parseTariff(f, tariff{&limits{}, unitCost}, r.shape, scope)
	overrides := p.Items(f.Get("overrides"), "`overrides`")
	p.parseOverrides(r, overrides, scope)
	r.Ban = p.parseBan(f.Get("ban"))
	p.parseAfterResponse(r, f)

	if p.Reports() == before { // the parts are sound, so see whether they make sense together
		p.checkLimited(r, f)
		p.checkOverrides(r, overrides)
	}
}

func (p *parser) parseName(r *Rule, n *yaml.Node, f yamltree.Fields) {
	name, ok := p.Word(f.Get("name"), "`name`")
	first := p.set.Rule(name)
	r.Name = name
	switch {
	case !f.Has("name"):
		p.Errorf(n, "the rule has no `name`; add one, such as `name: login`")
	case !ok:
	case !limit.ValidName(name):
		p.Errorf(f.Get("name"), "name %s cannot go in headers and metrics; write up to %d ASCII letters, digits, `-`, `_` and `.`", text.Quote(name), limit.MaxNameLength)
	case first != nil:
		p.Errorf(f.Get("name"), "name %s is taken by the rule at %s:%d; give each rule its own", text.Quote(name), first.File, first.Line)
	default:
		p.set.byName[strings.ToLower(name)] = r
	}
}

// parseMatch reads a rule's match, as the scope for its other fields.
func (p *parser) parseMatch(f yamltree.Fields) *cond.Scope {
	before := p.Reports()
	match := p.conditions.Selector(f.Get("match"), "`match`", &cond.Scope{})
	alreadyReported := f.Has("match") && f.Get("match") == nil
	return &cond.Scope{Match: match, Broken: alreadyReported || p.Reports() > before}
}

// parseShared reads the fields that both defaults and rules have.
func (p *parser) parseShared(r *Rule, f yamltree.Fields, scope *cond.Scope) {
	if n := f.Get("unless"); n != nil {
		r.unless = nil
		// An empty list is how a rule declines its file's default.
		if n.Kind != yaml.SequenceNode || len(n.Content) > 0 {
			r.unless = p.conditions.Selector(n, "`unless`", scope)
		}
	}
	if n := f.Get("on_error"); n != nil {
		r.OnError = limit.OnError(p.Choice(n, "`on_error`", limit.OnErrorNames[:]))
	}
	r.Shadow = p.Boolean(f.Get("shadow"), "`shadow`", r.Shadow)
	if n := f.Get("response"); n != nil {
		r.Response = p.parseResponse(n)
	}
}

func (p *parser) parseKey(n *yaml.Node, scope *cond.Scope) *key {
	k := &key{}
	for _, item := range p.Items(n, "`key`") {
		if s, ok := p.Word(item, "a part of `key`"); ok {
			k.parts = append(k.parts, p.conditions.Expression(item, s, scope))
		}
	}
	if len(k.parts) > maxKeyParts {
		p.Errorf(n, "`key` has more than %d parts; write fewer", maxKeyParts)
	}
	if slices.ContainsFunc(k.parts, attr.Expression.Routed) {
		return k // which no other rule can share
	}
	name := text.Join(k.parts, "\n")
	if p.keys[name] == nil {
		p.keys[name] = k
	}
	return p.keys[name]
}

// parseShape reads what all of a rule's limits share, but for the zone.
func (p *parser) parseShape(f yamltree.Fields) (shape limit.Limit) {
	shape.Algorithm = limit.Algorithm(p.Choice(f.Get("algorithm"), "`algorithm`", limit.AlgorithmNames[:]))
	if shape.Algorithm == limit.LeakyBucket {
		shape.MaxDelay = p.parseMaxDelay(f.Get("max_delay"))
	} else if _, ok := p.Word(f.Get("max_delay"), "`max_delay`"); ok {
		p.Errorf(f.Name("max_delay"), "`max_delay` does nothing here; write `algorithm: leaky_bucket`, or remove it")
	}
	return shape
}

func (p *parser) parseMaxDelay(n *yaml.Node) time.Duration {
	s, ok := p.Word(n, "`max_delay`")
	if !ok {
		return defaultMaxDelay
	}
	if s == "0" || s == "0s" || s == "0ms" {
		return 0
	}
	delay, err := ParseDuration(s)
	if p.Check(n, err) && delay > longestMaxDelay {
		p.Errorf(n, "`max_delay` is over a minute; write one below the timeout of Envoy's ext_authz filter")
	}
	return delay
}

func (p *parser) parseBan(n *yaml.Node) time.Duration {
	s, ok := p.Word(n, "`ban`")
	if !ok {
		return 0
	}
	ban, err := ParseDuration(s)
	p.Check(n, err)
	return ban
}

// ParseDuration reads a duration as rules write it: "15m", "1d", "minute", "1h30m", "2 weeks".
// A month is 30 days. The result is a whole number of milliseconds, from one to [limit.MaxWindow].
func ParseDuration(s string) (time.Duration, error) { return rate.ParseDuration(s) }

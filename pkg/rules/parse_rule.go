package rules

import (
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"extauthz/internal/text"
	"extauthz/pkg/limit"
)

const (
	defaultMaxDelay = 100 * time.Millisecond
	longestMaxDelay = time.Minute
	maxKeyParts     = 16
)

// parseDefaults returns the rule that a file's rules start from.
func (p *parser) parseDefaults(n *yaml.Node) *Rule {
	r := &Rule{Response: defaultResponse, File: p.files[p.file].Name}
	p.parseShared(r, p.fields(n, defaultsFields))
	return r
}

// parseShared reads the fields that both defaults and rules have.
func (p *parser) parseShared(r *Rule, f fieldSet) {
	if n := f.get("unless"); n != nil {
		// An empty list is how a rule declines its file's default.
		if r.unless = nil; n.Kind != yaml.SequenceNode || len(n.Content) > 0 {
			r.unless = p.parseSelector(n, "`unless`", r.match)
		}
	}
	if n := f.get("on_error"); n != nil {
		r.OnError = limit.OnError(p.choice(n, "`on_error`", limit.OnErrorNames[:]))
	}
	r.Shadow = p.boolean(f.get("shadow"), "`shadow`", r.Shadow)
	if n := f.get("response"); n != nil {
		r.Response = p.parseResponse(n)
	}
}

func (p *parser) parseRule(n *yaml.Node, defaults *Rule) {
	before := p.reports
	f := p.fields(n, ruleFields)
	if f == nil {
		return
	}
	r := new(Rule)
	*r = *defaults
	r.Index, r.Line = len(p.set.rules), n.Line
	p.set.rules = append(p.set.rules, r)
	p.parseName(r, n, f)

	clear(p.routed)
	beforeMatch := p.reports
	r.match = p.parseSelector(f.get("match"), "`match`", nil)
	// What a broken match fails to offer is not a mistake of its own.
	p.brokenMatch = p.reports > beforeMatch || f.has("match") && f.get("match") == nil
	p.parseShared(r, f)
	r.exemptFirst = len(r.unless) > 0 && r.match.dearest() >= fromQuery && r.unless.dearest() < fromQuery
	r.key = p.parseKey(f.get("key"), r.match)
	p.parseShape(r, f)
	if !f.has("limit") {
		p.errorf(n, "the rule has no `limit`; add one, such as `limit: 100/minute`")
	}
	r.tariff = p.parseTariff(r, f, tariff{&limits{}, unitCost})
	overrides := p.items(f.get("overrides"), "`overrides`")
	p.parseOverrides(r, overrides)
	if s, ok := p.word(f.get("ban"), "`ban`"); ok {
		var err error
		r.Ban, err = ParseDuration(s)
		p.check(f.get("ban"), err)
	}
	p.parseAfterResponse(r, f)
	if p.brokenMatch = false; p.reports == before {
		p.checkLimited(r, f)
		p.checkOverrides(r, overrides)
	}
}

func (p *parser) parseName(r *Rule, n *yaml.Node, f fieldSet) {
	name, ok := p.word(f.get("name"), "`name`")
	first := p.set.Rule(name)
	switch r.Name = name; {
	case !f.has("name"):
		p.errorf(n, "the rule has no `name`; add one, such as `name: login`")
	case !ok:
	case !limit.ValidName(name):
		p.errorf(f.get("name"), "name %s cannot go in headers and metrics; write up to %d ASCII letters, digits, `-`, `_` and `.`", text.Quote(name), limit.MaxNameLength)
	case first != nil:
		p.errorf(f.get("name"), "name %s is taken by the rule at %s:%d; give each rule its own", text.Quote(name), first.File, first.Line)
	default:
		p.set.byName[strings.ToLower(name)] = r
	}
}

func (p *parser) parseKey(n *yaml.Node, scope selector) *key {
	k, scoped := &key{}, false
	for _, item := range p.items(n, "`key`") {
		if s, ok := p.word(item, "a part of `key`"); ok {
			e := p.parseExpression(item, s, patternScope{rule: scope})
			k.parts, scoped = append(k.parts, e), scoped || slices.ContainsFunc(e, (*attribute).isRouted)
		}
	}
	if len(k.parts) > maxKeyParts {
		p.errorf(n, "`key` has more than %d parts; write fewer", maxKeyParts)
	}
	if scoped {
		return k
	}
	return intern(p.keys, join(k.parts, "\n"), k)
}

func intern[T any](known map[string]*T, text string, fresh *T) *T {
	if known[text] == nil {
		known[text] = fresh
	}
	return known[text]
}

// parseShape reads what all of a rule's limits share.
func (p *parser) parseShape(r *Rule, f fieldSet) {
	r.shape.Algorithm = limit.Algorithm(p.choice(f.get("algorithm"), "`algorithm`", limit.AlgorithmNames[:]))
	switch r.shape.Algorithm {
	case limit.Calendar:
		r.shape.Zone = p.zone
	case limit.LeakyBucket:
		r.shape.MaxDelay = defaultMaxDelay
	}
	n := f.get("max_delay")
	s, ok := p.word(n, "`max_delay`")
	switch {
	case !ok:
	case r.shape.Algorithm != limit.LeakyBucket:
		p.errorf(f.name("max_delay"), "`max_delay` does nothing here; write `algorithm: leaky_bucket`, or remove it")
	case s == "0" || s == "0s" || s == "0ms":
		r.shape.MaxDelay = 0
	default:
		var err error
		if r.shape.MaxDelay, err = ParseDuration(s); p.check(n, err) && r.shape.MaxDelay > longestMaxDelay {
			p.errorf(n, "`max_delay` is over a minute; write one below the timeout of Envoy's ext_authz filter")
		}
	}
}

func (p *parser) parseOverrides(r *Rule, nodes []*yaml.Node) {
	var matches []selector
	for _, n := range nodes {
		f := p.fields(n, overrideFields)
		if f == nil {
			continue
		}
		if !f.has("match") {
			p.errorf(n, "the override has no `match`; add one that says whom it is for")
		}
		if !f.has("limit") && !f.has("cost") {
			p.errorf(n, "the override changes nothing; add a `limit`, a `cost` or both")
		}
		o := override{p.parseSelector(f.get("match"), "`match`", r.match), p.parseTariff(r, f, r.tariff)}
		r.overrides, matches = append(r.overrides, o), append(matches, o.match)
	}
	if len(matches) > 0 {
		r.overrideIndex = newIndex(matches)
	}
}

func (p *parser) checkLimited(r *Rule, f fieldSet) {
	if !slices.ContainsFunc(r.tariffs(), func(t tariff) bool { return len(t.limits.fixed)+len(t.limits.read) > 0 }) {
		p.errorf(f.get("limit"), "the rule limits nobody; write a limit such as `100/minute`, here or in an override")
	}
}

func (s selector) dearest() (dearest source) {
	for _, c := range s {
		if len(c) > 0 {
			dearest = max(dearest, c[len(c)-1].subject.dearest())
		}
	}
	return dearest
}

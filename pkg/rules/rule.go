package rules

import (
	"slices"
	"time"

	"extauthz/pkg/limit"
)

// A Rule is one entry of a rules file, with its file's defaults filled in.
type Rule struct {
	limit.Policy
	// Index is the rule's position in [Set.Rules].
	Index int
	// File and Line say where the rule starts.
	File          string
	Line          int
	Response      Response
	AfterResponse AfterResponse

	match, unless selector // an empty match takes every request; an empty unless, none
	exemptFirst   bool     // unless is cheap to judge, and may spare parsing something for match
	key           *key
	shape         limit.Limit // what all the rule's limits share
	tariff        tariff
	overrides     []override
	overrideIndex *index
}

// A tariff is what a caller may spend, and what a request costs.
type tariff struct {
	limits *limits
	cost   *cost
}

// An override is a tariff for some requests. What it leaves out is the rule's own.
type override struct {
	match selector
	tariff
}

// limits is the limit field. With neither kind of entry it is unlimited.
type limits struct {
	fixed []limit.Limit // no two with the same window
	read  []readLimit
}

// A readLimit is a limit that an attribute holds.
type readLimit struct {
	from     expression
	fallback []limit.Limit // one, or none for unlimited
}

// A cost is the number that an attribute holds, if from is not empty, or else the fallback.
type cost struct {
	from     expression
	fallback int64
}

// tariffs returns the rule's own tariff, then each override's.
func (r *Rule) tariffs() []tariff {
	all := []tariff{r.tariff}
	for _, o := range r.overrides {
		all = append(all, o.tariff)
	}
	return all
}

// Limits returns a limit for each distinct counter that the file names for this rule.
// The rule's own come first, then those that only overrides have.
func (r *Rule) Limits() []limit.Limit {
	var all []limit.Limit
	seen := map[time.Duration]bool{}
	add := func(list []limit.Limit) {
		for _, l := range list {
			if !seen[l.Window] {
				all, seen[l.Window] = append(all, l), true
			}
		}
	}
	for _, t := range r.tariffs() {
		add(t.limits.fixed)
		for _, l := range t.limits.read {
			add(l.fallback)
		}
	}
	return all
}

// LimitFromAttribute reports whether a request can bring its own limit,
// and so have counters that [Rule.Limits] does not list.
func (r *Rule) LimitFromAttribute() bool {
	return slices.ContainsFunc(r.tariffs(), func(t tariff) bool { return len(t.limits.read) > 0 })
}

// LimitFor returns a limit that names the rule's counter for a window.
// Its N is the file's for that window, or zero if the file has none.
func (r *Rule) LimitFor(window time.Duration) limit.Limit {
	for _, l := range r.Limits() {
		if l.Window == window {
			return l
		}
	}
	l := r.shape
	l.Window = window
	return l
}

// Attributes returns, sorted, every attribute that the rule reads, without
// functions or masks: "header.x-api-key", "ip", "jwt.plan".
func (r *Rule) Attributes() []string {
	expressions := slices.Clone(r.key.parts)
	selectors := []selector{r.match, r.unless}
	for _, o := range r.overrides {
		selectors = append(selectors, o.match)
	}
	for _, c := range slices.Concat(slices.Concat(selectors...)...) {
		expressions = append(expressions, c.subject)
	}
	for _, t := range r.tariffs() {
		expressions = append(expressions, t.cost.from)
		for _, l := range t.limits.read {
			expressions = append(expressions, l.from)
		}
	}
	var names []string
	for _, a := range slices.Concat(expressions...) {
		names = append(names, a.bareName())
	}
	slices.Sort(names)
	return slices.Compact(names)
}

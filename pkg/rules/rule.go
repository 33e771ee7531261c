package rules

import (
	"slices"
	"time"

	"extauthz/pkg/limit"
	"extauthz/pkg/rules/internal/attr"
	"extauthz/pkg/rules/internal/cond"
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

	match, unless cond.Selector // an empty match takes every request; an empty unless, none
	exemptFirst   bool          // unless is cheap to judge, and may spare parsing something for match
	key           *key
	shape         limit.Limit // what all the rule's limits share
	tariff        tariff
	overrides     []override
	overrideIndex *cond.Index
}

// A tariff is what a caller may spend, and what a request costs.
type tariff struct {
	limits *limits
	cost   *cost
}

// An override is a tariff for some requests. What it leaves out is the rule's own.
type override struct {
	match cond.Selector
	tariff
}

// limits is the limit field. With neither kind of entry it is unlimited.
type limits struct {
	fixed []limit.Limit // no two with the same window
	read  []readLimit
}

// A readLimit is a limit that an attribute holds.
type readLimit struct {
	from     attr.Expression
	fallback []limit.Limit // one, or none for unlimited
}

// A cost is the number that an attribute holds, if from is not empty, or else the fallback.
type cost struct {
	from     attr.Expression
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

// writtenLimits returns every limit that the file names for this rule, fallbacks too.
func (r *Rule) writtenLimits() (all []*limit.Limit) {
	add := func(list []limit.Limit) {
		for i := range list {
			all = append(all, &list[i])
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

// Limits returns a limit for each distinct counter that the file names for this rule.
// The rule's own come first, then those that only overrides have.
func (r *Rule) Limits() []limit.Limit {
	var all []limit.Limit
	seen := map[time.Duration]bool{}
	for _, l := range r.writtenLimits() {
		if !seen[l.Window] {
			seen[l.Window] = true
			all = append(all, *l)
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
	all := slices.Concat(r.key.parts...)
	all = append(all, r.match.Attributes()...)
	all = append(all, r.unless.Attributes()...)
	for _, o := range r.overrides {
		all = append(all, o.match.Attributes()...)
	}
	for _, t := range r.tariffs() {
		all = append(all, t.cost.from...)
		for _, l := range t.limits.read {
			all = append(all, l.from...)
		}
	}
	var names []string
	for _, a := range all {
		names = append(names, a.BareName())
	}
	slices.Sort(names)
	return slices.Compact(names)
}

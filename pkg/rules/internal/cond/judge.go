package cond

import "extauthz/pkg/rules/internal/attr"

// A Truth says under which of a request's readings something holds.
type Truth uint8

// The truths: under none, some or all.
const (
	No Truth = iota
	Maybe
	Yes
)

// A Verdict is a range of truths. Its ends differ only if a problem hides an attribute.
type Verdict struct {
	Least, Most Truth
	Problem     *attr.Problem
}

// Open reports whether the answer hangs on the problem.
func (v Verdict) Open() bool { return v.Least != v.Most }

func (v Verdict) and(w Verdict) Verdict {
	return Verdict{min(v.Least, w.Least), min(v.Most, w.Most), v.blame(w)}
}

func (v Verdict) or(w Verdict) Verdict {
	return Verdict{max(v.Least, w.Least), max(v.Most, w.Most), v.blame(w)}
}

// blame picks the problem of two verdicts that are combined. The client's fault
// comes first, or a client could have a rule skipped by adding another.
func (v Verdict) blame(w Verdict) *attr.Problem {
	if !v.Open() || w.Open() && w.Problem.Invalid {
		return w.Problem
	}
	return v.Problem
}

// Judge says how far the selector holds for a request. An empty one never does.
func (s Selector) Judge(r *attr.Reader) (v Verdict) {
	for _, c := range s {
		v = v.or(c.judge(r))
		if v.Least == Yes {
			break
		}
	}
	return v
}

func (c clause) judge(r *attr.Reader) Verdict {
	v := Verdict{Least: Yes, Most: Yes}
	for _, one := range c {
		v = v.and(one.judge(r))
		if v.Most == No {
			break
		}
	}
	return v
}

func (c *condition) judge(r *attr.Reader) Verdict {
	best, worst := No, Yes // of how the readings fit
	absent, p := r.Each(c.subject, attr.Extra, func(term int, v *attr.Reading) bool {
		fit := c.tests[term].judge(r, v)
		best = max(best, fit)
		// An extra reading can only make a condition possible. One that does not fit does so for a negated condition.
		if v.Role != attr.Extra || c.negated {
			worst = min(worst, fit)
		}
		return true
	})
	if p != nil {
		return Verdict{No, Yes, p}
	}
	t := truthOf(worst == Yes && !absent, best != No)
	if c.negated {
		t = Yes - t
	}
	return Verdict{Least: t, Most: t}
}

// judge is Maybe for a value that fits only if letter case is ignored.
func (t *test) judge(r *attr.Reader, v *attr.Reading) (best Truth) {
	for _, member := range v.Members {
		if t.judge(r, &attr.Reading{Cased: member, Canonical: member}) == Yes {
			return Yes
		}
	}
	if v.Members == nil {
		t.eachCandidate(r, v, func(l *literal) bool {
			best = max(best, l.fits(&r.Arena, t.attribute, v))
			return best != Yes
		})
	}
	return best
}

func truthOf(must, may bool) Truth {
	switch {
	case must:
		return Yes
	case may:
		return Maybe
	}
	return No
}

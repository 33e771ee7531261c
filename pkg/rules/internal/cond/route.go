package cond

import (
	"iter"

	"extauthz/pkg/rules/internal/attr"
	"extauthz/pkg/rules/internal/urlpath"
)

// Patterns implements [attr.Router].
func (s Selector) Patterns() iter.Seq[*urlpath.Pattern] {
	return func(yield func(*urlpath.Pattern) bool) {
		for _, c := range s {
			t := c.pathTest()
			if t == nil {
				continue
			}
			for i := range t.literals {
				if pattern := t.literals[i].pattern; pattern != nil && !yield(pattern) {
					return
				}
			}
		}
	}
}

// pathTest returns the test that has the clause's path patterns, or nil.
func (c clause) pathTest() *test {
	for _, one := range c {
		if !one.negated && len(one.tests) == 1 && one.subject[0].Source == attr.FromPath {
			return &one.tests[0]
		}
	}
	return nil
}

// Route implements [attr.Router]. Under each reading of the path, every
// pattern that may match gives a value, up to the first that must.
func (s Selector) Route(r *attr.Reader, a *attr.Attribute) attr.Values {
	// The clauses are judged first, since nothing else can be read while collecting.
	holds := make([]Truth, 0, 8) // on the stack, for most rules
	if len(s) == 1 {
		holds = append(holds, Yes) // there is no other to choose
	} else {
		for _, c := range s {
			holds = append(holds, c.judge(r).Most)
		}
	}
	found, spellings := r.Collect(a), r.Spellings()
	for p := range spellings {
		for i, c := range s {
			if holds[i] == No {
				continue
			}
			if c.route(r, &spellings[p], found) == Yes && holds[i] == Yes {
				break
			}
		}
	}
	return found.Finish()
}

// route collects the clause's patterns that may match a path, up to the first that must. It returns how the last one fits.
func (c clause) route(r *attr.Reader, path *attr.Reading, found *attr.Collector) (last Truth) {
	t := c.pathTest()
	if t == nil {
		return No
	}
	t.eachCandidate(r, path, func(l *literal) bool {
		if l.pattern == nil {
			return true
		}
		if fit := l.fits(&r.Arena, t.attribute, path); fit != No {
			found.Matched(l.pattern, path.Cased)
			last = fit
		}
		return last != Yes
	})
	return last
}

package replay

// columns is the widest that a chart gets.
const columns = 60

// widenings take a step from a second through 2s, 10s, 30s, 1m, 2m, 10m, 30m, 1h, 2h, 6h and 12h to a day.
// After that it doubles.
var widenings = [...]int64{2, 5, 3, 2, 2, 5, 3, 2, 2, 3, 2, 2}

// A timeline counts each rule's denials in steps of time, which widen as the log goes on.
type timeline struct {
	step    int64 // in milliseconds
	widened int
	// first and last are the steps reached so far, counted from the epoch. last is -1 before any.
	first, last int64
	counts      [][columns]int64
}

func newTimeline(rules int) *timeline {
	return &timeline{step: 1000, last: -1, counts: make([][columns]int64, rules)}
}

// reach moves on to a time, which is never before the last.
func (t *timeline) reach(now int64) {
	if t.last < 0 {
		t.first = now / t.step
	}
	for now/t.step-t.first >= columns {
		t.widen()
	}
	t.last = now / t.step
}

func (t *timeline) widen() {
	factor := int64(2)
	if t.widened < len(widenings) {
		factor = widenings[t.widened]
	}
	for rule, narrow := range t.counts {
		var wide [columns]int64
		for i, count := range narrow {
			wide[(t.first+int64(i))/factor-t.first/factor] += count
		}
		t.counts[rule] = wide
	}
	t.step, t.first, t.widened = t.step*factor, t.first/factor, t.widened+1
}

func (t *timeline) add(rule int) { t.counts[rule][t.last-t.first]++ }

func (t *timeline) series(rule int) []int64 { return t.counts[rule][:t.last-t.first+1] }

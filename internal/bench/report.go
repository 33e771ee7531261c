package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// A figure is something that a run measures.
type figure struct {
	name       string
	moreIsBest bool
}

var (
	decisions  = &figure{"Decisions/s", true}
	requests   = &figure{"Requests/s", true}
	lines      = &figure{"Lines/s", true}
	p50        = &figure{"Median latency, µs", false}
	p99        = &figure{"p99 latency, µs", false}
	limiterCPU = &figure{"Limiter CPU per decision, µs", false}
	redisCPU   = &figure{"Redis CPU per decision, µs", false}
	totalCPU   = &figure{"Limiter plus Redis CPU per request, µs", false}
	memory     = &figure{"Peak resident memory, MB", false}
	redisBytes = &figure{"Redis bytes", false}
	runTime    = &figure{"Run time, ms", false}
)

// figures is what one run measured.
type figures map[*figure]float64

func (fs figures) String() string {
	var parts []string
	for _, f := range []*figure{decisions, requests, runTime, p99, limiterCPU, redisCPU, memory} {
		if name, unit, _ := strings.Cut(f.name, ","); fs[f] > 0 {
			parts = append(parts, strings.TrimSuffix(name, " per decision")+" "+format(fs[f])+unit)
		}
	}
	return strings.Join(parts, ", ")
}

// results holds the rounds of each run that never failed.
type results map[run][]figures

// series returns a run's figure in each round.
func (rs results) series(r run, f *figure) (values []float64) {
	for _, round := range rs[r] {
		if v, ok := round[f]; ok {
			values = append(values, v)
		}
	}
	return values
}

// median sorts values, and returns NaN if there are none.
func median(values []float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	slices.Sort(values)
	return (values[len(values)/2] + values[(len(values)-1)/2]) / 2
}

// sides returns a row's two figures.
func (rs results) sides(r row) (our, other float64) {
	return median(rs.series(run{r.workload, ours}, r.figure)), median(rs.series(r.other, r.figure))
}

// ratio compares a row's two figures round by round. A shared machine changes speed from one minute
// to the next, so two medians may come from what are in effect two machines.
func (rs results) ratio(r row) float64 {
	our, other := rs.series(run{r.workload, ours}, r.figure), rs.series(r.other, r.figure)
	ratios := make([]float64, min(len(our), len(other)))
	for i := range ratios {
		ratios[i] = our[i] / other[i]
	}
	return median(ratios)
}

func markdown(rows []row, rs results) string {
	text := "| Workload | Figure | extauthz | Other | The other is | Ratio | Must | Aim | Result |\n|---|---|--:|--:|---|--:|--:|--:|---|\n"
	for _, r := range rows {
		our, other := rs.sides(r)
		cells, score := []string{r.label, r.figure.name, format(our), "", "", ""}, our
		if r.other.workload != nil {
			score = rs.ratio(r)
			cells[3], cells[4], cells[5] = format(other), string(r.other.server), format(score)
			if r.other.server == ours {
				cells[4] = r.other.String()
			}
		}
		result := r.judge(score)
		if rs[run{r.workload, ours}] == nil || (r.other.workload != nil && rs[r.other] == nil) {
			result = "**run failed**"
		}
		text += "| " + strings.Join(append(cells, r.target(r.must), r.target(r.aim), result), " | ") + " |\n"
	}
	return text
}

func (r row) judge(score float64) string {
	meets := func(target float64) bool {
		return target != 0 && (score == target || score > target == r.figure.moreIsBest)
	}
	switch {
	case r.must == 0 || math.IsNaN(score):
		return ""
	case meets(r.aim):
		return "aim met"
	case meets(r.must):
		return "must met"
	}
	return "**missed**"
}

func (r row) target(t float64) string {
	switch {
	case t == 0:
		return ""
	case r.figure.moreIsBest:
		return english.Sprint("≥ ", t)
	}
	return english.Sprint("≤ ", t)
}

var english = message.NewPrinter(language.English)

// format writes a figure for people, and "-" for one that could not be had.
func format(v float64) string {
	switch {
	case math.IsNaN(v) || math.IsInf(v, 0):
		return "-"
	case v >= 100 || v == math.Trunc(v):
		return english.Sprintf("%.0f", v)
	case v >= 10:
		return fmt.Sprintf("%.1f", v)
	}
	return fmt.Sprintf("%.2f", v)
}

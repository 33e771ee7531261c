package main

import (
	"errors"
	"fmt"
	"html"
	"os"
	"slices"
)

// The chart has no background. These colours have a contrast above 4 on white and on near-black alike.
const (
	ourColour   = "#2f7ed8"
	otherColour = "#757d87"
)

// saveChart draws a pair of bars for each row that sets our throughput against another server's
// under the same workload.
func saveChart(path string, rows []row, rs results) error {
	const width, left, longest, top, pitch, bar = 800, 300, 360, 40, 44, 15
	most := 0.0
	rows = slices.DeleteFunc(slices.Clone(rows), func(r row) bool {
		our, other := rs.sides(r)
		if !r.figure.moreIsBest || r.other.workload != r.workload || !(our > 0 && other > 0) {
			return true
		}
		most = max(most, our, other)
		return false
	})
	if len(rows) == 0 {
		return errors.New("-chart: no row sets our throughput against another server's")
	}

	other := string(rows[0].other.server)
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img"`+
		` font-family="system-ui, sans-serif" font-size="13" fill="%s">`+"\n<title>Decisions a second: extauthz and %s</title>\n",
		width, top+pitch*len(rows), otherColour, other)
	label := func(y int, text string) {
		svg = fmt.Appendf(svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`+"\n", left-12, y, html.EscapeString(text))
	}
	box := func(x, y int, length float64, colour, text string) {
		svg = fmt.Appendf(svg, `<g fill="%s"><rect x="%d" y="%d" width="%.1f" height="%d" rx="2"/><text x="%.1f" y="%d">%s</text></g>`+"\n",
			colour, x, y, length, bar, float64(x)+length+6, y+12, text)
	}
	label(18, "Decisions a second")
	box(left, 6, bar, ourColour, string(ours))
	box(left+110, 6, bar, otherColour, other)
	for i, r := range rows {
		our, other := rs.sides(r)
		y := top + i*pitch
		label(y+bar+5, r.label)
		box(left, y, our/most*longest, ourColour, fmt.Sprintf("%s (%.1f×)", format(our), rs.ratio(r)))
		box(left, y+bar+2, other/most*longest, otherColour, format(other))
	}
	return os.WriteFile(path, append(svg, "</svg>\n"...), 0o644)
}

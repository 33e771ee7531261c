package admin

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
)

// String lays the standing out for a terminal.
func (s *Standing) String() string {
	var blocks []string
	for _, caller := range s.Callers {
		blocks = append(blocks, fmt.Sprintf("rule %s, id %s: %s\n%s", s.Rule, caller.ID, caller.state(), caller.table()))
	}
	if len(s.Notes) > 0 {
		blocks = append(blocks, strings.Join(s.Notes, "\n")+"\n")
	}
	return strings.Join(blocks, "\n")
}

func (c Caller) state() string {
	if c.BannedSeconds > 0 {
		return "banned for " + span(c.BannedSeconds)
	}
	return "not banned"
}

func (c Caller) table() string {
	if len(c.Counters) == 0 {
		return ""
	}
	var b strings.Builder // which never fails
	w := tabwriter.NewWriter(&b, 0, 0, 3, ' ', 0)
	row := func(cells ...string) { _, _ = fmt.Fprintln(w, "  "+strings.Join(cells, "\t")) }
	row("LIMIT", "USED", "REMAINING", "MORE IN", "STATE")
	for _, n := range c.Counters {
		row(cmp.Or(n.Limit, "?/"+n.Window), number(n.Used), number(n.Remaining), cmp.Or(span(n.ResetSeconds), "-"), n.state())
	}
	_ = w.Flush()
	return b.String()
}

func (c Counter) state() string {
	switch {
	case c.isFull():
		return "full for " + span(c.WaitSeconds)
	case c.Remaining != nil && *c.Remaining > 0:
		return "has room"
	}
	return "-"
}

func number(n *int64) string {
	if n == nil {
		return "-"
	}
	return strconv.FormatInt(*n, 10)
}

// span spells seconds as "1d2h" or "14m59s", and zero as nothing.
func span(seconds int64) (text string) {
	for i, unit := range []int64{86400, 3600, 60, 1} {
		if seconds >= unit {
			text, seconds = fmt.Sprintf("%s%d%c", text, seconds/unit, "dhms"[i]), seconds%unit
		}
	}
	return text
}

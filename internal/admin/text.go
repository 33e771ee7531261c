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
	rows := "  LIMIT\tUSED\tREMAINING\tMORE IN\tSTATE\n"
	for _, n := range c.Counters {
		state := "-"
		switch {
		case n.isFull():
			state = "full for " + span(n.WaitSeconds)
		case n.Remaining != nil && *n.Remaining > 0:
			state = "has room"
		}
		rows += fmt.Sprintf("  %s\t%s\t%s\t%s\t%s\n", cmp.Or(n.Limit, "?/"+n.Window), number(n.Used), number(n.Remaining), cmp.Or(span(n.ResetSeconds), "-"), state)
	}
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 3, ' ', 0)
	_, _ = w.Write([]byte(rows)) // a Builder never fails
	_ = w.Flush()
	return b.String()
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

package monitor

import (
	"context"
	"sync/atomic"
	"time"

	"extauthz/internal/engine"
	"extauthz/pkg/limit"
)

// The denial log's allowance. Each rule has its own, so that a flood on one leaves room for the others.
const (
	logPeriod      = 10 * time.Second
	linesPerRule   = 5
	linesPerPeriod = 30
)

// A denial is a line for the log. It holds none of the caller's text.
type denial struct {
	engine.Result
	id    limit.ID
	known bool // whether there is an id
}

// A denialLog passes a sample of denials to the goroutine that writes them, so no Check waits for a disk or a pipe.
type denialLog struct {
	lines  chan denial
	logged atomic.Int32
}

// offer reports whether the denial will be logged.
func (l *denialLog) offer(t *tally, d denial) bool {
	if claim(&t.logged, linesPerRule) && claim(&l.logged, linesPerPeriod) {
		select {
		case l.lines <- d:
			return true
		default:
		}
	}
	return false
}

// claim takes one of an allowance. Once that is spent it only reads, which costs other cores nothing.
func claim(used *atomic.Int32, allowance int32) bool {
	return used.Load() < allowance && used.Add(1) <= allowance
}

func (m *Monitor) logDenials(ctx context.Context) {
	period := time.NewTicker(logPeriod)
	defer period.Stop()
	for {
		select {
		case d := <-m.denials.lines:
			m.logDenial(d)
		case <-period.C:
			m.flushDenials()
			for _, t := range m.currentTable().tallies {
				t.logged.Store(0)
			}
			m.denials.logged.Store(0)
		case <-ctx.Done():
			return
		}
	}
}

// flushDenials writes the lines that are waiting, and says how many denials got none.
func (m *Monitor) flushDenials() {
	for {
		select {
		case d := <-m.denials.lines:
			m.logDenial(d)
		default:
			if n := m.stripes.sum(func(s *stripe) uint64 { return s.omitted.Swap(0) }); n > 0 {
				m.Log.Info("more denials were not logged", "count", n)
			}
			return
		}
	}
}

func (m *Monitor) logDenial(d denial) {
	attributes := []any{"rule", d.Rule.Name, "verdict", d.Verdict.String()}
	if d.known {
		attributes = append(attributes, "id", d.id.String())
	}
	switch {
	case d.Reason != "":
		attributes = append(attributes, "reason", d.Reason)
	case d.Wait == limit.Never:
		attributes = append(attributes, "wait", "never")
	default:
		attributes = append(attributes, "wait", d.Wait.Round(time.Millisecond).String())
	}
	m.Log.Info("denial", attributes...)
}

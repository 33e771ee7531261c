// Package limit holds the words that rules and stores share: a request owes
// [Charge] values, each under some [Limit], and gets one [Decision].
package limit

import (
	"strconv"
	"time"
)

// Lengths of the long units. Under [Calendar], a window of exactly a minute, an
// hour, a Day, a Week or a Month names that unit of the calendar.
const (
	Day   = 24 * time.Hour
	Week  = 7 * Day
	Month = 30 * Day
	Year  = 365 * Day
)

// The range in which the algorithms are exact.
const (
	// MaxCount bounds a limit's number, its burst and a cost.
	MaxCount = 1_000_000_000_000
	// MaxWindow bounds a window and a ban.
	MaxWindow = Year + Day
)

// An Algorithm is a way of counting. The zero value is [Sliding].
type Algorithm uint8

// The algorithms.
const (
	// Sliding admits at most N in any window.
	Sliding Algorithm = iota
	// Fixed admits N per window, which starts at the first hit.
	Fixed
	// Calendar admits N per clock minute, hour, day, week (from Monday) or month.
	Calendar
	// TokenBucket refills steadily, and lets a burst be spent at once.
	TokenBucket
	// LeakyBucket spaces requests evenly, holding them for their turn.
	LeakyBucket
)

// AlgorithmNames lists the algorithms as rules files spell them, indexed by [Algorithm].
var AlgorithmNames = [...]string{"sliding", "fixed", "calendar", "token_bucket", "leaky_bucket"}

func (a Algorithm) String() string { return AlgorithmNames[a] }

// A Limit is N units of cost per Window.
type Limit struct {
	Algorithm Algorithm
	// N may be zero, which blocks every request.
	N int64
	// Window is a whole number of milliseconds, from one to [MaxWindow].
	Window time.Duration
	// Burst is the size of a [TokenBucket]. Zero means N.
	Burst int64
	// MaxDelay is the longest that a [LeakyBucket] holds a request.
	MaxDelay time.Duration
	// Zone is where a [Calendar] hangs. Nil means UTC.
	Zone *time.Location
}

// Capacity is the most that can be spent at once.
func (l Limit) Capacity() int64 {
	if l.Algorithm == TokenBucket && l.Burst > 0 && l.N > 0 {
		return l.Burst
	}
	return l.N
}

// String spells the limit as a rules file would: "100/minute", "5/10s", "10/second burst 50".
func (l Limit) String() string {
	s := strconv.FormatInt(l.N, 10) + "/" + spellWindow(l.Window)
	if l.Capacity() != l.N {
		s += " burst " + strconv.FormatInt(l.Burst, 10)
	}
	return s
}

var unitNames = map[time.Duration]string{
	time.Second: "second", time.Minute: "minute", time.Hour: "hour",
	Day: "day", Week: "week", Month: "month", Year: "year",
}

func spellWindow(d time.Duration) string {
	if name, ok := unitNames[d]; ok {
		return name
	}
	return string(AppendDuration(nil, d))
}

// AppendDuration appends d in the largest unit that divides it: "90s", "15m", "30d".
func AppendDuration(b []byte, d time.Duration) []byte {
	unit, suffix := time.Millisecond, "ms"
	switch {
	case d%Day == 0:
		unit, suffix = Day, "d"
	case d%time.Hour == 0:
		unit, suffix = time.Hour, "h"
	case d%time.Minute == 0:
		unit, suffix = time.Minute, "m"
	case d%time.Second == 0:
		unit, suffix = time.Second, "s"
	}
	return append(strconv.AppendInt(b, int64(d/unit), 10), suffix...)
}

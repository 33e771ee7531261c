// Package rate reads the numbers of the rules language: limits, durations, counts and costs.
// Its errors say what to write.
package rate

import (
	"fmt"
	"strings"
	"time"

	"extauthz/internal/text"
	"extauthz/pkg/limit"
)

// IsUnlimited reports whether s is the word that stands in place of a limit for no limit.
func IsUnlimited(s string) bool { return strings.EqualFold(strings.TrimSpace(s), "unlimited") }

// ParseLimit reads "100/minute", "5 per 10s" or "10/second burst 50" into a limit of the given shape.
func ParseLimit(s string, shape limit.Limit) (limit.Limit, error) {
	l := shape
	rate, burst, hasBurst := strings.Cut(strings.ToLower(s), "burst")
	count, window, ok := cutRate(rate)
	if !ok {
		return l, fmt.Errorf("%s is not a limit; write a number, a slash and a unit or duration, such as `100/minute` or `5/10s`", text.Quote(s))
	}
	if strings.Contains(window, "/") {
		return l, fmt.Errorf("%s looks like several limits; write them as a list, such as `[10/second, 100/hour]`", text.Quote(s))
	}
	var err error
	if l.N, err = ParseCount(count); err != nil {
		return l, err
	}
	var months bool
	if l.Window, months, err = parseSpan(strings.TrimRight(window, ", ")); err != nil {
		return l, err
	}
	if l.Algorithm == limit.Calendar && !isCalendarUnit(l.Window, months) {
		if l.N > 0 {
			return l, fmt.Errorf("%s does not fit `algorithm: calendar`; write a limit per `minute`, `hour`, `day`, `week` or `month`", text.Quote(s))
		}
		l.Window = time.Minute // zero blocks in any window
	}
	if hasBurst {
		l.Burst, err = parseBurst(burst, l.Algorithm)
	}
	return l, err
}

// cutRate splits "100/minute" or "100 requests per minute". It reports whether both sides are there.
func cutRate(rate string) (count, window string, ok bool) {
	count, window, ok = strings.Cut(rate, "/")
	if !ok {
		count, window, _ = strings.Cut(rate, "per")
	}
	count = trimNoun(count)
	return count, window, count != "" && strings.TrimSpace(window) != ""
}

// trimNoun drops the noun of "100 requests" or "100r".
func trimNoun(count string) string {
	count = strings.TrimSpace(count)
	for _, noun := range [...]string{"requests", "request", "reqs", "req", "r"} {
		if number, ok := strings.CutSuffix(count, noun); ok {
			return strings.TrimSpace(number)
		}
	}
	return count
}

func isCalendarUnit(window time.Duration, months bool) bool {
	switch window {
	case time.Minute, time.Hour, limit.Day, limit.Week:
		return true
	}
	return window == limit.Month && months
}

func parseBurst(s string, algorithm limit.Algorithm) (int64, error) {
	if algorithm != limit.TokenBucket {
		return 0, fmt.Errorf("`burst` does not fit `algorithm: %s`; write `algorithm: token_bucket`, or list two limits, such as `[50/second, 600/minute]`", algorithm)
	}
	burst, err := ParseCount(strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(s), "=")))
	if err == nil && burst == 0 {
		return 0, fmt.Errorf("a burst of %d admits nothing; write at least 1, or `0/s` to block", burst)
	}
	return burst, err
}

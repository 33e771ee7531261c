package rules

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"extauthz/internal/text"
	"extauthz/pkg/limit"
)

var (
	unitNames = []string{"second", "minute", "hour", "day", "week", "month", "year"}
	units     = map[string]time.Duration{
		"ms": time.Millisecond, "msec": time.Millisecond, "millisecond": time.Millisecond,
		"s": time.Second, "sec": time.Second, "second": time.Second,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
		"d": limit.Day, "day": limit.Day,
		"w": limit.Week, "wk": limit.Week, "week": limit.Week,
		"mo": limit.Month, "month": limit.Month,
		"y": limit.Year, "yr": limit.Year, "year": limit.Year,
	}
)

// ParseDuration reads a duration as rules write it: "15m", "1d", "minute", "1h30m", "2 weeks".
// A month is 30 days. The result is a whole number of milliseconds, from one to [limit.MaxWindow].
func ParseDuration(s string) (time.Duration, error) {
	d, _, err := parseSpan(s)
	return d, err
}

// parseSpan also reports whether the duration was given in months.
func parseSpan(s string) (d time.Duration, months bool, err error) {
	total := 0.0 // in milliseconds
	for rest, first := strings.ToLower(strings.TrimSpace(s)), true; first || rest != ""; first = false {
		var number, name string
		number, rest = cutWhile(rest, func(r rune) bool { return '0' <= r && r <= '9' || r == '.' })
		name, rest = cutWhile(rest, unicode.IsLetter)
		if number == "" && first && rest == "" {
			number = "1"
		}
		count, err := strconv.ParseFloat(number, 64)
		if err != nil || name == "" {
			return 0, false, fmt.Errorf("%s is not a duration; write a number and a unit, such as `30s`, `15m`, `2h` or `1d`", text.Quote(s))
		}
		unit, ok := units[name]
		if !ok && !strings.HasSuffix(name, "ss") {
			unit, ok = units[strings.TrimSuffix(name, "s")]
		}
		if !ok {
			return 0, false, fmt.Errorf("unknown unit %s; %s", text.Quote(name), text.Advise(name, unitNames))
		}
		total, months = total+count*float64(unit.Milliseconds()), unit == limit.Month
	}
	whole := math.Round(total)
	if whole < 1 || whole > float64(limit.MaxWindow.Milliseconds()) || math.Abs(total-whole) > 1e-4 {
		return 0, false, fmt.Errorf("duration %s is out of range; write whole milliseconds, from `1ms` to `366d`", text.Quote(s))
	}
	return time.Duration(whole) * time.Millisecond, months, nil
}

// cutWhile splits s after its leading runes that pass, and drops the spaces between the two.
func cutWhile(s string, pass func(rune) bool) (head, rest string) {
	rest = strings.TrimLeftFunc(s, pass)
	return s[:len(s)-len(rest)], strings.TrimSpace(rest)
}

// parseCount reads a whole number up to [limit.MaxCount]. Thousands may be set apart: "1,000", "1_000".
func parseCount(s string) (int64, error) {
	digits := s
	if !text.IsNumber(s) {
		groups := strings.FieldsFunc(s, func(r rune) bool { return r == ',' || r == '_' || unicode.IsSpace(r) })
		digits = strings.Join(groups, "")
		for i, group := range groups {
			if i > 0 && len(group) != 3 || len(groups) == 1 {
				digits = ""
			}
		}
	}
	if !text.IsNumber(digits) {
		return 0, fmt.Errorf("%s is not a whole number; write digits alone, such as `100`", text.Quote(s))
	}
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil && n <= limit.MaxCount {
		return n, nil
	}
	return 0, fmt.Errorf("%s is too large; write at most %d", text.Quote(s), int64(limit.MaxCount))
}

func isUnlimited(s string) bool { return strings.EqualFold(strings.TrimSpace(s), "unlimited") }

// parseLimit reads "100/minute", "5 per 10s" or "10/second burst 50" into a limit of the given shape.
func parseLimit(s string, shape limit.Limit) (limit.Limit, error) {
	l := shape
	rate, burst, hasBurst := strings.Cut(strings.ToLower(s), "burst")
	count, window, ok := strings.Cut(rate, "/")
	if !ok {
		count, window, ok = strings.Cut(rate, "per")
	}
	count = trimNoun(count)
	if !ok || count == "" || strings.TrimSpace(window) == "" {
		return l, fmt.Errorf("%s is not a limit; write a number, a slash and a unit or duration, such as `100/minute` or `5/10s`", text.Quote(s))
	}
	if strings.Contains(window, "/") {
		return l, fmt.Errorf("%s looks like several limits; write them as a list, such as `[10/second, 100/hour]`", text.Quote(s))
	}
	var err error
	if l.N, err = parseCount(count); err != nil {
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
	burst, err := parseCount(strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(s), "=")))
	if err == nil && burst == 0 {
		return 0, fmt.Errorf("a burst of %d admits nothing; write at least 1, or `0/s` to block", burst)
	}
	return burst, err
}

package rate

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

// ParseDuration reads "15m", "minute", "1h30m" or "2 weeks" as whole milliseconds, up to [limit.MaxWindow].
func ParseDuration(s string) (time.Duration, error) {
	d, _, err := parseSpan(s)
	return d, err
}

// parseSpan also reports whether the duration was given in months.
func parseSpan(s string) (d time.Duration, months bool, err error) {
	rest := strings.ToLower(strings.TrimSpace(s))
	if strings.TrimLeftFunc(rest, unicode.IsLetter) == "" { // a unit alone
		rest = "1" + rest
	}
	total := 0.0 // in milliseconds
	for rest != "" {
		var number, name string
		number, rest = cutWhile(rest, func(r rune) bool { return '0' <= r && r <= '9' || r == '.' })
		name, rest = cutWhile(rest, unicode.IsLetter)
		count, err := strconv.ParseFloat(number, 64)
		if err != nil || name == "" {
			return 0, false, fmt.Errorf("%s is not a duration; write a number and a unit, such as `30s`, `15m`, `2h` or `1d`", text.Quote(s))
		}
		unit, ok := findUnit(name)
		if !ok {
			return 0, false, fmt.Errorf("unknown unit %s; %s", text.Quote(name), text.Advise(name, unitNames))
		}
		total += count * float64(unit.Milliseconds())
		months = unit == limit.Month
	}
	whole := math.Round(total)
	if whole < 1 || whole > float64(limit.MaxWindow.Milliseconds()) || math.Abs(total-whole) > 1e-4 {
		return 0, false, fmt.Errorf("duration %s is out of range; write whole milliseconds, from `1ms` to `366d`", text.Quote(s))
	}
	return time.Duration(whole) * time.Millisecond, months, nil
}

// findUnit takes plurals too.
func findUnit(name string) (time.Duration, bool) {
	unit, ok := units[name]
	if !ok && !strings.HasSuffix(name, "ss") {
		unit, ok = units[strings.TrimSuffix(name, "s")]
	}
	return unit, ok
}

// cutWhile splits s after its leading runes that pass, and drops the spaces between the two.
func cutWhile(s string, pass func(rune) bool) (head, rest string) {
	rest = strings.TrimLeftFunc(s, pass)
	return s[:len(s)-len(rest)], strings.TrimSpace(rest)
}

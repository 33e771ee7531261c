package rate

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"extauthz/internal/text"
	"extauthz/pkg/limit"
	"extauthz/pkg/rules/internal/canon"
)

// ParseCount reads a whole number up to [limit.MaxCount]. Thousands may be set apart: "1,000", "1_000".
func ParseCount(s string) (int64, error) {
	digits := s
	if !canon.IsNumber(s) {
		digits = joinThousands(s)
	}
	if !canon.IsNumber(digits) {
		return 0, fmt.Errorf("%s is not a whole number; write digits alone, such as `100`", text.Quote(s))
	}
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil && n <= limit.MaxCount {
		return n, nil
	}
	return 0, fmt.Errorf("%s is too large; write at most %d", text.Quote(s), int64(limit.MaxCount))
}

// joinThousands turns "1,000" into "1000". It returns "" unless s is in groups of three.
func joinThousands(s string) string {
	groups := strings.FieldsFunc(s, func(r rune) bool { return r == ',' || r == '_' || unicode.IsSpace(r) })
	if len(groups) < 2 {
		return ""
	}
	for _, group := range groups[1:] {
		if len(group) != 3 {
			return ""
		}
	}
	return strings.Join(groups, "")
}

// The numbers that a lenient parser finds at the start of a text.
var (
	leadingFloat = regexp.MustCompile(`^\d*\.?\d*([eE][+-]?\d+)?`)
	leadingRadix = regexp.MustCompile(`^0([xX][[:xdigit:]]+|[oO][0-7]+|[bB][01]+)`)
)

// ReadCost returns the most that an application may take s for, rounded up and brought into range:
// "1000x" and "1000e-3" are both 1000 to JavaScript's parseInt. It reports whether all of s is a number.
func ReadCost(s string) (int64, bool) {
	s = strings.TrimPrefix(strings.ReplaceAll(strings.TrimSpace(s), "_", ""), "+")
	most, ok := readFloat(s)
	if !canon.IsNumber(s) {
		digits, _ := cutWhile(s, unicode.IsDigit)
		if !canon.IsNumber(digits) {
			digits = new(canon.Arena).Digits(digits)
		}
		whole, _ := readFloat(digits)
		leading, _ := readFloat(leadingFloat.FindString(s))
		most = max(most, whole, leading)
		if radix := leadingRadix.FindString(s); radix != "" {
			n, _ := strconv.ParseUint(radix, 0, 64) // the greatest value on overflow
			most = max(most, float64(n))
		}
	}
	return int64(math.Ceil(min(max(most, 0), limit.MaxCount))), ok
}

func readFloat(s string) (float64, bool) {
	f, err := strconv.ParseFloat(s, 64)
	if err != nil && !math.IsInf(f, 0) || math.IsNaN(f) {
		return 0, false
	}
	return f, true
}

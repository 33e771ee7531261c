package redislimit

import (
	"errors"
	"fmt"
	"time"

	"extauthz/pkg/limit"
)

// validate refuses charges that the script could not count exactly, or that would fail their batch.
// In those that it passes, no key is named twice.
func validate(charges []limit.Charge) error {
	ended := map[string]bool{} // the rules whose charges are over
	for i := range charges {
		c := &charges[i]
		if c.Policy == nil {
			return errors.New("a charge has no policy")
		}
		if err := validateCharge(c); err != nil {
			return fmt.Errorf("rule %q: %w", c.Policy.Name, err)
		}
		if i > 0 && charges[i-1].Policy.Name != c.Policy.Name {
			if ended[charges[i-1].Policy.Name] = true; ended[c.Policy.Name] {
				return fmt.Errorf("rule %q: its charges must stand together", c.Policy.Name)
			}
		}
		for before := i - 1; before >= 0 && charges[before].Policy.Name == c.Policy.Name; before-- {
			if charges[before].ID == c.ID {
				return fmt.Errorf("rule %q: one caller is charged twice", c.Policy.Name)
			}
		}
	}
	return nil
}

func validateCharge(c *limit.Charge) error {
	switch {
	case !limit.ValidName(c.Policy.Name):
		return fmt.Errorf("a name is 1 to %d letters, digits, '-', '_' and '.'", limit.MaxNameLength)
	case !validCount(c.Cost):
		return fmt.Errorf("the cost is %d, want 0 to %d", c.Cost, limit.MaxCount)
	case c.Policy.Ban != 0 && !validSpan(c.Policy.Ban):
		return fmt.Errorf("the ban is %v, want whole milliseconds up to a year", c.Policy.Ban)
	}
	for n := range c.Limits {
		l := &c.Limits[n]
		if err := validateLimit(l); err != nil {
			return err
		}
		for _, other := range c.Limits[:n] {
			if other.Algorithm == l.Algorithm && other.Window == l.Window {
				return fmt.Errorf("the limits %v and %v share a counter", other, l)
			}
		}
	}
	return nil
}

func validateLimit(l *limit.Limit) error {
	switch w := l.Window; {
	case int(l.Algorithm) >= len(limit.AlgorithmNames):
		return fmt.Errorf("there is no algorithm %d", uint8(l.Algorithm))
	case !validCount(l.N) || !validCount(l.Burst):
		return fmt.Errorf("the limit is %d and the burst %d, want 0 to %d", l.N, l.Burst, limit.MaxCount)
	case !validSpan(w):
		return fmt.Errorf("the window is %v, want whole milliseconds up to a year", w)
	case l.MaxDelay < 0 || l.MaxDelay > limit.MaxWindow:
		return fmt.Errorf("the longest delay is %v, want zero to a year", l.MaxDelay)
	case l.Algorithm == limit.Calendar && w != time.Minute && w != time.Hour && w != limit.Day && w != limit.Week && w != limit.Month:
		return fmt.Errorf("the window is %v, but a calendar counts by minute, hour, day, week or month", w)
	}
	return nil
}

func validCount(n int64) bool { return 0 <= n && n <= limit.MaxCount }

func validSpan(d time.Duration) bool { return 0 < d && d <= limit.MaxWindow && d%time.Millisecond == 0 }

package redislimit

import (
	"time"

	"extauthz/pkg/limit"
)

// nearestPeriod returns the start nearest to now of a calendar period, and that period's length.
// The script has no time zones. It counts lengths from that start, which finds the right end by
// Redis's clock even if ours is a third of a period out.
func nearestPeriod(l *limit.Limit, now time.Time) (start time.Time, length time.Duration) {
	start, end, next := calendarBounds(l, now)
	// A period that a zone skips has no length to count in.
	if end.Sub(now) < now.Sub(start) && next.After(end) {
		start, end = end, next
	}
	return start, end.Sub(start)
}

// calendarBounds returns the start and end of the period that holds now, and the end of the next.
func calendarBounds(l *limit.Limit, now time.Time) (start, end, next time.Time) {
	zone := l.Zone
	if zone == nil {
		zone = time.UTC
	}
	now = now.In(zone).Truncate(time.Second)
	_, offset := now.Zone()
	wall := now.UTC().Add(time.Duration(offset) * time.Second)
	if l.Window < limit.Day {
		// A clock hour that repeats when daylight saving ends is a period of its own.
		start = now.Add(-wall.Sub(wall.Truncate(l.Window)))
		return start, start.Add(l.Window), start.Add(2 * l.Window)
	}

	first, months, days := wall.Truncate(limit.Day), 0, 1
	switch l.Window {
	case limit.Week:
		first, days = first.AddDate(0, 0, -(int(first.Weekday())+6)%7), 7
	case limit.Month:
		first, months, days = first.AddDate(0, 0, 1-first.Day()), 1, 0
	}
	return firstAt(first, zone), firstAt(first.AddDate(0, months, days), zone), firstAt(first.AddDate(0, 2*months, 2*days), zone)
}

// firstAt returns the first instant at which the zone's clocks read wall, given as UTC, or later.
// time.Date will not do: where daylight saving skips or repeats midnight, it may pick either side.
func firstAt(wall time.Time, zone *time.Location) time.Time {
	for from := wall.Add(-limit.Day).In(zone); ; {
		_, offset := from.Zone()
		at := wall.Add(-time.Duration(offset) * time.Second)
		if at.Before(from) {
			return from
		}
		_, until := from.ZoneBounds()
		if !until.After(from) || at.Before(until) {
			return at
		}
		from = until
	}
}

package redislimit

import "time"

const (
	// nearTrips is how many trips to a server may be under way at any distance. It is two, so that
	// Redis runs one batch while the other's replies are handed out.
	nearTrips = 2
	mostTrips = 16
	// leastGap keeps a far server from getting more calls than one that is a millisecond away.
	leastGap = time.Millisecond / nearTrips
	// coldTrip is how many round trips it may take to connect, shake hands, log in and then ask.
	coldTrip = 6
)

// A pace decides when a far server gets an extra trip. With only two, a request would wait half a
// round trip for its turn. Extra ones are evenly spaced, or a burst would use them all up at once.
type pace struct {
	timeout time.Duration
	// The quickest trip leaves out queueing, and so tells the distance.
	quickest, latest time.Duration
	underWay         int
	departed         time.Time // when a worker last came for jobs
}

// note is told how long a trip took that went well.
func (p *pace) note(took time.Duration) {
	if p.latest = took; p.quickest == 0 || took < p.quickest {
		p.quickest = took
	}
}

// next returns when an extra trip is due, if there is to be one before another ends.
func (p *pace) next() (due time.Time, wanted bool) {
	gap := max(leastGap, p.quickest/mostTrips)
	// A server that is slow because it is busy needs larger batches, not more.
	busy := p.latest > 2*p.quickest
	if p.underWay < nearTrips || p.underWay >= int(p.quickest/gap) || busy || coldTrip*p.quickest > p.timeout {
		return time.Time{}, false
	}
	return p.departed.Add(gap), true
}

package limit

import (
	"math"
	"time"
)

// Never is the wait where waiting cannot help: a limit of zero, or a cost above the limit.
const Never time.Duration = math.MaxInt64

// A Decision is the answer to all of a request's charges.
type Decision struct {
	// Allowed means that every enforced charge was taken. Otherwise none was.
	Allowed bool
	// RetryAfter is the longest wait among the enforced charges, or [Never]. It is zero if the
	// request is allowed, or refused only because a charge is [Outcome.Unavailable].
	RetryAfter time.Duration
	// Held is how long an allowed request had to wait for its turn in a [LeakyBucket].
	Held time.Duration
	// Outcomes has one entry for each charge, in order.
	Outcomes []Outcome
}

// An Outcome is how one charge fared.
type Outcome struct {
	// Wait is how long until this charge alone would pass: zero if it does now, or [Never].
	Wait time.Duration
	// Ban is what is left of a ban in force. Wait covers it.
	Ban time.Duration
	// Fallback means that Redis was out of reach, and the policy's OnError decided.
	Fallback bool
	// Unavailable means that OnError was [Deny].
	Unavailable bool
	// Quotas has one entry for each of the charge's limits, or none if nothing was counted.
	Quotas []Quota
	// Receipt is set when a provisional charge was taken. It is opaque, holds no
	// secret, and is all that a store needs to correct the charge later.
	Receipt []byte
}

// Denied reports whether this charge stands in the request's way, or would if it were enforced.
func (o *Outcome) Denied() bool { return o.Wait > 0 || o.Unavailable }

// A Quota is the state of one counter after a decision.
type Quota struct {
	// Remaining is what could still be spent now. It is negative when the caller is in debt.
	Remaining int64
	// Reset is how long until more is available. It is zero if nothing is spent.
	Reset time.Duration
	// Wait is how long until this limit would admit the charge: zero if it does now, or [Never].
	Wait time.Duration
}

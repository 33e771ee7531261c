package limit

import "time"

// OnError says how a rule decides while its counters are out of reach. The zero value is [Local].
type OnError uint8

// The ways to decide without Redis.
const (
	// Local counts in this process.
	Local OnError = iota
	// Allow admits the request uncounted.
	Allow
	// Deny refuses the request as unavailable.
	Deny
)

// OnErrorNames lists the ways as rules files spell them, indexed by [OnError].
var OnErrorNames = [...]string{"local", "allow", "deny"}

func (o OnError) String() string { return OnErrorNames[o] }

// A Policy is the part of a rule that a store needs.
type Policy struct {
	// Name is part of each counter's name, so renaming a rule forgets its usage.
	// It must satisfy [ValidName].
	Name string
	// Ban is how long a caller is denied after going over a limit. Zero means no ban.
	Ban time.Duration
	// Shadow counts and reports as if enforced, but denies nothing.
	Shadow bool
	// Provisional charges are corrected once the response is known, and only
	// corrected charges count towards a ban.
	Provisional bool
	OnError     OnError
}

// MaxNameLength bounds a policy's name.
const MaxNameLength = 100

// ValidName reports whether name is 1 to [MaxNameLength] ASCII letters, digits, '-', '_' and '.'.
// Such a name needs no escaping in a header, a metric or a Redis key.
func ValidName(name string) bool {
	for _, c := range []byte(name) {
		letter, digit := 'a' <= c|0x20 && c|0x20 <= 'z', '0' <= c && c <= '9'
		if !letter && !digit && c != '-' && c != '_' && c != '.' {
			return false
		}
	}
	return name != "" && len(name) <= MaxNameLength
}

// A Charge is what one request owes one rule for one caller. Among a request's
// charges, those of one policy stand together and have different IDs.
type Charge struct {
	Policy *Policy
	ID     ID
	// Limits each have their own counter, so no two share both algorithm and window.
	// With none the caller is unlimited, and only a ban denies it.
	Limits []Limit
	// Cost is from zero to [MaxCount].
	Cost int64
}

package redislimit

import (
	"time"

	"extauthz/pkg/limit"
)

// A beacon is stored as a ban under a name that no rule can have.
func beaconPolicy(name string) *limit.Policy { return &limit.Policy{Name: "/" + name} }

// Light turns on a named beacon for at least d, for every Limiter that shares this one's counters to see.
func (l *Limiter) Light(name string, d time.Duration) error {
	j := l.jobs.start("ban")
	defer j.release()
	j.number(max(d.Milliseconds(), 1))
	j.flag(true) // a longer one stays
	j.keys = append(j.keys, banKey(beaconPolicy(name).Name, limit.ID{}))
	_, err := l.operate(j)
	return err
}

// Lit reports whether a beacon is on. Without Redis it is not.
func (l *Limiter) Lit(name string) bool {
	outcome, _ := l.look(limit.Charge{Policy: beaconPolicy(name)}, l.operate)
	return outcome.Ban > 0
}

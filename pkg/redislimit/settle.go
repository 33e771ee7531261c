package redislimit

import (
	"errors"
	"fmt"
	"time"

	"extauthz/pkg/limit"
)

// Keep is the final cost that leaves a charge as it was taken.
const Keep = -1

// Settle corrects a provisional charge, given its receipt, to its final cost: zero gives it back,
// and [Keep] confirms it. Any Limiter on the same Redis and prefix can settle a receipt, and one
// that comes again within a minute counts once.
//
// An excess is charged now, and may leave the caller in debt. Nothing is given back to a later
// window than the one charged, or beyond what a bucket has yet to refill. On an error the charge stays.
func (l *Limiter) Settle(receipt []byte, final int64) error {
	r, err := decodeReceipt(receipt)
	if err != nil {
		return err
	}
	if final == Keep {
		final = r.charge.Cost
	}
	return l.settleOnce(r, final)
}

// Raise is [Limiter.Settle] for a request whose outcome is in doubt, but whose cost is known: it
// charges any excess, gives nothing back, and confirms nothing towards a ban.
func (l *Limiter) Raise(receipt []byte, cost int64) error {
	r, err := decodeReceipt(receipt)
	if err != nil {
		return err
	}
	r.charge.Policy.Ban = 0
	return l.settleOnce(r, max(cost, r.charge.Cost))
}

func (l *Limiter) settleOnce(r *receipt, final int64) error {
	if !validCount(final) {
		return fmt.Errorf("the final cost is %d, want 0 to %d", final, limit.MaxCount)
	}
	if final == r.charge.Cost && !confirms(r.charge.Policy) {
		return nil
	}
	return l.settle(r, final, true, l.patientDeadline())
}

// settle waits until deadline. A job that is queued by then is still sent.
func (l *Limiter) settle(r *receipt, final int64, once bool, deadline time.Time) error {
	c := &r.charge
	j := l.jobs.start("settle")
	defer j.release()
	j.flag(once)
	if once {
		j.keys = append(j.keys, key{rule: c.Policy.Name, id: c.ID, kind: ticketKind, detail: int64(r.nonce)})
	}
	j.number(c.Cost)
	j.number(final)
	j.addLimits(c, l.now(), 0)
	j.numbers = append(j.numbers, r.marks...)

	var err error
	switch {
	case r.origin == l.instance:
		_, err = l.local.do(j)
	case r.origin == fromRedis && l.remote != nil:
		j.expires = l.patientDeadline()
		_, err = l.remote.do(j, deadline)
	default:
		err = errors.New("the charge was counted by another process, without Redis")
	}
	return err
}

// patientDeadline is the deadline for work that no request is waiting on.
func (l *Limiter) patientDeadline() time.Time { return time.Now().Add(max(l.timeout, time.Second)) }

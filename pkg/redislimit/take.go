package redislimit

import (
	"context"
	"slices"

	"extauthz/pkg/limit"
)

// Take charges a request to every enforced limit, or to none. A leaky bucket may hold the call
// until the request's turn.
//
// Take answers well before ctx's deadline, whatever Redis does. A charge whose reply came late or
// never may have landed in Redis too, but is never sent twice. The error is ctx's, or says that
// the charges are malformed; a denial is no error. The Decision's slices must not be changed.
func (l *Limiter) Take(ctx context.Context, charges []limit.Charge) (limit.Decision, error) {
	if len(charges) == 0 {
		return limit.Decision{Allowed: true}, nil
	}
	if err := validate(charges); err != nil {
		return limit.Decision{}, err
	}
	if err := ctx.Err(); err != nil {
		return limit.Decision{}, err
	}
	t := l.newTaking(ctx, charges)
	if slices.ContainsFunc(charges, mayHold) {
		t.crowded = l.holds.count.Add(1) > maxHeld
		defer l.holds.count.Add(-1)
	}

	all := firstPicks(len(charges))
	j := t.job(all)
	defer j.release()
	seal := l.denials.seal(j)
	if d, found := l.denials.recall(seal, j, t.now); found {
		return d, nil
	}
	t.outcomes = make([]limit.Outcome, len(charges))
	var err error
	if l.spansSlots(charges) {
		err = l.takeAcrossSlots(&t)
	} else {
		err = l.takeInSlot(&t, all, j)
	}
	if err != nil {
		return limit.Decision{}, err
	}

	d := t.decision()
	if !d.Allowed {
		l.denials.remember(seal, j, charges, d, t.now, l.now())
	} else if d.Held > 0 && !l.simulated {
		err = l.holds.wait(ctx, d.Held)
	}
	return d, err
}

// takeInSlot decides the picked charges, whose job is j, in one script call.
func (l *Limiter) takeInSlot(t *taking, picks []int, j *job) error {
	if l.remote == nil {
		return l.takeLocally(t, picks, j)
	}
	j.expires = t.deadline
	reply, err := l.remote.do(j, t.deadline)
	if err != nil {
		return l.takeWithoutRedis(t, picks)
	}
	t.read(picks, reply, fromRedis)
	for _, i := range picks {
		l.bans.note(&t.charges[i], t.start, t.now, t.outcomes[i].Ban)
	}
	return nil
}

func (l *Limiter) takeLocally(t *taking, picks []int, j *job) error {
	reply, err := l.local.do(j)
	if err == nil {
		t.read(picks, reply, l.instance)
	}
	return err
}

// takeWithoutRedis decides each picked charge by a ban already seen, or else by its policy's OnError.
func (l *Limiter) takeWithoutRedis(t *taking, picks []int) error {
	var counted []int
	for _, i := range picks {
		c := &t.charges[i]
		ban := l.bans.left(c, t.now)
		if t.fallBack(i, ban); ban == 0 && c.Policy.OnError == limit.Local {
			counted = append(counted, i)
		}
	}
	if len(counted) == 0 {
		return nil
	}
	j := t.job(counted)
	defer j.release()
	return l.takeLocally(t, counted, j)
}

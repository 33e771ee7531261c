package redislimit

import (
	"fmt"
	"time"

	"extauthz/pkg/limit"
)

// Usage reports where a caller stands under a charge's limits, and how the charge would fare.
// It spends nothing and starts no ban.
func (l *Limiter) Usage(c limit.Charge) (limit.Outcome, error) {
	if err := validate([]limit.Charge{c}); err != nil {
		return limit.Outcome{}, err
	}
	c.Policy = &limit.Policy{Name: c.Policy.Name, Ban: c.Policy.Ban}
	return l.look(c, l.operate)
}

func (l *Limiter) look(c limit.Charge, run func(*job) ([]int64, error)) (limit.Outcome, error) {
	t := taking{
		jobs: &l.jobs, charges: []limit.Charge{c}, outcomes: make([]limit.Outcome, 1),
		now: l.now(), spare: limit.MaxWindow, anyBans: true, purpose: toLook,
	}
	j := t.job(firstPicks(1))
	defer j.release()
	reply, err := run(j)
	if err == nil {
		t.read(firstPicks(1), reply, fromRedis)
	}
	return t.outcomes[0], err
}

// Reset forgets what a caller has used under a charge's limits, and lifts its ban.
// Other Limiters follow within a second.
func (l *Limiter) Reset(c limit.Charge) error {
	if err := validate([]limit.Charge{c}); err != nil {
		return err
	}
	j := l.jobs.start("clear")
	for n := range c.Limits {
		j.keys = append(j.keys, counterKey(c.Policy.Name, c.ID, &c.Limits[n]), confirmedKey(c.Policy.Name, c.ID, &c.Limits[n]))
	}
	j.number(int64(len(j.keys) + 1))
	return l.change(j, &c, 0)
}

// Unban lifts a caller's ban and keeps its usage, so a caller that is still over the limit is
// banned again by its next request.
func (l *Limiter) Unban(policy *limit.Policy, id limit.ID) error {
	return l.Reset(limit.Charge{Policy: policy, ID: id})
}

// Ban denies a caller for d from now, in place of any ban that it has. The policy need have no Ban
// of its own. With Redis, the call takes just over half a second, and the ban then holds everywhere.
func (l *Limiter) Ban(policy *limit.Policy, id limit.ID, d time.Duration) error {
	c := limit.Charge{Policy: policy, ID: id}
	if err := validate([]limit.Charge{c}); err != nil {
		return err
	}
	if !validSpan(d) {
		return fmt.Errorf("the ban is %v, want whole milliseconds up to a year", d)
	}
	if err := l.announceBan(d); err != nil {
		return err
	}
	j := l.jobs.start("ban")
	j.number(d.Milliseconds())
	j.flag(false) // a longer one does not stay
	return l.change(j, &c, d)
}

// change completes and runs a job whose last key is the caller's ban, which it leaves at ban.
func (l *Limiter) change(j *job, c *limit.Charge, ban time.Duration) error {
	defer j.release()
	j.keys = append(j.keys, banKey(c.Policy.Name, c.ID))
	if _, err := l.operate(j); err != nil {
		return err
	}
	defer l.denials.forget()
	if l.remote == nil {
		return nil
	}
	// What this process would go by in an outage must not contradict the change.
	l.bans.note(c, time.Now(), l.now(), ban)
	if ban > 0 {
		return nil
	}
	_, err := l.local.do(j)
	return err
}

// operate runs an operator's job in the store of record. There is no falling back.
func (l *Limiter) operate(j *job) ([]int64, error) {
	if l.remote == nil {
		return l.local.do(j)
	}
	j.expires = l.patientDeadline()
	reply, err := l.remote.do(j, j.expires)
	if err != nil {
		return nil, fmt.Errorf("cannot use Redis: %s", describe(err))
	}
	return reply, nil
}

package redislimit

import (
	"cmp"
	"slices"
	"time"

	"extauthz/pkg/limit"
)

// spansSlots reports whether one script call cannot reach all of the charges' keys.
func (l *Limiter) spansSlots(charges []limit.Charge) bool {
	return l.remote != nil && l.remote.maybeCluster() &&
		slices.ContainsFunc(charges, func(c limit.Charge) bool { return c.ID != charges[0].ID })
}

// takeAcrossSlots asks each slot in turn, and gives back what was taken if a later one denies.
// After a denial the other slots are only read, for an honest wait.
func (l *Limiter) takeAcrossSlots(t *taking) error {
	t.purpose = toChargeForNow
	for _, picks := range bySlot(t.charges) {
		// One silent shard must not use up the time of the next.
		t.deadline = t.start.Add(min(time.Since(t.start)+l.timeout, t.spare))
		j := t.job(picks)
		err := l.takeInSlot(t, picks, j)
		j.release()
		if err != nil {
			return err
		}
	}

	vetoed := map[string]bool{}
	for i, c := range t.charges {
		if t.outcomes[i].Denied() {
			vetoed[c.Policy.Name] = true
		}
	}
	for i, c := range t.charges {
		o := &t.outcomes[i]
		if o.Receipt != nil && (t.denied || vetoed[c.Policy.Name]) {
			l.giveBack(&c, o, t.deadline)
		} else if !c.Policy.Provisional {
			o.Receipt = nil
		}
	}
	return nil
}

// giveBack undoes a charge. If that fails the charge stays, which can deny wrongly but never admit wrongly.
func (l *Limiter) giveBack(c *limit.Charge, o *limit.Outcome, deadline time.Time) {
	if r, err := decodeReceipt(o.Receipt); err == nil {
		_ = l.settle(r, 0, false, deadline)
	}
	o.Receipt = nil
	for n := range o.Quotas {
		q, capacity := &o.Quotas[n], c.Limits[n].Capacity()
		if q.Remaining = min(q.Remaining+c.Cost, capacity); q.Remaining == capacity {
			q.Reset = 0
		}
	}
}

// bySlot groups charges by caller, in the order to ask. Slots that can ban come late, so that a
// charge about to be given back starts no ban. Slots that only shadow come last, so that they
// take no time from the others.
func bySlot(charges []limit.Charge) [][]int {
	var slots [][]int
	places := map[limit.ID]int{}
	for i, c := range charges {
		place, found := places[c.ID]
		if !found {
			place, places[c.ID] = len(slots), len(slots)
			slots = append(slots, nil)
		}
		slots[place] = append(slots[place], i)
	}
	rank := func(picks []int) int {
		switch {
		case !slices.ContainsFunc(picks, func(i int) bool { return !charges[i].Policy.Shadow }):
			return 2
		case slices.ContainsFunc(picks, func(i int) bool { return charges[i].Policy.Ban > 0 }):
			return 1
		}
		return 0
	}
	slices.SortStableFunc(slots, func(a, b []int) int { return cmp.Compare(rank(a), rank(b)) })
	return slots
}

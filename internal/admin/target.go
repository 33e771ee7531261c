package admin

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"extauthz/internal/text"
	"extauthz/pkg/limit"
	"extauthz/pkg/rules"
)

// A Target names a caller under one rule. It is the body of the calls usage, reset, ban and unban.
type Target struct {
	Rule string `json:"rule"`
	// Key has a plain value for each part of the rule's key, with "" for a missing one. ID may stand in for it.
	Key []string `json:"key,omitempty"`
	ID  string   `json:"id,omitempty"`
	// Window, if set, picks one counter, which the rules file need not name.
	Window string `json:"window,omitempty"`
	// For is the length of a ban.
	For string `json:"for,omitempty"`
}

// A subject is what a [Target] comes to under the rules in force.
type subject struct {
	rule   *rules.Rule
	ids    []limit.ID
	limits []limit.Limit
	// picked means that limits has the one counter asked for.
	picked bool
}

func (s *server) resolve(t Target) (*subject, error) {
	set := s.Engine.Rules()
	rule := set.Rule(t.Rule)
	if rule == nil {
		return nil, failf(http.StatusNotFound, "%s", noSuchRule(set, t.Rule))
	}
	sub := &subject{rule: rule, limits: rule.Limits()}
	var err error
	if sub.ids, err = s.idsOf(rule, t); err != nil {
		return nil, failf(http.StatusBadRequest, "%v", err)
	}
	if t.Window != "" {
		if err := sub.pick(t.Window); err != nil {
			return nil, failf(http.StatusBadRequest, "window: %v", err)
		}
	}
	return sub, nil
}

// noSuchRule does not repeat the name, which may be a key given in the wrong place.
func noSuchRule(set *rules.Set, name string) string {
	var names []string
	for _, rule := range set.Rules() {
		names = append(names, rule.Name)
	}
	if meant := text.Closest(name, names); meant != "" {
		return "there is no rule of that name; did you mean " + meant + "?"
	}
	return "there is no rule of that name"
}

func (s *server) idsOf(rule *rules.Rule, t Target) ([]limit.ID, error) {
	switch {
	case t.ID == "":
		return rule.IDs(s.Engine.Hasher, t.Key)
	case len(t.Key) > 0:
		return nil, errors.New("give the key or the id, not both")
	}
	id, err := limit.ParseID(t.ID)
	return []limit.ID{id}, err
}

var calendarUnits = []time.Duration{time.Minute, time.Hour, limit.Day, limit.Week, limit.Month}

func (sub *subject) pick(spelled string) error {
	window, err := rules.ParseDuration(spelled)
	if err != nil {
		return err
	}
	l := sub.rule.LimitFor(window)
	switch {
	case !slices.Contains(sub.limits, l) && !sub.rule.LimitFromAttribute():
		return fmt.Errorf("rule %s has no counter for %s; its limits are %v", sub.rule.Name, spell(window), sub.limits)
	case l.Algorithm == limit.Calendar && !slices.Contains(calendarUnits, window):
		return fmt.Errorf("rule %s counts by the minute, hour, day, week or month", sub.rule.Name)
	}
	sub.limits, sub.picked = []limit.Limit{l}, true
	return nil
}

func spell(d time.Duration) string { return string(limit.AppendDuration(nil, d)) }

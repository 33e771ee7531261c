package admin

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/agnivade/levenshtein"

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
	nearest, least := "", 4
	for _, rule := range set.Rules() {
		if distance := levenshtein.ComputeDistance(name[:min(len(name), 2*limit.MaxNameLength)], rule.Name); distance < least {
			nearest, least = rule.Name, distance
		}
	}
	if nearest == "" {
		return "there is no rule of that name"
	}
	return "there is no rule of that name; did you mean " + nearest + "?"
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

func (sub *subject) pick(text string) error {
	window, err := rules.ParseDuration(text)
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

func (s *server) usage(_ *http.Request, t Target) (*Standing, error) {
	sub, err := s.resolve(t)
	if err != nil {
		return nil, err
	}
	return s.standing(sub)
}

func (s *server) reset(r *http.Request, t Target) (*Standing, error) {
	return s.change(r, t, "reset", func(sub *subject, id limit.ID) error {
		return s.Engine.Limiter.Reset(limit.Charge{Policy: &sub.rule.Policy, ID: id, Limits: sub.limits})
	})
}

func (s *server) unban(r *http.Request, t Target) (*Standing, error) {
	return s.change(r, t, "unban", func(sub *subject, id limit.ID) error {
		return s.Engine.Limiter.Unban(&sub.rule.Policy, id)
	})
}

func (s *server) ban(r *http.Request, t Target) (*Standing, error) {
	length, err := rules.ParseDuration(t.For)
	if err != nil {
		return nil, failf(http.StatusBadRequest, "for: %v", err)
	}
	return s.change(r, t, "ban", func(sub *subject, id limit.ID) error {
		return s.Engine.Limiter.Ban(&sub.rule.Policy, id, length)
	}, "for", spell(length))
}

// change applies an action to each id that the target can stand for, logs it, and says where that leaves them.
func (s *server) change(r *http.Request, t Target, action string, apply func(*subject, limit.ID) error, details ...any) (*Standing, error) {
	sub, err := s.resolve(t)
	switch {
	case err != nil:
		return nil, err
	case t.For != "" && action != "ban":
		return nil, failf(http.StatusBadRequest, "for: only a ban has a length")
	case t.Window != "" && action != "reset":
		return nil, failf(http.StatusBadRequest, "window: a ban holds for the whole rule")
	}
	log := s.Log.With("action", action, "rule", sub.rule.Name, "from", r.RemoteAddr).With(details...)
	if sub.picked {
		log = log.With("window", spell(sub.limits[0].Window))
	}
	for _, id := range sub.ids {
		// These are warnings so that --log-level warn, which silences denials, keeps the record of changes.
		if err := apply(sub, id); err != nil {
			log.Warn("admin change failed", "id", id.String(), "error", err)
			return nil, err
		}
		log.Warn("admin change", "id", id.String())
	}
	standing, err := s.standing(sub)
	if err != nil {
		return nil, fmt.Errorf("the %s was made, but the caller could not be read back: %w", action, err)
	}
	return standing, nil
}

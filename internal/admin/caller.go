package admin

import (
	"fmt"
	"net/http"

	"extauthz/pkg/limit"
	"extauthz/pkg/rules"
)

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

package admin

import (
	"net/http"

	"extauthz/internal/explain"
)

// explain judges a request by the rules in force, with this sidecar's key secret and JWT keys.
func (s *server) explain(_ *http.Request, in explain.Input) (*explain.Report, error) {
	request, err := in.Request()
	if err != nil {
		return nil, failf(http.StatusBadRequest, "%v", err)
	}
	request.Verify = s.Verify
	return explain.Explain(s.Engine.Rules(), s.Engine.Hasher, request)
}

package explain

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"extauthz/pkg/rules"
)

func (r *Report) noteAddress(set *rules.Set) {
	if header := set.ClientIPHeader(); r.Request.IP == "" && header != "" {
		r.Notes = append(r.Notes, fmt.Sprintf("The rules read ip from the %s header, which holds no address here.", header))
	}
}

// tokenChecks says, for each token that the rules had verified, whether it failed.
type tokenChecks map[string]bool

// watchTokens returns a copy of a request that records its checks. Only the rules know where tokens are found.
func watchTokens(request *rules.Request) (*rules.Request, tokenChecks) {
	watched, failed := *request, tokenChecks{}
	if request.Verify != nil {
		watched.Verify = func(token string) (map[string]any, error) {
			claims, err := request.Verify(token)
			failed[token] = claims == nil && err == nil
			return claims, err
		}
	}
	return &watched, failed
}

// noteTokens says why a token gave no claims.
func (r *Report) noteTokens(set *rules.Set, request *rules.Request, checks tokenChecks) {
	if len(set.Issuers()) == 0 {
		if request.Claims == nil && bearsToken(request) && readsClaims(set) {
			r.Notes = append(r.Notes, "The bearer token gives no claims here: without a `jwt:` section they come from Envoy. "+
				"To try claims, send `jwt:` in a rule test.")
		}
		return
	}
	subject := "The bearer token"
	if len(checks) > 1 {
		subject = "One of the bearer tokens"
	}
	for _, failed := range checks {
		if failed {
			r.Notes = append(r.Notes, subject+" gives no claims: its signature, issuer, audience or lifetime fails the `jwt:` section.")
			return
		}
	}
}

// bearsToken looks where Envoy's jwt_authn does by default.
func bearsToken(request *rules.Request) bool {
	_, query, _ := strings.Cut(request.Path, "?")
	parameters, _ := url.ParseQuery(query) // those that can be read will do
	return parameters.Get("access_token") != "" || slices.ContainsFunc(request.Headers, func(h rules.Header) bool {
		return h.Name == "authorization" && strings.HasPrefix(strings.ToLower(h.Value), "bearer ")
	})
}

func readsClaims(set *rules.Set) bool {
	return slices.ContainsFunc(set.Rules(), func(rule *rules.Rule) bool {
		return slices.ContainsFunc(rule.Attributes(), func(name string) bool { return strings.HasPrefix(name, "jwt.") })
	})
}

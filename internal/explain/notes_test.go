package explain

import (
	"errors"
	"strings"
	"testing"

	"extauthz/internal/testbed"
)

func TestATokenWithoutClaimsIsNotedWhereverItIsSent(t *testing.T) {
	const (
		fromEnvoy = "rules: [{name: r, key: jwt.sub, limit: 1/s}]"
		verified  = "jwt: [{issuer: i, jwks_file: keys.json}]\n" + fromEnvoy
		noClaims  = "rules: [{name: r, limit: 1/s}]"

		failed = "The bearer token gives no claims: its signature"
		envoys = "The bearer token gives no claims here"
	)
	for _, c := range []struct{ rules, url, authorization, want string }{
		{verified, "/", "", ""},
		{verified, "/", "Bearer good", ""},
		{verified, "/", "bearer good and more", ""},
		{verified, "/?access_token=good", "", ""},
		{verified, "/", "Bearer keyless", ""}, // the rule says that it cannot be judged
		{verified, "/", "Bearer bad", failed},
		{verified, "/?access_token=bad", "", failed},
		{verified, "/?access_token=bad", "Bearer bad", failed},
		{verified, "/?access_token=bad", "Bearer good", "One of the bearer tokens gives no claims"},
		{verified, "/", "Bearer good,Bearer bad", "One of the bearer tokens gives no claims"},
		{fromEnvoy, "/", "Basic dTpw", ""},
		{fromEnvoy, "/", "Bearer any", envoys},
		{fromEnvoy, "/?a=%zz&access_token=any", "", envoys},
		{noClaims, "/?access_token=bad", "Bearer bad", ""},
	} {
		set := testbed.ParseRules(t, c.rules)
		request, err := Input{URL: c.url, Headers: []string{"Authorization: " + c.authorization}}.Request()
		if err != nil {
			t.Fatal(err)
		}
		request.Verify = func(token string) (map[string]any, error) {
			switch token {
			case "good":
				return map[string]any{"sub": "ann"}, nil
			case "keyless":
				return nil, errors.New("no keys")
			}
			return nil, nil
		}
		report, err := Explain(set, nil, request)
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(report.Notes, "\n"); !strings.HasPrefix(got, c.want) || (got == "") != (c.want == "") || len(report.Notes) > 1 {
			t.Errorf("%s with %q: noted %q, want %q", c.url, c.authorization, got, c.want)
		}
	}
}

package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// contentPolicy lets the page run its own files and nothing else, in no frame.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// guard sets the headers that every answer needs. Without a token, it also refuses a name that is
// not loopback's: a site that points its own name at 127.0.0.1 would count as the same origin.
func (s *server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-store")
		if s.Token == "" && !isLoopback(r.Host) {
			writeError(w, failf(http.StatusForbidden, "without --admin-token-file, the admin listener answers only to localhost or a loopback address"))
			return
		}
		next.ServeHTTP(w, r)
	})
}

// private keeps a handler from other sites, and from whoever lacks the token. The page's own
// files hold no data and go without, so that a link to the page works and it can ask for the token.
func (s *server) private(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case isCrossSite(r):
			writeError(w, failf(http.StatusForbidden, "a request from another site is refused"))
		case s.Token != "" && !bears(r, s.Token):
			w.Header().Set("WWW-Authenticate", `Bearer realm="extauthz"`)
			writeError(w, failf(http.StatusUnauthorized, "the admin token is missing or wrong"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func isLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	address, err := netip.ParseAddr(name)
	return err == nil && address.IsLoopback() || strings.EqualFold(name, "localhost")
}

var crossOrigin = http.NewCrossOriginProtection()

// isCrossSite judges reads as strictly as changes, since even a read may start a profile.
func isCrossSite(r *http.Request) bool {
	change := *r
	change.Method = http.MethodPost
	return crossOrigin.Check(&change) != nil
}

// bears compares digests, so that the time taken tells nothing of the token, not even its length.
func bears(r *http.Request, token string) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got, want := sha256.Sum256([]byte(strings.TrimSpace(given))), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && strings.EqualFold(scheme, "Bearer")
}

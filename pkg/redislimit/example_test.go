package redislimit_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"extauthz/pkg/limit"
	"extauthz/pkg/redislimit"
	"extauthz/pkg/rules"
)

func Example() {
	// With URL: "redis://127.0.0.1:6379", every process on that Redis would share the count.
	limiter, err := redislimit.New(redislimit.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = limiter.Close() }()

	hasher := limit.NewHasher([]byte("a secret that all the processes share"))
	charges := []limit.Charge{{
		Policy: &limit.Policy{Name: "exports"},
		ID:     hasher.ID(limit.Key{}.Append(limit.Verified, "alice")),
		Limits: []limit.Limit{{N: 2, Window: time.Hour}},
		Cost:   1,
	}}
	for range 3 {
		d, err := limiter.Take(context.Background(), charges)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(d.Allowed, d.Outcomes[0].Quotas[0].Remaining, d.RetryAfter.Round(time.Hour))
	}
	// Output:
	// true 1 0s
	// true 0 0s
	// false 0 1h0m0s
}

// limited applies rules in a net/http server. It reads no bodies, so rules on a body are skipped.
func limited(set *rules.Set, limiter *redislimit.Limiter, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request := rules.Request{Method: r.Method, Host: r.Host, Path: r.URL.RequestURI(), BodyState: rules.BodyWithheld}
		request.Peer, _, _ = net.SplitHostPort(r.RemoteAddr)
		for name, values := range r.Header {
			for _, value := range values {
				request.Headers = append(request.Headers, rules.Header{Name: strings.ToLower(name), Value: value})
			}
		}
		var match rules.Match
		set.Match(&request, &match)
		for _, fault := range match.Faults {
			if fault.Invalid && !fault.Rule.Shadow {
				http.Error(w, fault.Reason, http.StatusBadRequest)
				return
			}
		}

		switch d, err := limiter.Take(r.Context(), match.Charges); {
		case d.Allowed && err == nil:
			next.ServeHTTP(w, r)
		case d.RetryAfter == 0:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			if d.RetryAfter != limit.Never {
				w.Header().Set("Retry-After", fmt.Sprintf("%.0f", math.Ceil(d.RetryAfter.Seconds())))
			}
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
}

func Example_middleware() {
	set, err := rules.Parse(rules.File{Name: "rules.yaml", Data: []byte(`
client_ip: peer
rules:
  - name: api
    key: header.x-api-key or ip
    limit: 2/hour
`)})
	if err != nil {
		log.Fatal(err)
	}
	limiter, err := redislimit.New(redislimit.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = limiter.Close() }()

	handler := limited(set, limiter, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	for range 3 {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/orders", nil))
		fmt.Println(w.Code)
	}
	// Output:
	// 200
	// 200
	// 429
}

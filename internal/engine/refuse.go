package engine

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"

	"google.golang.org/grpc/codes"

	"extauthz/pkg/limit"
	"extauthz/pkg/rules"
)

const problemJSON = "application/problem+json"

// refuse writes the answer for a.Refusal.
func (a *Answer) refuse(grpc bool) {
	switch r := a.Refusal; r.Verdict {
	case Invalid:
		a.fail(grpc, http.StatusBadRequest, codes.InvalidArgument, r.Reason)
	case Unavailable:
		// The reason is about the deployment, so it is for the operator and not for the client.
		a.fail(grpc, http.StatusServiceUnavailable, codes.Unavailable, "The rate limiter cannot decide right now.")
	default:
		a.deny(grpc)
	}
}

func (a *Answer) fail(grpc bool, status int, code codes.Code, detail string) {
	a.Status = status
	if grpc {
		a.Body = detail
		a.addHeader("grpc-status", strconv.Itoa(int(code)))
		return
	}
	quoted, _ := json.Marshal(detail) // a string always marshals
	a.Body = `{"title":"` + http.StatusText(status) + `","status":` + strconv.Itoa(status) + `,"detail":` + string(quoted) + "}\n"
	a.addHeader("content-type", problemJSON)
}

func (a *Answer) deny(grpc bool) {
	rule := a.Refusal.Rule
	response := &rule.Response
	a.Status = response.Status
	a.addQuotaHeaders()
	// This also keeps an Envoy further out from retrying.
	a.addHeader("x-envoy-ratelimited", "true")
	retryAfter := "0"
	if wait := a.Decision.RetryAfter; wait != limit.Never {
		retryAfter = strconv.FormatInt(Seconds(wait), 10)
		a.addHeader("retry-after", retryAfter)
	}

	contentType := response.ContentType
	switch b := a.scratch[:0]; {
	case response.HasBody():
		allowance := "0"
		if at, found := a.tightest(); found {
			allowance = strconv.FormatInt(a.Match.Charges[at.charge].Limits[at.limit].N, 10)
		}
		a.scratch = response.AppendBody(b, rule.Name, allowance, retryAfter)
	case grpc:
		a.scratch = a.appendDetail(b, retryAfter)
	default:
		a.scratch, contentType = a.appendProblem(b, retryAfter), problemJSON
	}
	a.Body = string(a.scratch)
	if grpc {
		// Envoy sends the body as grpc-message, under gRPC's own content type.
		a.addHeader("grpc-status", strconv.Itoa(int(codes.ResourceExhausted)))
	} else if contentType != "" {
		a.addHeader("content-type", contentType)
	}

	for _, own := range response.Headers {
		a.Headers = slices.DeleteFunc(a.Headers, func(h rules.Header) bool { return h.Name == own.Name })
	}
	a.Headers = append(a.Headers, response.Headers...)
}

func (a *Answer) appendDetail(b []byte, retryAfter string) []byte {
	if a.Decision.RetryAfter == limit.Never {
		return append(b, "This request is over the limit however long it waits."...)
	}
	return append(append(append(b, "Rate limit exceeded. Retry in "...), retryAfter...), " s."...)
}

// appendProblem appends RFC 9457 JSON. Nothing in it needs escaping: a rule's name is plain.
func (a *Answer) appendProblem(b []byte, retryAfter string) []byte {
	b = append(b, `{"type":"https://iana.org/assignments/http-problem-types#quota-exceeded","title":"Quota exceeded","status":`...)
	b = append(strconv.AppendInt(b, int64(a.Status), 10), `,"detail":"`...)
	b = append(a.appendDetail(b, retryAfter), `","violated-policies":[`...)
	listed := 0
	for _, r := range a.Results {
		if r.Verdict != Denied || listed >= maxPolicies {
			continue
		}
		outcome, before := &a.Decision.Outcomes[r.Charge], listed
		for l, q := range outcome.Quotas {
			if q.Wait > 0 && a.revealed(r.Charge) {
				b, listed = append(a.appendPolicyName(b, quota{r.Charge, l}), ','), listed+1
			}
		}
		if listed == before {
			b, listed = append(append(append(b, '"'), r.Rule.Name...), '"', ','), listed+1
		}
	}
	return append(b[:len(b)-1], "]}\n"...)
}

func (a *Answer) addHeader(name, value string) {
	a.Headers = append(a.Headers, rules.Header{Name: name, Value: value})
}

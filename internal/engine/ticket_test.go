package engine

import (
	"testing"
	"time"

	"extauthz/internal/testbed"
)

func TestWhatAReportLeavesCharged(t *testing.T) {
	const grpc = "content-type: application/grpc"
	for name, c := range map[string]struct {
		after, request string
		response       Response
		used           int64
	}{
		"a counted status":            {"count: [401, 5xx]", "a: b", Response{Status: 502}, 10},
		"another status":              {"count: [401, 5xx]", "a: b", Response{Status: 200}, 0},
		"no status":                   {"count: [401]", "a: b", Response{}, 10},
		"a counted gRPC status":       {"count: [401]", grpc, Response{200, headers("grpc-status: 16")}, 10},
		"another gRPC status":         {"count: [401]", grpc, Response{200, headers("grpc-status: 0")}, 0},
		"a respelled gRPC call":       {"count: [401]", "content-type: Application/GRPC;x", Response{Status: 200}, 10},
		"a gRPC status, unasked":      {"count: [401]", "a: b", Response{200, headers("grpc-status: 16")}, 10},
		"a higher cost, in doubt":     {"count: [2xx], cost: header.n", grpc, Response{200, headers("n: 500")}, 500},
		"a lower cost, in doubt":      {"count: [2xx], cost: header.n", grpc, Response{200, headers("n: 5")}, 10},
		"no gRPC status":              {"count: [401]", grpc, Response{Status: 200}, 10},
		"an odd gRPC status":          {"count: [401]", grpc, Response{200, headers("grpc-status: 99")}, 10},
		"gRPC answered in HTTP":       {"count: [401]", grpc, Response{401, headers("grpc-status: 0")}, 10},
		"a lower cost":                {"cost: header.n", "a: b", Response{200, headers("n:  3 ")}, 3},
		"a higher cost, in a trailer": {"cost: header.n", "a: b", Response{200, headers("n: 3", "n: 500")}, 500},
		"no cost":                     {"cost: header.n", "a: b", Response{Status: 200}, 10},
		"odd costs":                   {"cost: header.n", "a: b", Response{200, headers("n: -1", "n: 1e3", "n: lots", "n: 9999999999999")}, 10},
		"a cost on an uncounted one":  {"cost: header.n, count: [2xx]", "a: b", Response{500, headers("n: 50")}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "", `{name: api, limit: 100/minute, cost: 10, after_response: {`+c.after+`}}`)
			a := r.send(c.request)
			// The ticket needs neither the rules that issued it nor to come only once.
			r.SetRules(newRig(t, "", "").Rules())
			for range 2 {
				if err := r.Settle(a.Ticket, c.response); err != nil {
					t.Fatal(err)
				}
			}
			if o, err := r.Limiter.Usage(a.Match.Charges[0]); err != nil || 100-o.Quotas[0].Remaining != c.used {
				t.Errorf("got %+v, %v; want %d used", o, err, c.used)
			}
		})
	}
}

func TestOnlyTakenProvisionalChargesGetATicket(t *testing.T) {
	r := newRig(t, "", `{name: plain, limit: 3/minute},
		{name: trial, match: {header.a: b}, limit: 1/minute, shadow: true, after_response: {count: [401]}}`)
	for i, want := range []bool{false, true, false, false} {
		if a := r.send([]string{"a: c", "a: b"}[min(i, 1)]); (a.Ticket != "") != want {
			t.Errorf("request %d: ticket %q", i, a.Ticket)
		}
	}
	for _, ticket := range []string{"", "http", "http ;;", "http x;;AQ", "http ;;!!"} {
		if r.Settle(ticket, Response{Status: 200}) == nil {
			t.Errorf("%q is accepted", ticket)
		}
	}
}

func TestMissingReportsAreNoticedUnlessAnotherReplicaGetsThem(t *testing.T) {
	const list = `{name: api, limit: 100/minute, after_response: {count: [401]}}`
	url := testbed.StartRedis(t).URL()
	r, replica := newRig(t, url, list), newRig(t, url, list)
	audit := func(after time.Duration, want bool) {
		t.Helper()
		if r.now = r.now.Add(after); r.AuditReports(r.now) != want {
			t.Fatalf("missing = %v", !want)
		}
	}
	audit(0, false)
	audit(time.Hour, false)
	ticket := r.send().Ticket
	audit(time.Second, false)
	audit(reportPatience, true)

	replica.now = r.now
	if err := replica.Settle(ticket, Response{Status: 200}); err != nil || replica.AuditReports(replica.now) {
		t.Fatalf("the replica that got the report misses it: %v", err)
	}
	audit(time.Second, false)
}

package admin

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"extauthz/internal/testbed"
)

// TestThePageThroughAnIncident is one story, since a browser is slow to start.
func TestThePageThroughAnIncident(t *testing.T) {
	const markup = "<img/src=x/onerror=alert(1)>"
	var text strings.Builder
	text.WriteString(someRules + "  - {name: sms, match: {path: /sms}, key: body.phone, limit: 1/hour}\n")
	for i := range 5000 - 7 {
		fmt.Fprintf(&text, "  - {name: route-%d, match: {path: /route/%d}, key: ip, limit: 1/hour}\n", i, i)
	}
	redis, rules := testbed.StartRedis(t), testbed.WriteFile(t, "rules.yaml", text.String())
	sidecar := testbed.StartSidecar(t, rules, "--redis", redis.URL(), "--redis-timeout", "10s", "--admin-token-file", testbed.WriteFile(t, "token", "s3crét"))
	client := testbed.StartEnvoyFor(t, sidecar, "envoy/envoy.yaml", nil).From("127.0.0.2")
	b := openBrowser(t, sidecar.Admin)

	b.enter("#token", "guess\r")
	b.sees("#sign-in", "That is not the token.")
	b.enter("#token", "s3crét\r")
	b.sees("body", "No Check has arrived since this sidecar started", "Redis is up", "25 of 5,000 rules")

	for range 4 {
		client.Get("/route/4321")
	}
	client.Do("POST", "/sms", `{"phone":"1"}`)
	b.sees(".rule:first-child", "route-4321")
	b.sees("#notices", "1 rule cannot be judged", "with_request_body")
	b.holds(`!document.body.innerText.includes("No Check")`)
	b.holds(`document.querySelector(".rule path.denied").getBBox().height > 0 && document.querySelector("#traffic path.denied").getBBox().height > 0`)

	t.Run("rules", func(t *testing.T) { browseRules(&browser{t, b.tab}) })
	t.Run("caller", func(t *testing.T) { actOnCaller(&browser{t, b.tab}, client) })
	t.Run("explain", func(t *testing.T) { explainRequest(&browser{t, b.tab}, markup) })

	redis.Kill()
	if err := os.WriteFile(rules, []byte("rules: [{name: x, limit: '"+markup+"'}]"), 0o600); err != nil {
		t.Fatal(err)
	}
	sidecar.Signal(syscall.SIGHUP)
	b.sees("#notices", "Redis is down", redis.Addr, "rules.yaml:1:", markup)
	b.holds(`document.querySelectorAll("main img").length === 0`)

	sidecar.Kill()
	b.sees("#offline", "The sidecar does not answer", "What is below is from")
}

func browseRules(b *browser) {
	b.click("#more")
	b.sees("#rule-count", "50 of 5,000")
	b.enter("#filter", "plans")
	b.sees("#rule-count", "1 rule,")
	b.click(".rule summary")
	b.sees(".rule", "100/hour", "rules.yaml:9", "no request has matched")
}

func actOnCaller(b *browser, client *testbed.Client) {
	b.click(".offender")
	b.sees("#caller-result", "at the limit", "1 used, 0 left")
	b.click("#reset")
	b.sees("#caller-result", "Reset.", "0 used, 1 left")

	b.enter("#caller-rule", "pair")
	b.holds(`document.querySelector("#caller-actions").hidden`)
	b.sees("#caller-form", "Key: ip", "Key: digits(header.x-key)")
	b.enter("#caller-key label:first-child input", "nonsense\r")
	b.sees("#caller-result", "not a value")
	b.enter("#caller-key label:first-child input", "127.0.0.2")
	b.enter("#caller-key label:last-child input", "+1 555\r")
	b.sees("#caller-result", "0 used")
	b.enter("#ban-for", "3h\r")
	b.sees("#caller-result", "banned for ")
	if got := client.Get("/pair", "X-Key: 1555").Status; got != http.StatusTooManyRequests {
		b.t.Errorf("a banned caller got %d", got)
	}
	b.click("#unban")
	b.sees("#caller-result", "The ban is lifted.")
	testbed.Eventually(b.t, "the caller to be let in", func() bool { return client.Get("/pair", "X-Key: 1555").Status == http.StatusOK })
}

func explainRequest(b *browser, markup string) {
	b.click("#explain-form summary")
	b.enter("#explain-headers", "X-Key: "+markup)
	b.enter("#explain-url", "https://example.com/x/../API\r")
	b.sees("#explain-result", "GET example.com/api", markup, "3/hour")
	b.click("#explain-result .link")
	b.sees("#caller-result", "50/day", "0 used, 3 left")
}

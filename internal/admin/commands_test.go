package admin

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"extauthz/internal/testbed"
)

// run runs a command, checks its exit code and that its output has some text, and returns the output.
func run(t *testing.T, code int, text string, args ...string) string {
	t.Helper()
	p := testbed.Start(t, testbed.Binary(t), args...)
	if got := p.Wait(); got != code || !strings.Contains(p.Output(), text) {
		t.Fatalf("%q exited %d with\n%swant %d and %q", args, got, p.Output(), code, text)
	}
	return p.Output()
}

func TestCommandsReachEverySidecar(t *testing.T) {
	const key = "sk-live-secret"
	redis, rules := testbed.StartRedis(t), testbed.WriteFile(t, "rules.yaml", someRules)
	flags := []string{"--redis", redis.URL(), "--redis-timeout", "10s", "--key-secret-file", testbed.WriteFile(t, "secret", "0123456789abcdef")}
	serving, asked := testbed.StartSidecar(t, rules, flags...), testbed.StartSidecar(t, rules, flags...)
	client := testbed.StartEnvoyFor(t, serving, "envoy/envoy.yaml", nil).From("127.0.0.2")
	t.Setenv("EXTAUTHZ_ADMIN", asked.Admin)
	status := func() int { return client.Get("/api", "X-Key: "+key).Status }
	admitted := func() bool { return status() == http.StatusOK }

	for range 4 {
		status()
	}
	id := regexp.MustCompile(`id=(\S+)`).FindStringSubmatch(serving.WaitFor("msg=denial"))[1]
	run(t, 0, "rule api, id "+id+": not banned", "usage", "api", key)
	run(t, 0, `"used": 3`, "usage", "api", "--id", id, "--json")
	run(t, 0, "has room", "reset", "api", key)
	testbed.Eventually(t, "the other sidecar to see the reset", admitted)

	run(t, 0, ": banned for ", "ban", "--for", "2d", "api", "--id", id)
	testbed.Eventually(t, "the other sidecar to tell of the ban", func() bool {
		r := client.Get("/api", "X-Key: "+key)
		if r.Status != http.StatusTooManyRequests {
			t.Fatalf("a banned caller got %d with %v", r.Status, r.Header)
		}
		return strings.HasPrefix(r.Header.Get("Retry-After"), "172")
	})
	run(t, 0, "not banned", "unban", "api", key)
	testbed.Eventually(t, "the other sidecar to see the unban", admitted)
	run(t, 0, `"used": 2`, "usage", "api", key, "--window", "1d", "--json")

	for _, action := range []string{"reset", "ban", "unban"} {
		if line := asked.WaitFor("action=" + action); !strings.Contains(line, "id="+id) {
			t.Errorf("logged: %s", line)
		}
	}
	redis.Kill()
	run(t, 1, "cannot use Redis", "ban", "--for", "1h", "api", key)
	asked.WaitFor("admin change failed")
	if logs := serving.Output() + asked.Output(); strings.Contains(logs, key) {
		t.Errorf("the key is logged:\n%s", logs)
	}
}

func TestCommandsSayWhatIsWrong(t *testing.T) {
	s := testbed.StartSidecar(t, testbed.WriteFile(t, "rules.yaml", someRules), "--admin-token-file", testbed.WriteFile(t, "token", "s3cret"))
	t.Setenv("EXTAUTHZ_ADMIN", s.Admin)
	run(t, 1, "--admin-token-file", "usage", "everyone")
	run(t, 1, "missing or wrong", "usage", "everyone", "--admin-token-file", testbed.WriteFile(t, "token", "guess"))
	t.Setenv("EXTAUTHZ_ADMIN_TOKEN_FILE", testbed.WriteFile(t, "token", "\uFEFFs3cret\r\n"))
	run(t, 0, "this sidecar's alone", "usage", "everyone", "--admin", "http://"+s.Admin+"/")

	run(t, 2, "give a rule's name", "reset")
	run(t, 2, `"for" not set`, "ban", "everyone")
	run(t, 2, "--id is empty", "ban", "--for", "1h", "everyone", "--id", "")
	run(t, 2, "one value for each part", "reset", "pair", "198.51.100.7")
	run(t, 1, "did you mean api?", "usage", "apl", "x")
	run(t, 1, "is that the port of serve's --admin?", "usage", "everyone", "--admin", s.Metrics)
	s.Stop()
	run(t, 1, "cannot reach an admin listener at "+s.Admin, "usage", "everyone")
}

package monitor

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"extauthz/internal/testbed"
)

// TestShippedFilesNameRealMetrics scrapes a real sidecar that has had cause to show every metric.
func TestShippedFilesNameRealMetrics(t *testing.T) {
	redis := testbed.StartRedis(t)
	settings := fmt.Sprintf("jwt: [{issuer: https://id.example.com, jwks_file: %q}]", testbed.WriteFile(t, "keys.json",
		`{"keys":[{"kty":"oct","k":"MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY"}]}`))
	sidecar := testbed.StartSidecar(t, testbed.WriteFile(t, "rules.yaml", settings+someRules), "--redis", redis.URL())
	client := testbed.StartEnvoyFor(t, sidecar, "envoy/envoy.yaml", nil).From("127.0.0.2")
	client.Do("POST", "/sms", `{"phone":"1"}`) // this Envoy forwards no body
	redis.Kill()
	client.Get("/api") // lacks the key, and falls back

	var text string
	testbed.Eventually(t, "the outage and the unjudged rule to show", func() bool {
		text = testbed.NewClient(t, sidecar.Metrics, "").Get("/metrics").Body
		return strings.Contains(text, "\nextauthz_redis_up 0\n") && strings.Contains(text, `rule_unjudged{rule="sms"} 1`)
	})
	if strings.Contains(text, "\nextauthz_fallbacks_total 0\n") {
		t.Error("the fallback was not counted")
	}
	families, series := captures(`(?m)^# TYPE (\w+)`, text), captures(`(?m)^(\w+)`, text)
	for _, file := range []string{"deploy/monitoring/dashboard.json", "deploy/monitoring/alerts.yaml", "docs/metrics.md", "docs/operating.md"} {
		names := captures(`\b((?:extauthz|process|go)_[a-z_]+)`, testbed.ReadFile(t, file))
		if len(names) == 0 {
			t.Errorf("%s names no metric", file)
		}
		for _, name := range names {
			if !slices.Contains(series, name) && (!strings.HasSuffix(file, ".md") || !slices.Contains(families, name)) {
				t.Errorf("%s names %s, which does not exist", file, name)
			}
		}
	}
	documented := captures("`(extauthz_\\w+)", testbed.ReadFile(t, "docs/metrics.md"))
	for _, name := range families {
		if strings.HasPrefix(name, "extauthz_") && !slices.Contains(documented, name) {
			t.Errorf("docs/metrics.md lacks %s", name)
		}
	}
}

func captures(pattern, text string) (all []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	return all
}

func TestEachAlertIsDocumented(t *testing.T) {
	var file struct {
		Groups []struct{ Rules []struct{ Alert string } }
	}
	if err := yaml.Unmarshal([]byte(testbed.ReadFile(t, "deploy/monitoring/alerts.yaml")), &file); err != nil {
		t.Fatal(err)
	}
	var alerts []string
	for _, rule := range file.Groups[0].Rules {
		alerts = append(alerts, rule.Alert)
	}
	slices.Sort(alerts)
	for _, page := range []string{"docs/metrics.md", "docs/operating.md"} {
		named := captures("`(Extauthz\\w+)`", testbed.ReadFile(t, page))
		slices.Sort(named)
		if named = slices.Compact(named); !slices.Equal(named, alerts) {
			t.Errorf("%s names %v, want %v", page, named, alerts)
		}
	}
}

func TestEachPanelUsesTheChosenDatasource(t *testing.T) {
	var dashboard struct {
		Panels []struct {
			Title      string
			Datasource struct{ UID string }
		}
	}
	if err := json.Unmarshal([]byte(testbed.ReadFile(t, "deploy/monitoring/dashboard.json")), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("%d panels: %v", len(dashboard.Panels), err)
	}
	for _, panel := range dashboard.Panels {
		if panel.Datasource.UID != "${datasource}" {
			t.Errorf("%s reads %q", panel.Title, panel.Datasource.UID)
		}
	}
}

//go:build chart

package deploytest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"extauthz/internal/testbed"
)

// release installs or upgrades the chart, running its validation Job on the
// way. It returns whether helm succeeded, and what the Job printed.
func (c *cluster) release(name string, args ...string) (ok bool, log string) {
	t := c.t
	t.Helper()
	job := name + "-validate"
	previous := c.get("job", job).Get("metadata.uid").String()
	helm := testbed.StartCmd(t, c.command("helm", append([]string{"upgrade", "--install", name, chart, "--set", image}, args...)...))
	testbed.Eventually(t, "the validation Job", func() bool {
		uid := c.get("job", job).Get("metadata.uid").String()
		return uid != "" && uid != previous || helm.Exited()
	})
	if helm.Exited() {
		t.Fatalf("helm ran no validation Job")
	}

	p := c.run(c.get("job", job))
	now := time.Now().UTC().Format(time.RFC3339)
	status := `"succeeded": 1, "completionTime": %[1]q, "conditions": [
		{"type": "SuccessCriteriaMet", "status": "True"}, {"type": "Complete", "status": "True"}]`
	if p.Wait() != 0 {
		status = `"failed": 1, "conditions": [
			{"type": "FailureTarget", "status": "True"}, {"type": "Failed", "status": "True"}]`
	}
	patch := fmt.Sprintf(`{"status": {"startTime": %[1]q, `+status+`}}`, now)
	c.kubectl("", "patch", "job", job, "--subresource=status", "--type=merge", "--patch", patch)
	return helm.Wait() == 0, p.Output()
}

func (c *cluster) mustRelease(name string, args ...string) {
	c.t.Helper()
	if ok, log := c.release(name, args...); !ok {
		c.t.Fatalf("helm failed; the validation Job wrote %q", log)
	}
}

func rulesFlag(t *testing.T, limit string) string {
	// As an editor on Windows might save it.
	text := "\ufeffclient_ip: peer\r\nrules:\r\n  - name: all\r\n    key: ip\r\n    limit: " + limit + "\r\n"
	return "--set-file=rules=" + testbed.WriteFile(t, "rules.yaml", text)
}

func TestChartInstallAndUpgrade(t *testing.T) {
	c := startCluster(t)
	redis := testbed.StartRedis(t, "--requirepass", "s3cret")
	c.kubectl("", "create", "secret", "generic", "redis", "--from-literal=password=s3cret")
	values := "--set=proxy.kind=envoy,proxy.labels.app=envoy,replicas=2,extraArgs={--redis-timeout=10s}," +
		"redis.passwordSecret.name=redis,redis.url=redis://" + redis.Addr

	c.mustRelease("extauthz", values, rulesFlag(t, "1/hour"))
	first, viaFirst := c.serve("extauthz")
	_, viaSecond := c.serve("extauthz")
	wantStatus(t, "one replica", viaFirst.Get("/"), 200)
	wantStatus(t, "the other, on the same Redis", viaSecond.Get("/"), 429)
	secret := c.get("secret", "extauthz").Get("data").Raw
	stored := c.get("configmap", "extauthz").Get("data").Raw

	ok, log := c.release("extauthz", values, rulesFlag(t, "1/huor"))
	if ok || !strings.Contains(log, "rules.yaml:5:") {
		t.Errorf("bad rules: helm succeeded: %v; the Job wrote %q, want the line", ok, log)
	}
	wantFields(t, c.get("configmap", "extauthz"), "data", stored)

	c.mustRelease("extauthz", values, rulesFlag(t, "2/hour"))
	wantFields(t, c.get("secret", "extauthz"), "data", secret)
	wantFields(t, c.get("deployment", "extauthz"), "metadata.generation", "1") // so no pod restarts
	first.syncVolumes()
	testbed.Eventually(t, "the new limit", func() bool { return viaFirst.Get("/").Status == 200 })
	wantStatus(t, "usage is kept", viaFirst.Get("/"), 429)

	if out, err := c.command("helm", "uninstall", "extauthz").CombinedOutput(); err != nil {
		t.Fatalf("helm uninstall: %v\n%s", err, out)
	}
	c.mustRelease("extauthz", values, demoRules)
	wantFields(t, c.get("secret", "extauthz"), "data", secret)
	_, reinstalled := c.serve("extauthz")
	wantStatus(t, "the proof", reinstalled.Get("/ratelimit-check"), 429)
}

func TestChartInstallsForEachProxy(t *testing.T) {
	c := startCluster(t)
	c.define("networking.istio.io", "v1alpha3", "EnvoyFilter", "envoyfilters")
	c.define("gateway.envoyproxy.io", "v1alpha1", "SecurityPolicy", "securitypolicies")
	c.define("gateway.networking.k8s.io", "v1beta1", "ReferenceGrant", "referencegrants")
	c.define("monitoring.coreos.com", "v1", "ServiceMonitor", "servicemonitors")
	c.kubectl("", "create", "namespace", "istio-system")

	for name, values := range map[string]string{
		"extauthz-a": "proxy.kind=istio-gateway,serviceMonitor.enabled=true,serviceMonitor.labels.release=prometheus",
		"extauthz-b": "proxy.kind=istio-sidecar,proxy.labels.app=shop,networkPolicy.metricsFrom[0].podSelector.matchLabels.app=prometheus",
		"extauthz-c": "proxy.kind=envoy-gateway,proxy.gateway.namespace=default,proxy.bodyBytes=4194304",
	} {
		c.mustRelease(name, "--set="+values, demoRules)
	}
	got := c.kubectl("", "get", "envoyfilters,securitypolicies,referencegrants,servicemonitors", "--all-namespaces",
		`--output=jsonpath={range .items[*]}{.kind} {.metadata.namespace}/{.metadata.name}, {end}`)
	want := "EnvoyFilter istio-system/extauthz-a.limits, EnvoyFilter limits/extauthz-b.limits, " +
		"SecurityPolicy default/extauthz-c, ReferenceGrant limits/extauthz-c, ServiceMonitor limits/extauthz-a, "
	if got != want {
		t.Errorf("installed %s\nwant      %s", got, want)
	}
}

func TestSidecarPatch(t *testing.T) {
	c := startCluster(t)
	c.kubectl(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: proxy}
spec:
  selector: {matchLabels: {app: proxy}}
  template:
    metadata: {labels: {app: proxy}}
    spec:
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: envoy
          image: envoy
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
`, "apply", "--filename=-")
	c.kubectl("", "create", "configmap", "extauthz-rules", "--from-file=testdata/demo.yaml")
	patch := replace(t, testbed.ReadFile(t, "deploy/sidecar/patch.yaml"), "redis://redis:6379", testbed.StartRedis(t).URL())
	c.kubectl("", "patch", "deployment", "proxy", "--patch-file=deploy/sidecar/istio-gateway.yaml")
	c.kubectl("", "patch", "deployment", "proxy", "--patch", patch)

	wantFields(t, c.get("deployment", "proxy").Get("spec.template.spec"),
		"containers.#.name", `["envoy"]`,
		"initContainers.0.restartPolicy", "Always",
		"initContainers.0.startupProbe.httpGet.path", "/readyz")
	_, client := c.serve("proxy")
	wantStatus(t, "the proof", client.Get("/ratelimit-check"), 429)
}

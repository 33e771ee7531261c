//go:build chart

package deploytest

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"extauthz/internal/testbed"
)

const (
	chart = "deploy/helm/extauthz"
	image = "image.repository=registry.example.com/extauthz"

	demoRules = "--set-file=rules=testdata/demo.yaml"
)

func template(t *testing.T, flags ...string) (string, error) {
	cmd := exec.Command(tool(t, "helm"), append([]string{"template", "extauthz", chart, "--namespace", namespace, "--no-hooks"}, flags...)...)
	cmd.Dir = testbed.Root()
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// render returns the chart's resources by kind.
func render(t *testing.T, values string) map[string]gjson.Result {
	t.Helper()
	out, err := template(t, demoRules, "--set", image+","+values)
	if err != nil {
		t.Fatalf("helm template: %v\n%s", err, out)
	}
	kinds := map[string]gjson.Result{}
	for _, doc := range documents(t, out) {
		kinds[doc.Get("kind").String()] = doc
	}
	return kinds
}

func TestChartRefusesWithTheReason(t *testing.T) {
	const valid = image + ",proxy.kind=istio-gateway"
	for values, want := range map[string]string{
		"proxy.kind=istio-gateway":                   "set image.repository",
		image:                                        "set proxy.kind",
		image + ",networkPolicy.enabled=false":       "set proxy.kind",
		image + ",proxy.kind=istio":                  "istio-gateway",
		image + ",proxy.kind=istio-sidecar":          "needs the labels",
		image + ",proxy.kind=envoy":                  "needs the labels",
		valid + ",replicas=3":                        "callers would get 3 times their limit",
		valid + ",replicaCount=3":                    "replicaCount",
		valid + ",redis.url=redis://:hunter2@redis":  "put it in a Secret",
		valid + ",redis.url=redis://u:hunter2@redis": "put it in a Secret",
		valid + ",redis.passwordSecret.name=redis":   "needs redis.url",
	} {
		if out, err := template(t, demoRules, "--set", values); err == nil || !strings.Contains(out, want) || strings.Contains(out, "hunter2") {
			t.Errorf("%s: error %v, want one with %q:\n%.300s", values, err, want, out)
		}
	}
	if out, err := template(t, "--set", valid); err == nil || !strings.Contains(out, "--set-file rules=") {
		t.Errorf("no rules: error %v, want one that asks for them:\n%.300s", err, out)
	}
	render(t, "proxy.kind=istio-gateway,replicas=3,redis.url=rediss://user@redis:6379/1")
}

func TestChartAdmitsOnlyItsProxies(t *testing.T) {
	for values, want := range map[string][2]string{
		"proxy.kind=istio-gateway":                        {"istio-system", `{"istio":"ingressgateway"}`},
		"proxy.kind=istio-gateway,proxy.labels.app=edge":  {"istio-system", `{"app":"edge"}`},
		"proxy.kind=istio-gateway,proxy.namespace=edge":   {"edge", `{"istio":"ingressgateway"}`},
		"proxy.kind=istio-sidecar,proxy.labels.app=shop":  {namespace, `{"app":"shop"}`},
		"proxy.kind=envoy,proxy.labels.app=envoy":         {namespace, `{"app":"envoy"}`},
		"proxy.kind=envoy-gateway,proxy.gateway.name=web": {"envoy-gateway-system", `{"gateway.envoyproxy.io/owning-gateway-name":"web","gateway.envoyproxy.io/owning-gateway-namespace":"limits"}`},
	} {
		t.Run(values, func(t *testing.T) {
			kinds := render(t, values)
			wantFields(t, kinds["NetworkPolicy"],
				"spec.ingress.#.ports", `[[{"port":9191}],[{"port":9192}]]`,
				"spec.ingress.0.from", fmt.Sprintf(
					`[{"namespaceSelector":{"matchLabels":{"kubernetes.io/metadata.name":%q}},"podSelector":{"matchLabels":%s}}]`, want[0], want[1]))
			if strings.Contains(values, "istio") {
				wantFields(t, kinds["EnvoyFilter"], "metadata.namespace", want[0], "spec.workloadSelector.labels", want[1])
			}
		})
	}
}

// The files in envoy/ are the ones that the docs explain.
func TestChartMatchesTheRecipes(t *testing.T) {
	for kind, file := range map[string]string{"istio-gateway": "gateway.yaml", "istio-sidecar": "sidecar.yaml"} {
		recipe := manifest(t, "envoy/istio/"+file).Get("spec.configPatches").Raw
		wantFields(t, render(t, "proxy.labels.app=a,proxy.kind="+kind)["EnvoyFilter"],
			"spec.configPatches", replace(t, recipe, "extauthz.local", "extauthz.limits.svc.cluster.local"))
	}
	recipe := manifest(t, "envoy/envoy-gateway/security-policy.yaml").Get("spec").Raw
	wantFields(t, render(t, "proxy.kind=envoy-gateway")["SecurityPolicy"],
		"spec", replace(t, recipe, `"port"`, `"namespace":"limits","port"`))
}

func TestChartEnvoyFilterOnEnvoy(t *testing.T) {
	// bodyBytes, and the answer to a larger upload that no rule reads.
	for bodyBytes, upload := range map[int]int{1 << 20: 200, 4 << 20: 413} {
		kinds := render(t, fmt.Sprintf("proxy.kind=istio-gateway,proxy.failOpen=false,proxy.bodyBytes=%d", bodyBytes))
		service := kinds["Service"]
		host := fmt.Sprintf("%s.%s.svc.cluster.local", service.Get("metadata.name"), service.Get("metadata.namespace"))
		p := startEnvoyFilter(t, kinds["EnvoyFilter"], host, service.Get(`spec.ports.#(appProtocol=="grpc").port`).Int())
		p.checkLimits(t)
		p.checkReports(t)
		p.checkPrompt(t, bodyBytes-100)
		wantStatus(t, "an upload", p.From("127.0.0.2").Do("PUT", "/upload", strings.Repeat("x", bodyBytes+1)), upload)
		p.checkFailureMode(t, 503)
	}
}

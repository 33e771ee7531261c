package deploytest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"gopkg.in/yaml.v3"

	"extauthz/internal/testbed"
)

// documents parses a YAML stream.
func documents(t *testing.T, text string) []gjson.Result {
	t.Helper()
	var docs []gjson.Result
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var doc any
		err := decoder.Decode(&doc)
		if errors.Is(err, io.EOF) {
			return docs
		}
		testbed.Must(t, err)
		data, err := json.Marshal(doc)
		testbed.Must(t, err)
		docs = append(docs, gjson.ParseBytes(data))
	}
}

// manifest parses the first document of a shipped file.
func manifest(t *testing.T, path string) gjson.Result {
	t.Helper()
	return documents(t, testbed.ReadFile(t, path))[0]
}

// wantFields checks doc's values, given as a gjson path and its text in turn.
func wantFields(t *testing.T, doc gjson.Result, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := doc.Get(pairs[i]).String(); got != pairs[i+1] {
			t.Errorf("%s %s is %q, want %q", doc.Get("kind"), pairs[i], got, pairs[i+1])
		}
	}
}

// startEnvoyFilter runs the filter and access log of an EnvoyFilter in a plain
// Envoy, whose cluster for extauthz has the name that Istio gives host:port.
func startEnvoyFilter(t *testing.T, envoyFilter gjson.Result, host string, port int64) proxy {
	t.Helper()
	const manager = "static_resources.listeners.0.filter_chains.0.filters.0.typed_config."
	base := manifest(t, "envoy/envoy.yaml")
	patches := envoyFilter.Get("spec.configPatches")
	cluster := fmt.Sprintf("outbound|%d||%s", port, host)

	config := base.Raw
	for path, lifted := range map[string]string{
		manager + "http_filters.0": patches.Get(`#(applyTo=="HTTP_FILTER").patch.value`).Raw,
		manager + "access_log":     patches.Get(`#(applyTo=="NETWORK_FILTER").patch.value.typed_config.access_log`).Raw,
		`static_resources.clusters.#(name=="extauthz")`: replace(t,
			base.Get(`static_resources.clusters.#(name=="extauthz")`).Raw, `"extauthz"`, `"`+cluster+`"`),
	} {
		config = replace(t, config, base.Get(path).Raw, lifted)
	}
	var doc any
	testbed.Must(t, json.Unmarshal([]byte(config), &doc))
	text, err := yaml.Marshal(doc)
	testbed.Must(t, err)
	return startProxy(t, string(text), cluster)
}

func TestEnvoyFilters(t *testing.T) {
	entry := manifest(t, "envoy/istio/service-entry.yaml")
	host, port := entry.Get("spec.hosts.0").String(), entry.Get("spec.ports.0.number").Int()

	for file, context := range map[string]string{"gateway.yaml": "GATEWAY", "sidecar.yaml": "SIDECAR_INBOUND"} {
		t.Run(file, func(t *testing.T) {
			// With the line for bodies switched on.
			text := replace(t, testbed.ReadFile(t, "envoy/istio/"+file), "# with_request_body", "with_request_body")
			filter := documents(t, text)[0]
			wantFields(t, filter,
				"spec.configPatches.#.match.context", fmt.Sprintf("[%q,%[1]q]", context),
				// Anchored on a filter that may be absent, ours would silently be left out.
				"spec.configPatches.0.match.listener.filterChain.filter.subFilter.name", "envoy.filters.http.router")

			p := startEnvoyFilter(t, filter, host, port)
			p.checkLimits(t)
			p.checkReports(t)
			p.checkPrompt(t, 60_000)
			p.checkFailureMode(t, 200)
		})
	}
}

// Istio denies every request if one of these names is wrong.
func TestCustomPolicyNamesAgree(t *testing.T) {
	entry := manifest(t, "envoy/istio/service-entry.yaml")
	host, port := entry.Get("spec.hosts.0").String(), entry.Get("spec.ports.0.number").String()
	policies := documents(t, testbed.ReadFile(t, "envoy/istio/custom-policy.yaml"))
	wantFields(t, manifest(t, "envoy/istio/custom-provider.yaml").Get("meshConfig.extensionProviders"),
		"0.name", policies[0].Get("spec.provider.name").String(),
		"0.envoyExtAuthzGrpc.service", host,
		"0.envoyExtAuthzGrpc.port", port,
		"0.envoyExtAuthzGrpc.timeout", "0.25s",
		"0.envoyExtAuthzGrpc.failOpen", "true",
		"1.name", policies[1].Get("spec.accessLogging.0.providers.0.name").String(),
		"1.envoyHttpAls.service", host,
		"1.envoyHttpAls.port", port)
}

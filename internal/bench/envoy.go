package main

import (
	"gopkg.in/yaml.v3"

	"extauthz/internal/bench/load"
	"extauthz/internal/testbed"
)

// peerFilter and peerActions are the rate limit filter's equivalent of the ext_authz filter.
const (
	peerFilter = `
name: envoy.filters.http.ratelimit
typed_config:
  "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
  domain: ` + peerDomain + `
  timeout: 0.25s
  failure_mode_deny: true
  enable_x_ratelimit_headers: DRAFT_VERSION_03
  rate_limit_service:
    transport_api_version: V3
    grpc_service:
      envoy_grpc: {cluster_name: extauthz, skip_envoy_headers: true}
`
	peerActions = `[{actions: [{request_headers: {header_name: x-api-key, descriptor_key: api_key}}]}]`
)

// startEnvoy puts the Envoy configuration that we ship between the driver and an application, and
// returns its address. It fails closed, so that a call without an answer cannot pass for an admission.
func startEnvoy(t testbed.T, limiter server, limiterAddr string) string {
	parse := func(text string) (doc any) {
		testbed.Must(t, yaml.Unmarshal([]byte(text), &doc))
		return doc
	}
	config := parse(testbed.ReadFile(t, "envoy/envoy.yaml"))
	manager := dig(config, "static_resources", "listeners", "filter_chains", "filters", "typed_config")
	if limiter == peer {
		manager["http_filters"].([]any)[0] = parse(peerFilter)
		dig(manager, "route_config", "virtual_hosts")["rate_limits"] = parse(peerActions)
		delete(manager, "access_log")
	} else {
		dig(manager, "http_filters", "typed_config")["failure_mode_allow"] = false
	}
	text, err := yaml.Marshal(config)
	testbed.Must(t, err)

	app := listen(t)
	go load.Upstream(app)
	return testbed.StartEnvoy(t, string(text), testbed.Wiring{Sidecar: limiterAddr, Upstream: app.Addr().String()}).Addr
}

// dig follows fields down a YAML document, and takes the first item of each list on the way.
func dig(node any, fields ...string) map[string]any {
	for _, field := range fields {
		node = node.(map[string]any)[field]
		if list, ok := node.([]any); ok {
			node = list[0]
		}
	}
	return node.(map[string]any)
}

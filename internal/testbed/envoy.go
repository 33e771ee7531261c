package testbed

import (
	"cmp"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"gopkg.in/yaml.v3"
)

// Envoy is a running Envoy with one worker.
type Envoy struct {
	*Process
	Addr  string // the listener, as HOST:PORT
	Admin string // the admin interface, as HOST:PORT
}

// Wiring holds the addresses that replace those in an Envoy configuration.
// Each is HOST:PORT or unix:PATH; an empty one leaves its cluster as written.
type Wiring struct {
	Sidecar  string            // for the cluster named extauthz
	Upstream string            // for the cluster named app
	Clusters map[string]string // for any other clusters, by name
	Listen   string            // for the listener; a free port if empty

	// Patient stretches the configuration's 0.25s timeouts to [Patience]. Set it
	// unless they are under test: on a busy machine, Envoy would fail open.
	Patient bool
}

// EnvoyProgram returns the Envoy to run: $ENVOY, or envoy.
func EnvoyProgram(t T) string {
	t.Helper()
	return Program(t, "ENVOY", "envoy", "run `make envoy`")
}

// StartEnvoy runs a static configuration that has one listener, with nothing
// changed but its addresses. config is a path, such as "envoy/envoy.yaml" (see
// [ReadFile]), or YAML text of more than one line.
func StartEnvoy(t T, config string, w Wiring) *Envoy {
	t.Helper()
	if !strings.Contains(config, "\n") {
		config = ReadFile(t, config)
	}
	if w.Patient {
		config = strings.ReplaceAll(config, "timeout: 0.25s", "timeout: "+Patience.String())
	}
	var doc map[string]any
	Must(t, yaml.Unmarshal([]byte(config), &doc))
	static, _ := doc["static_resources"].(map[string]any)
	listeners, _ := static["listeners"].([]any)
	if len(listeners) != 1 {
		t.Fatalf("the Envoy configuration has %d static listeners, want 1", len(listeners))
	}
	clusters, _ := static["clusters"].([]any)
	for _, cluster := range clusters {
		w.rewire(t, cluster.(map[string]any))
	}

	e := &Envoy{}
	e.Process = StartListening(t, "starting main dispatch loop", func() *Process {
		e.Addr, e.Admin = cmp.Or(w.Listen, FreeAddr(t)), FreeAddr(t)
		listener := listeners[0].(map[string]any)
		listener["address"] = envoyAddress(t, e.Addr)
		listener["enable_reuse_port"] = false // or two Envoys could share a port unawares
		doc["admin"] = map[string]any{"address": envoyAddress(t, e.Admin)}
		text, err := yaml.Marshal(doc)
		Must(t, err)
		return Start(t, EnvoyProgram(t), "--config-path", WriteFile(t, "envoy.yaml", string(text)),
			"--disable-hot-restart", "--concurrency", "1", "--file-flush-interval-msec", "20")
	})
	e.WaitFor("starting workers")
	Eventually(t, "Envoy to listen", func() bool {
		conn, err := net.Dial("tcp", e.Addr)
		return err == nil && conn.Close() == nil
	})
	return e
}

// StartEnvoyFor is [StartEnvoy] as most tests want it: patient, asking sidecar,
// and in front of app, which is as for [StartUpstream].
func StartEnvoyFor(t T, sidecar *Sidecar, config string, app http.HandlerFunc) *Envoy {
	t.Helper()
	return StartEnvoy(t, config, Wiring{Sidecar: sidecar.Listen, Upstream: StartUpstream(t, app), Patient: true})
}

// URL returns the listener's address as http://HOST:PORT.
func (e *Envoy) URL() string { return "http://" + e.Addr }

// From returns a client of the listener. See [NewClient].
func (e *Envoy) From(source string) *Client { return NewClient(e.t, e.Addr, source) }

func (w Wiring) rewire(t T, cluster map[string]any) {
	t.Helper()
	name, _ := cluster["name"].(string)
	addr := cmp.Or(w.Clusters[name], map[string]string{"extauthz": w.Sidecar, "app": w.Upstream}[name])
	if addr == "" {
		return
	}
	endpoint := map[string]any{"endpoint": map[string]any{"address": envoyAddress(t, addr)}}
	cluster["type"] = "STATIC"
	cluster["load_assignment"] = map[string]any{
		"cluster_name": name,
		"endpoints":    []any{map[string]any{"lb_endpoints": []any{endpoint}}},
	}
}

func envoyAddress(t T, addr string) map[string]any {
	t.Helper()
	if path, ok := strings.CutPrefix(addr, "unix:"); ok {
		return map[string]any{"pipe": map[string]any{"path": path}}
	}
	ap, err := netip.ParseAddrPort(strings.TrimPrefix(addr, "http://"))
	Must(t, err)
	return map[string]any{"socket_address": map[string]any{"address": ap.Addr().String(), "port_value": ap.Port()}}
}

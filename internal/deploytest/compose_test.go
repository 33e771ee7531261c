//go:build chart

package deploytest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"extauthz/internal/testbed"
)

// No image is run here. The test reads the file as compose does, and runs
// extauthz with the command and the mount that it finds.
func TestCompose(t *testing.T) {
	out, err := exec.Command(tool(t, "docker-compose"), "--file", filepath.Join(testbed.Root(), "docker-compose.yml"),
		"--profile", "monitoring", "config", "--format", "json").Output()
	testbed.Must(t, err)
	services := gjson.GetBytes(out, "services")

	for name, service := range services.Map() {
		for _, source := range service.Get("volumes.#.source").Array() {
			if _, err := os.Stat(source.String()); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		for _, port := range service.Get("ports").Array() {
			wantFields(t, port, "host_ip", "127.0.0.1")
		}
	}

	extauthz := services.Get("extauthz")
	paths := strings.NewReplacer(
		extauthz.Get("volumes.0.target").String(), extauthz.Get("volumes.0.source").String(),
		"redis://redis:6379", testbed.StartRedis(t).URL())
	var args []string
	for _, arg := range extauthz.Get("command").Array() {
		args = append(args, paths.Replace(arg.String()))
	}
	sidecar := testbed.AwaitSidecar(startExtauthz(t, args))
	client := testbed.StartEnvoyFor(t, sidecar, "envoy/envoy.yaml", app).From("127.0.0.2")
	wantStatus(t, "the proof", client.Get("/ratelimit-check"), 429)
}

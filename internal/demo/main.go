// Command demo starts Envoy and extauthz in front of a small application. It
// shows a caller running into a limit, or with -stay waits for your requests.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"maps"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"extauthz/internal/testbed"
)

const (
	rulesFile   = "testdata/demo.yaml"
	envoyConfig = "envoy/envoy.yaml"

	// maxLogins ends the demo if the rules were edited to allow a great many.
	maxLogins = 20
)

func main() {
	log.SetFlags(0)
	stay := flag.Bool("stay", false, "serve on the default ports until interrupted")
	flag.Parse()

	run := func(t testbed.T) { fmt.Print(show(t)) }
	if *stay {
		run = serve
	}
	if err := testbed.Run(run); err != nil {
		log.Fatal("demo: ", err)
	}
}

// start runs the application, extauthz with flags, and Envoy as w says.
func start(t testbed.T, w testbed.Wiring, flags ...string) (*testbed.Sidecar, *testbed.Envoy) {
	sidecar := testbed.StartSidecar(t, filepath.Join(testbed.Root(), rulesFile), flags...)
	w.Sidecar, w.Upstream = sidecar.Listen, testbed.StartUpstream(t, nil)
	return sidecar, testbed.StartEnvoy(t, envoyConfig, w)
}

// show logs in until it is denied, and returns the story.
func show(t testbed.T) string {
	_, envoy := start(t, testbed.Wiring{Patient: true})
	story := fmt.Sprintf("Envoy (%s) asks extauthz (%s) about each request.\n\n", envoyConfig, rulesFile)

	client := envoy.From("")
	for range maxLogins {
		resp := client.Do(http.MethodPost, "/login", "")
		story += fmt.Sprintf("POST /login -> %d %s", resp.Status, http.StatusText(resp.Status))
		if resp.Status == http.StatusTooManyRequests {
			return story + "\n" + describe(resp) + "\nTo send requests of your own: make run\n"
		}
		story += fmt.Sprintf(" (%s left)\n", resp.Header.Get("X-RateLimit-Remaining"))
	}
	t.Fatalf("no login was denied. %s", story)
	return ""
}

// describe lists the headers and the body that extauthz chose.
func describe(resp testbed.Response) string {
	var text string
	for _, name := range slices.Sorted(maps.Keys(resp.Header)) {
		if !slices.Contains([]string{"Content-Length", "Date", "Server"}, name) {
			text += fmt.Sprintf("    %s: %s\n", strings.ToLower(name), resp.Header.Get(name))
		}
	}
	return text + "\n    " + strings.TrimSpace(resp.Body) + "\n"
}

// serve uses extauthz's default ports, so that its admin commands need no
// flags, and relays its log, which is where a bad edit of the rules shows.
func serve(t testbed.T) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	sidecar, envoy := start(t, testbed.Wiring{Listen: "127.0.0.1:10000"},
		"--listen", "127.0.0.1:9191", "--metrics", "127.0.0.1:9192", "--admin", "127.0.0.1:9193")
	fmt.Printf(`Envoy and extauthz are up. Ctrl-C stops them.

  Try it      curl -i -X POST %s/login
  Admin page  http://%s/
  Metrics     http://%s/metrics
  Rules       %s (edits apply at once)

`, envoy.URL(), sidecar.Admin, sidecar.Metrics, rulesFile)
	sidecar.Relay(os.Stderr)

	<-ctx.Done()
}

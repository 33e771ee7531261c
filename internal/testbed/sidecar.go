package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"syscall"
)

// Binary returns the path of the extauthz program: $EXTAUTHZ_BINARY, which
// make sets, or else a build of the current source from Go's build cache.
func Binary(t T) string {
	t.Helper()
	if path := os.Getenv("EXTAUTHZ_BINARY"); path != "" {
		return path
	}
	path, err := build()
	Must(t, err)
	return path
}

// build relies on go build leaving an up-to-date binary alone, and on a lock
// so that test packages running at once do not write it together.
var build = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(Root(), ".tools")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	path := filepath.Join(dir, "extauthz")
	cmd := exec.Command("go", "build", "-o", path, "./cmd/extauthz")
	cmd.Dir = Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building extauthz: %w\n%s", err, out)
	}
	return path, nil
})

// Sidecar is a running `extauthz serve`.
type Sidecar struct {
	*Process
	// The bound addresses, as HOST:PORT. Listen may also be unix:PATH.
	Listen, Metrics, Admin string
}

// StartSidecar serves the rules at rulesPath on free ports, and returns once
// they are bound. Flags come last, so they can replace those addresses.
func StartSidecar(t T, rulesPath string, flags ...string) *Sidecar {
	t.Helper()
	const anyPort = "127.0.0.1:0"
	args := []string{"serve", "--rules", rulesPath, "--listen", anyPort, "--metrics", anyPort, "--admin", anyPort}
	return AwaitSidecar(Start(t, Binary(t), append(args, flags...)...))
}

// AwaitSidecar waits until p, an `extauthz serve` that the caller started in
// its own way, has bound its listeners.
func AwaitSidecar(p *Process) *Sidecar {
	p.t.Helper()
	var line string
	Eventually(p.t, "extauthz to serve", func() bool {
		exited := p.Exited()
		line = servingLine.FindString(p.Output())
		return line != "" || exited
	})
	if line == "" {
		p.t.Fatalf("extauthz did not start")
	}
	addr := map[string]string{}
	for _, m := range addrAttr.FindAllStringSubmatch(line, -1) {
		addr[m[1]] = m[2]
	}
	return &Sidecar{Process: p, Listen: addr["listen"], Metrics: addr["metrics"], Admin: addr["admin"]}
}

// Both read either log format.
var (
	servingLine = regexp.MustCompile(`(?:msg=serving |"msg":"serving").*\n`)
	addrAttr    = regexp.MustCompile(`\b(listen|metrics|admin)(?:="?|":")([^"\s]*)`)
)

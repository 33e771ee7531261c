// Package testbed starts real servers (Redis, Envoy, extauthz itself) on free
// loopback ports, for the tests, the demo and the benchmark.
//
// Whatever it starts is stopped by T's cleanup, and on Linux dies with its
// parent. A server that is not installed is fatal, never a reason to skip.
package testbed

import (
	"fmt"
	"log"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

// Patience bounds every wait. It is generous because it only costs time when
// something is already broken, and a busy machine must not fail a test.
const Patience = 30 * time.Second

// T is the part of [testing.TB] that this package needs.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Logf(format string, args ...any)
	Cleanup(func())
	TempDir() string
}

// Run gives a main program a T. It calls f, runs the cleanups, and returns
// what f passed to Fatalf, if anything. As in a test, only f's own goroutine
// may call Fatalf.
func Run(f func(T)) error {
	t := &program{}
	wait := func(f func()) {
		var wg sync.WaitGroup
		wg.Go(f)
		wg.Wait()
	}
	wait(func() { f(t) })
	for cleanup := t.pop(); cleanup != nil; cleanup = t.pop() {
		wait(cleanup)
	}
	return t.err
}

// program is the T of a main program.
type program struct {
	mu       sync.Mutex
	err      error
	cleanups []func()
}

func (*program) Helper() {}

func (*program) Logf(format string, args ...any) { log.Printf(format, args...) }

func (t *program) Fatalf(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.err == nil {
		t.err = fmt.Errorf(format, args...)
	}
	runtime.Goexit()
}

func (t *program) Failed() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.err != nil
}

func (t *program) Cleanup(f func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cleanups = append(t.cleanups, f)
}

func (t *program) pop() func() {
	t.mu.Lock()
	defer t.mu.Unlock()
	last := len(t.cleanups) - 1
	if last < 0 {
		return nil
	}
	f := t.cleanups[last]
	t.cleanups = t.cleanups[:last]
	return f
}

func (t *program) TempDir() string {
	dir, err := os.MkdirTemp("", "extauthz-")
	Must(t, err)
	t.Cleanup(func() { Must(t, os.RemoveAll(dir)) })
	return dir
}

// Root returns the module's folder: the nearest one, from the working
// directory upwards, that holds a go.mod. It panics if there is none.
func Root() string { return root() }

var root = sync.OnceValue(func() string {
	dir, err := os.Getwd()
	if err != nil {
		panic(err)
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	panic("testbed: run this from inside the extauthz source folder")
})

// recentPorts are the last that FreePort gave. Their servers may not be listening yet, so the kernel can offer them again.
var recentPorts, _ = lru.New[int, struct{}](1024)

// FreePort returns a loopback port that is free now. Another program may take
// it first, so prefer port 0 where the server can report its choice.
func FreePort(t T) int {
	t.Helper()
	for {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		Must(t, err)
		Must(t, l.Close())
		port := l.Addr().(*net.TCPAddr).Port
		if given, _ := recentPorts.ContainsOrAdd(port, struct{}{}); !given {
			return port
		}
	}
}

// FreeAddr is [FreePort] as 127.0.0.1:PORT.
func FreeAddr(t T) string {
	t.Helper()
	return net.JoinHostPort("127.0.0.1", strconv.Itoa(FreePort(t)))
}

// Eventually polls until ok is true, and fails after [Patience]. what
// completes the sentence "timed out waiting for ...".
func Eventually(t T, what string, ok func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; !ok(); pause = min(2*pause, 20*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
		time.Sleep(pause)
	}
}

// WriteFile writes text to a file of that name in a new temporary folder, and
// returns its path.
func WriteFile(t T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// ReadFile returns the text of a file, named absolutely or from [Root].
func ReadFile(t T, path string) string {
	t.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(Root(), path)
	}
	data, err := os.ReadFile(path)
	Must(t, err)
	return string(data)
}

// Must fails t if there is an error.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

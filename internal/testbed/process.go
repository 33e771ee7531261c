package testbed

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

// maxOutput is how much of a process's latest output is always kept.
const maxOutput = 4 << 20

// Process is a running program. It is killed when its T cleans up, and the
// end of its output is logged if that T has failed.
type Process struct {
	t    T
	cmd  *exec.Cmd
	out  Log
	done chan struct{}
}

// Start runs a program.
func Start(t T, program string, args ...string) *Process {
	t.Helper()
	return StartCmd(t, exec.Command(program, args...))
}

// StartCmd is [Start] for a command with its own environment or folder.
func StartCmd(t T, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, done: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.out, &p.out
	cmd.SysProcAttr = dieWithParent()
	cmd.WaitDelay = time.Second // a grandchild may hold the output open

	started := make(chan error)
	go func() {
		// Linux ties the child's life to the thread that started it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.done)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // Wait reports the outcome as an exit code
		}
	}()
	Must(t, <-started)

	t.Cleanup(func() {
		p.Kill()
		if t, ok := t.(interface{ Failed() bool }); ok && t.Failed() {
			p.t.Logf("%s", p.lastWords())
		}
	})
	return p
}

// Pid returns the process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Signal sends sig, unless the process has already exited.
func (p *Process) Signal(sig os.Signal) {
	if err := p.cmd.Process.Signal(sig); !errors.Is(err, os.ErrProcessDone) {
		Must(p.t, err)
	}
}

// Stop sends SIGTERM, and returns what [Process.Wait] does.
func (p *Process) Stop() int {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Kill ends the process at once, and returns when it is gone.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.done
}

// Wait waits for the process to exit and returns its exit code, which is -1 if
// a signal ended it.
func (p *Process) Wait() int {
	p.t.Helper()
	Eventually(p.t, p.name()+" to exit", p.Exited)
	return p.cmd.ProcessState.ExitCode()
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Output returns what the process has written to stdout and stderr.
func (p *Process) Output() string { return p.out.String() }

// Relay copies the process's output to w from now on.
func (p *Process) Relay(w io.Writer) {
	p.out.mu.Lock()
	defer p.out.mu.Unlock()
	p.out.relay = w
}

// WaitFor waits until the output holds text, and returns the first whole line
// that does. It fails at once if the process exits first.
func (p *Process) WaitFor(text string) string {
	p.t.Helper()
	line, ok := p.await(text)
	if !ok {
		p.t.Fatalf("%s exited before it wrote %q", p.name(), text)
	}
	return line
}

// await is WaitFor, but an exit is not fatal.
func (p *Process) await(text string) (found string, ok bool) {
	p.t.Helper()
	Eventually(p.t, fmt.Sprintf("%s to write %q", p.name(), text), func() bool {
		exited := p.Exited() // read first: the output is complete by then
		for line := range strings.Lines(p.Output()) {
			if strings.Contains(line, text) && (exited || strings.HasSuffix(line, "\n")) {
				found, ok = strings.TrimSpace(line), true
				return true
			}
		}
		return exited
	})
	return found, ok
}

// StartListening calls start and waits until its process writes ready. If the
// process exits because a port was taken, start is called again, and should
// choose its ports afresh.
func StartListening(t T, ready string, start func() *Process) *Process {
	t.Helper()
	for try := 1; ; try++ {
		p := start()
		if _, ok := p.await(ready); ok {
			return p
		}
		if try == 10 || !strings.Contains(strings.ToLower(p.Output()), "address already in use") {
			t.Fatalf("%s did not start", p.name())
		}
		time.Sleep(time.Duration(try) * 20 * time.Millisecond)
	}
}

// Program returns the path of an installed program: the value of the
// environment variable if set, else name on PATH, else name where make
// installs it. fix says how to get it.
func Program(t T, variable, name, fix string) string {
	t.Helper()
	candidates := []string{name, filepath.Join(Root(), ".tools", "bin", name)}
	if chosen := os.Getenv(variable); chosen != "" {
		candidates = []string{chosen}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	t.Fatalf("%s not found: %s, or set %s to its path", candidates[0], fix, variable)
	return ""
}

func (p *Process) name() string { return filepath.Base(p.cmd.Path) }

func (p *Process) lastWords() string {
	lines := strings.Split(strings.TrimSpace(p.Output()), "\n")
	return fmt.Sprintf("%s (pid %d) wrote:\n%s", p.name(), p.Pid(), strings.Join(lines[max(len(lines)-40, 0):], "\n"))
}

// A Log keeps the latest of what a process or a logger writes. It is safe for concurrent use.
type Log struct {
	mu    sync.Mutex
	data  []byte
	relay io.Writer
}

func (o *Log) Write(b []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.data = append(o.data, b...)
	if len(o.data) > 2*maxOutput {
		o.data = append(o.data[:0], o.data[len(o.data)-maxOutput:]...)
	}
	if o.relay != nil {
		return o.relay.Write(b)
	}
	return len(b), nil
}

func (o *Log) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(o.data)
}

package timerslack

import (
	"os"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"
)

const (
	kernelDefault = 50 * time.Microsecond
	relaxed       = 500 * time.Microsecond
)

// Relax lets the process's timers fire up to half a millisecond late. A slack other than the
// kernel's default is the operator's, and is left alone. Any failure costs only speed.
//
// A thread takes its slack from the thread that starts it, and the runtime's monitor starts before
// main. So Relax starts the program over, in the same process. Call it from an init function, which
// runs on the first thread and before any side effect.
func Relax() {
	path, found := ownPath()
	if !found || slack() != kernelDefault {
		return
	}
	// Reading it back rules out starting over for ever.
	if _ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(relaxed), 0, 0, 0); slack() != relaxed {
		return
	}
	// Exec takes back the runtime's raise of this limit, even if it then fails.
	var files unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &files) == nil {
		_ = unix.Exec(path, os.Args, os.Environ())
		_ = unix.Setrlimit(unix.RLIMIT_NOFILE, &files)
	}
}

func slack() time.Duration {
	nanoseconds, _ := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
	return time.Duration(nanoseconds)
}

// ownPath returns the path that the program was started by, if that leads to the running file.
// Any other path would rename the process.
func ownPath() (path string, found bool) {
	path, _ = exec.LookPath(os.Args[0])
	named, _ := os.Stat(path)
	running, _ := os.Stat("/proc/self/exe")
	return path, os.SameFile(named, running)
}

package timerslack

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	kernelDefault = 50 * time.Microsecond
	relaxed       = 500 * time.Microsecond
)

// Relax lets the process's timers fire up to half a millisecond late. An operator's own setting is left alone.
//
// A thread takes its slack from the thread that starts it, and the runtime's monitor starts before
// main. So Relax starts the program over, in the same process. Call it from an init function, which
// runs on the first thread and before any side effect.
func Relax() {
	path, err := os.Executable()
	if err != nil || slack() != kernelDefault {
		return
	}
	// Reading it back rules out starting over for ever. A refusal of either call costs only speed.
	if _ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(relaxed), 0, 0, 0); slack() == relaxed {
		_ = unix.Exec(path, os.Args, os.Environ())
	}
}

func slack() time.Duration {
	nanoseconds, _ := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
	return time.Duration(nanoseconds)
}

// Package heapfloor sets the garbage collector's pace for a process that makes much garbage and keeps little.
package heapfloor

import (
	"os"
	"runtime"
	"runtime/debug"
)

// Raise lets garbage build up to 24 MB plus half the live heap, until lower is called. That spaces
// out collections while the live heap is only a few megabytes, and unlike a memory limit it cannot
// make the collector thrash. An operator's own GOGC or GOMEMLIMIT is left to work alone.
func Raise() (lower func()) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	// The collector counts this as live, but it is never touched, and so never resident.
	floor := make([]byte, 48<<20)
	before := debug.SetGCPercent(50)
	return func() {
		debug.SetGCPercent(before)
		runtime.KeepAlive(floor)
	}
}

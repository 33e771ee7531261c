package timerslack

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"
)

// Run with CHILD set, the test binary relaxes, and prints the slack that it was started with and its arguments.
func init() {
	if os.Getenv("CHILD") != "" {
		atStart := slack()
		Relax()
		fmt.Print(atStart, os.Args[1:])
		os.Exit(0)
	}
}

func TestRelax(t *testing.T) {
	for before, want := range map[time.Duration]string{kernelDefault: "500µs [a b c]", time.Microsecond: "1µs [a b c]"} {
		child := exec.Command("sh", "-c", fmt.Sprintf(`echo %d >/proc/$$/timerslack_ns && CHILD=1 exec "$0" "a b" c`, before), os.Args[0])
		if out, err := child.CombinedOutput(); err != nil || string(out) != want {
			t.Errorf("from %v: got %q and %v, want %q", before, out, err, want)
		}
	}
}

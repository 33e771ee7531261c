package timerslack

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Run with CHILD set, the test binary relaxes, and prints the slack that it was started with, its name and its arguments.
func init() {
	if os.Getenv("CHILD") != "" {
		atStart := slack()
		Relax()
		name, _ := os.ReadFile("/proc/self/comm")
		fmt.Println(atStart, strings.TrimSpace(string(name)), os.Args[1:])
		os.Exit(0)
	}
}

func TestRelax(t *testing.T) {
	self, err := os.Executable()
	link := filepath.Join(t.TempDir(), "linked")
	if err = errors.Join(err, os.Symlink(self, link)); err != nil {
		t.Fatal(err)
	}
	for before, want := range map[time.Duration]string{kernelDefault: "500µs linked [a b c]\n", time.Microsecond: "1µs linked [a b c]\n"} {
		child := exec.Command("sh", "-c", fmt.Sprintf(`echo %d >/proc/$$/timerslack_ns && CHILD=1 exec "$0" "a b" c`, before), link)
		if out, err := child.CombinedOutput(); err != nil || string(out) != want {
			t.Errorf("from %v: got %q and %v, want %q", before, out, err, want)
		}
	}
}

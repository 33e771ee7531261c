package reload

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"extauthz/internal/testbed"
	"extauthz/pkg/rules"
)

// A watch is a running Watcher and what it has reported.
type watch struct {
	t       *testing.T
	hup     chan os.Signal
	reports chan string
}

// watching runs a test on a simulated clock, whose steps fall between the Watcher's looks.
func watching(t *testing.T, path string, test func(*testing.T, watch)) {
	watcher, _, err := NewWatcher(path)
	testbed.Must(t, err)
	synctest.Test(t, func(t *testing.T) {
		w := watch{t, make(chan os.Signal), make(chan string, 100)}
		go watcher.Run(t.Context(), w.hup, func(set *rules.Set, err error) { w.reports <- outcome(set, err) })
		time.Sleep(time.Millisecond)
		test(t, w)
		w.expect(time.Minute)
	})
}

// expect lets time pass, and compares the reports with the starts of those wanted.
func (w watch) expect(d time.Duration, want ...string) {
	w.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	var got []string
	for len(w.reports) > 0 {
		got = append(got, <-w.reports)
	}
	if !slices.EqualFunc(got, want, func(g, w string) bool { return g == w || strings.HasPrefix(w, "error") && strings.HasPrefix(g, w) }) {
		w.t.Errorf("reported %q, want %q", got, want)
	}
}

// overwrite changes a file and leaves its time as it was.
func overwrite(t *testing.T, path, text string) {
	info, err := os.Stat(path)
	testbed.Must(t, err)
	write(t, path, text)
	testbed.Must(t, os.Chtimes(path, info.ModTime(), info.ModTime()))
}

func TestEdits(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "r.yaml", ruleNamed("a"))
	watching(t, "r.yaml", func(t *testing.T, w watch) {
		write(t, "r.yaml", ruleNamed("b"))
		w.expect(settle)
		w.expect(settle, "b")

		write(t, "r.yaml", ruleNamed("b"))
		w.expect(time.Minute)

		// An editor moves the file away, and puts a new one in its place.
		testbed.Must(t, os.Rename("r.yaml", "r.yaml~"))
		w.expect(settle)
		write(t, "r.yaml", ruleNamed("c"))
		w.expect(2*settle, "c")

		overwrite(t, "r.yaml", ruleNamed("d"))
		w.expect(2*settle, "d")

		write(t, "r.yaml", "rules:\n  - name: d\n    limit: often\n")
		w.expect(time.Minute, "error: r.yaml:3:12: ")
		write(t, "r.yaml", "")
		w.expect(time.Minute, "error: r.yaml")
		testbed.Must(t, os.Remove("r.yaml"))
		w.expect(time.Minute, "error: r.yaml: no such file")
		testbed.Must(t, syscall.Mkfifo("r.yaml", 0o600))
		w.expect(time.Minute, "error: r.yaml: not a regular file")
		testbed.Must(t, os.Remove("r.yaml"))
		write(t, "r.yaml", ruleNamed("d"))
		w.expect(2*settle, "d")
	})
}

func TestHalfWrittenFileIsNotLoaded(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "r.yaml", ruleNamed("old"))
	watching(t, "r.yaml", func(t *testing.T, w watch) {
		text := ""
		for _, part := range []string{"", ruleNamed("a"), "  - name: b\n    limit: 1/s\n", "  - name: c\n    limit: 1/s\n"} {
			text += part
			write(t, "r.yaml", text)
			w.expect(settle - 10*time.Millisecond)
		}
		w.expect(2*settle, "a b c")
	})
}

func TestFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "rules/a.yaml", ruleNamed("a"))
	watching(t, "rules", func(t *testing.T, w watch) {
		write(t, "rules/.a.yaml.swp", "junk")
		w.expect(time.Minute)
		write(t, "rules/b.yml", ruleNamed("b"))
		w.expect(2*settle, "a b")
		testbed.Must(t, os.Remove("rules/a.yaml"))
		w.expect(2*settle, "b")
		testbed.Must(t, os.Remove("rules/b.yml"))
		w.expect(2*settle, "error: rules: this folder has no")
	})
}

func TestConfigMapSwap(t *testing.T) {
	for _, path := range []string{"map", "map/a.yaml"} {
		t.Chdir(t.TempDir())
		swapData(t, "..v1", map[string]string{"a.yaml": "one"})
		testbed.Must(t, os.Symlink("..data/a.yaml", "map/a.yaml"))
		watching(t, path, func(t *testing.T, w watch) {
			swapData(t, "..v2", map[string]string{"a.yaml": "two"})
			w.expect(2*settle, "two")
			swapData(t, "..v3", map[string]string{"a.yaml": "two"})
		})
	}
}

func TestHangupLoadsAtOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "r.yaml", ruleNamed("a"))
	watching(t, "r.yaml", func(t *testing.T, w watch) {
		w.hup <- syscall.SIGHUP
		w.expect(0, "a")
		write(t, "r.yaml", ruleNamed("b"))
		w.hup <- syscall.SIGHUP
		w.expect(0, "b")
	})
}

func TestPipeIsReadOnce(t *testing.T) {
	watching(t, pipe(t, ruleNamed("a")), func(_ *testing.T, w watch) {
		w.expect(time.Minute)
		w.hup <- syscall.SIGHUP
		w.expect(0, "a")
	})
}

func TestBadRulesAtStart(t *testing.T) {
	if w, set, err := NewWatcher(t.TempDir()); w != nil || set != nil || err == nil {
		t.Errorf("NewWatcher of an empty folder = %v, %v, %v", w, set, err)
	}
}

func padding(size int) string { return strings.Repeat("#"+strings.Repeat(" ", 1022)+"\n", size>>10) }

func TestLargeSetIsSeldomRead(t *testing.T) {
	t.Chdir(t.TempDir())
	pad := padding(8 * idleBytes)
	write(t, "r.yaml", ruleNamed("a")+pad)
	watching(t, "r.yaml", func(t *testing.T, w watch) {
		overwrite(t, "r.yaml", ruleNamed("b")+pad)
		w.expect(8 * settle)
		w.expect(2*settle, "b")
		write(t, "r.yaml", ruleNamed("longer")+pad)
		w.expect(2*settle, "longer")
	})
}

// BenchmarkIdleLook is the cost, paid twice a second, of watching the largest set.
func BenchmarkIdleLook(b *testing.B) {
	b.Chdir(b.TempDir())
	write(b, "r.yaml", ruleNamed("a")+padding(rules.MaxSize-1024))
	w, _, err := NewWatcher("r.yaml")
	testbed.Must(b, err)
	for b.Loop() {
		if _, changed := w.look(); changed {
			b.Fatal("an untouched file was reported")
		}
	}
}

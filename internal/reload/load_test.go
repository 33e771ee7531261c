package reload

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"extauthz/internal/testbed"
	"extauthz/pkg/rules"
)

func ruleNamed(name string) string { return "rules:\n  - name: " + name + "\n    limit: 5/minute\n" }

// write saves a file under the current folder.
func write(tb testing.TB, path, text string) {
	tb.Helper()
	testbed.Must(tb, os.MkdirAll(filepath.Dir(path), 0o700))
	testbed.Must(tb, os.WriteFile(path, []byte(text), 0o600))
}

// outcome is the names of a set's rules, or "error: " and why there is no set.
func outcome(set *rules.Set, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	var names []string
	for _, r := range set.Rules() {
		names = append(names, r.Name)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

// swapData makes a new version of the ConfigMap in map/ as the kubelet does, with a rule in each
// file, and deletes the last. The visible links are left to the caller.
func swapData(t *testing.T, version string, files map[string]string) {
	for file, rule := range files {
		write(t, filepath.Join("map", version, file), ruleNamed(rule))
	}
	old, _ := os.Readlink("map/..data")
	testbed.Must(t, os.Symlink(version, "map/..data_tmp"))
	testbed.Must(t, os.Rename("map/..data_tmp", "map/..data"))
	if old != "" {
		testbed.Must(t, os.RemoveAll(filepath.Join("map", old)))
	}
}

func pipe(t *testing.T, text string) string {
	r, w, err := os.Pipe()
	testbed.Must(t, err)
	t.Cleanup(func() { _ = r.Close() })
	go func() {
		_, _ = w.WriteString(text)
		_ = w.Close()
	}()
	return fmt.Sprintf("/dev/fd/%d", r.Fd())
}

func TestLoad(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "plain.txt", ruleNamed("plain"))
	for _, name := range []string{"a.yaml", "b.yml", "c.YAML"} {
		write(t, "folder/"+name, ruleNamed(name[:1]))
	}
	for _, name := range []string{".a.yaml", "._a.yaml", "a.yaml~", "a.yaml.bak", "#a.yaml", "~$a.yaml", "README.md", "sub.yaml/x.yaml"} {
		write(t, "folder/"+name, "not rules")
		write(t, "junk/"+name, ruleNamed("junk"))
	}
	testbed.Must(t, os.Symlink("nobody@host.123", "folder/.#a.yaml"))
	testbed.Must(t, os.Symlink("../plain.txt", "folder/link.yaml"))
	write(t, "dangling/a.yaml", ruleNamed("a"))
	testbed.Must(t, os.Symlink("gone", "dangling/b.yaml"))
	write(t, "bad/a.yaml", "rules:\n  - name: a\n    limit: often\n")
	for _, name := range []string{"large/a.yaml", "large/b.yaml", "huge.yaml"} {
		write(t, name, "")
		testbed.Must(t, os.Truncate(name, rules.MaxSize/2+1))
	}
	testbed.Must(t, os.Truncate("huge.yaml", 1<<36))

	for path, want := range map[string]string{
		"plain.txt":                 "plain",
		"folder":                    "a b c plain",
		"folder/":                   "a b c plain",
		pipe(t, ruleNamed("piped")): "piped",
	} {
		if got := outcome(Load(path)); got != want {
			t.Errorf("Load(%q) = %q, want %q", path, got, want)
		}
	}
	for path, want := range map[string]string{
		"absent":    "absent: no such file",
		"junk":      "junk: this folder has no .yaml or .yml file",
		"dangling":  "dangling/b.yaml: no such file",
		"bad":       "bad/a.yaml:3:12: ",
		"large":     "large: the rules are larger than the limit of 16 MB",
		"huge.yaml": "huge.yaml: the rules are larger",
		pipe(t, strings.Repeat("#", rules.MaxSize+1)): "the rules are larger",
	} {
		if _, err := Load(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Load(%q): %v, want %q", path, err, want)
		}
	}
}

func TestConfigMapIsOneVersion(t *testing.T) {
	t.Chdir(t.TempDir())
	swapData(t, "..v1", map[string]string{"a.yaml": "a1", "b.yaml": "b1"})
	testbed.Must(t, os.Symlink("..data/a.yaml", "map/a.yaml"))
	testbed.Must(t, os.Symlink("..data/b.yaml", "map/b.yaml"))
	write(t, "map/own.yaml", ruleNamed("own"))
	if got := outcome(Load("map")); got != "a1 b1 own" {
		t.Errorf("loaded %q", got)
	}

	// The swap falls between listing and reading. The link to b.yaml dangles, and c.yaml has none yet.
	stale := list("map")
	swapData(t, "..v2", map[string]string{"a.yaml": "a2", "c.yaml": "c2"})
	set, err := takeSnapshot(stale).parse()
	if got := outcome(set, err); got != "a2 c2 own" {
		t.Fatalf("during a swap, loaded %q", got)
	}
	if file := set.Rule("a2").File; file != "map/a.yaml" {
		t.Errorf("messages would name %q", file)
	}
}

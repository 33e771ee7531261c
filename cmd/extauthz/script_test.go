package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/testscript"

	"extauthz/internal/testbed"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"extauthz": main})
}

// TestScripts runs the scenarios in testdata/cli. $ROOT is the module's folder.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 testbed.Root() + "/testdata/cli",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("ROOT", testbed.Root())
			env.Setenv("GORACE", "atexit_sleep_ms=0") // or each command takes a second under -race
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": cmdExits, "gzip": cmdGzip},
	})
}

// cmdExits is "exits CODE PROGRAM ARG...", for a program that must fail with that code.
func cmdExits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit := (*exec.ExitError)(nil); !errors.As(err, &exit) || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// cmdGzip is "gzip FROM TO".
func cmdGzip(ts *testscript.TestScript, _ bool, args []string) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(ts.ReadFile(args[0])))
	ts.Check(errors.Join(err, w.Close(), os.WriteFile(ts.MkAbs(args[1]), packed.Bytes(), 0o600)))
}

func TestTryingRulesShowsRealOutput(t *testing.T) {
	page := testbed.ReadFile(t, "docs/trying-rules.md")
	yaml := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(page, -1)
	dir := t.TempDir()
	for name, text := range map[string]string{"rules.yaml": yaml[0][1], "test.yaml": yaml[1][1], "access.log": testbed.ReadFile(t, "testdata/logs/istio.log")} {
		if err := os.WriteFile(dir+"/"+name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	examples := regexp.MustCompile("(?s)```console\n\\$ extauthz ([^\n]*)\n(.*?)```").FindAllStringSubmatch(page, -1)
	if len(examples) < 3 {
		t.Fatalf("found only %d commands on the page", len(examples))
	}
	for _, example := range examples {
		command := exec.Command("extauthz", strings.Fields(example[1])...) // which TestMain put on PATH
		command.Dir, command.Env = dir, append(os.Environ(), "GORACE=atexit_sleep_ms=0")
		output, err := command.CombinedOutput()
		if diff := cmp.Diff(example[2], string(output)); err != nil || diff != "" {
			t.Errorf("extauthz %s: %v (-page +output)\n%s", example[1], err, diff)
		}
	}
}

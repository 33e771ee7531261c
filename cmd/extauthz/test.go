package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"extauthz/internal/ruletest"
	"extauthz/internal/terminal"
)

func testCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "test FILE...",
		Short: "Run rule tests on a simulated clock",
		Long: `Run rule tests on a simulated clock. Each test starts with empty counters, and needs no Redis.
A file looks like this:

  rules: rules.yaml
  tests:
    - name: the sixth login is denied
      steps:
        - send: &login {method: POST, url: /login, ip: 198.51.100.7}
          times: 5
          expect: allow
        - send: *login
          expect: {status: 429, rule: login}
        - wait: 15m
        - send: *login
          expect: allow`,
		Example:           "  extauthz test rules_test.yaml",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt),
		RunE: func(c *cobra.Command, paths []string) error {
			var failures error
			for _, path := range paths {
				failures = errors.Join(failures, runTestFile(c.Context(), c.OutOrStdout(), path))
			}
			return failures
		},
	}
}

func runTestFile(ctx context.Context, w io.Writer, path string) error {
	file, err := ruletest.Load(path)
	if err != nil {
		return err
	}
	failures, err := file.Run(ctx)
	if err != nil {
		return err
	}
	for _, failure := range failures {
		if _, err := fmt.Fprintf(w, "%v\n\n", failure); err != nil {
			return err
		}
	}
	tests := terminal.Count(int64(file.Len()), "test")
	if len(failures) > 0 {
		return fmt.Errorf("%s: %d of %s failed", path, len(failures), tests)
	}
	_, err = fmt.Fprintf(w, "%s: ok, %s\n", path, tests)
	return err
}

// Extauthz is a rate limiter that Envoy and Istio call through ext_authz.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
)

// A usageError is a mistake on the command line, which exits 2. Any other error exits 1.
type usageError struct{ error }

func main() { os.Exit(run()) }

func run() int {
	root := &cobra.Command{
		Use:   "extauthz",
		Short: "A rate limiter for Envoy and Istio",
		Long: `A rate limiter for Envoy and Istio. Envoy asks it about each request through ext_authz;
it applies the rules in a YAML file, counts in Redis, and answers OK or 429.

Exit codes: 0 fine, 1 bad rules or a failure, 2 wrong usage.`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		serveCommand(), versionCommand(),
		validateCommand(), explainCommand(), testCommand(), replayCommand(), schemaCommand(),
		usageCommand(), resetCommand(), banCommand(), unbanCommand(),
	)

	// Whatever fails before a command's own code starts is Cobra refusing the command line.
	started := false
	for _, command := range root.Commands() {
		if runE := command.RunE; runE != nil {
			command.RunE = func(c *cobra.Command, args []string) error {
				started = true
				return runE(c, args)
			}
		}
	}
	command, err := root.ExecuteC()
	switch {
	case err == nil:
		return 0
	case !started || errors.As(err, &usageError{}):
		fmt.Fprintf(os.Stderr, "%v\nSee '%s --help'.\n", err, command.CommandPath())
		return 2
	}
	fmt.Fprintln(os.Stderr, err)
	return 1
}

// printJSON is the output of every command's --json.
func printJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// openInput opens a file, or standard input for "-".
func openInput(path string, stdin io.Reader) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(stdin), nil
	}
	return os.Open(path)
}

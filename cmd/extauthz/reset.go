package main

import "github.com/spf13/cobra"

func resetCommand() *cobra.Command {
	call := callerCall{done: "Reset.\n\n"}
	command := &cobra.Command{
		Use:   "reset RULE [KEY...]",
		Short: "Forget what a caller has used, and lift its ban",
		Long:  "Forget what a caller has used under a rule, and lift its ban.",
		Example: `  extauthz reset login 198.51.100.7
  extauthz reset tenant acme --window 1h`,
	}
	command.Flags().StringVar(&call.target.Window, "window", "", "reset only the counter of this `DURATION`; needed where the request brings the limit")
	return call.attach(command)
}

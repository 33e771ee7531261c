package main

import "github.com/spf13/cobra"

func usageCommand() *cobra.Command {
	var call callerCall
	command := &cobra.Command{
		Use:   "usage RULE [KEY...]",
		Short: "Show what a caller has used, and any ban",
		Long:  "Show what a caller has used under a rule, and any ban. Looking spends nothing.",
		Example: `  extauthz usage login 198.51.100.7
  extauthz usage api --id 3q2-7wAAAAAAAAAA
  extauthz usage tenant acme --window 1h`,
	}
	command.Flags().StringVar(&call.target.Window, "window", "", "show only the counter of this `DURATION`; needed where the request brings the limit")
	return call.attach(command)
}

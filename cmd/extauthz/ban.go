package main

import "github.com/spf13/cobra"

func banCommand() *cobra.Command {
	call := callerCall{done: "Banned.\n\n"}
	command := &cobra.Command{
		Use:   "ban --for DURATION RULE [KEY...]",
		Short: "Deny a caller for a while",
		Long: `Deny a caller's requests that match a rule, from now, in place of any ban that it has.
The rule needs no ban of its own.`,
		Example: `  extauthz ban --for 2h login 198.51.100.7
  extauthz ban --for 7d api --id 3q2-7wAAAAAAAAAA`,
	}
	command.Flags().StringVar(&call.target.For, "for", "", "how long, as a `DURATION` such as 15m, 2h or 7d, up to a year")
	cobra.CheckErr(command.MarkFlagRequired("for"))
	return call.attach(command)
}

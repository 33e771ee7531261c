package main

import "github.com/spf13/cobra"

func unbanCommand() *cobra.Command {
	call := callerCall{done: "Any ban is lifted.\n\n"}
	return call.attach(&cobra.Command{
		Use:   "unban RULE [KEY...]",
		Short: "Lift a caller's ban, and keep its usage",
		Long: `Lift a caller's ban under a rule, and keep its usage. If the rule has a ban and the caller is
still over the limit, its next request bans it again: use reset to clear both.`,
		Example: "  extauthz unban login 198.51.100.7",
	})
}

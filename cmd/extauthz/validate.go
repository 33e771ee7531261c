package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"extauthz/internal/reload"
	"extauthz/internal/terminal"
)

func validateCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "validate PATH",
		Short:   "Check a rules file or folder",
		Long:    "Check a rules file, or a folder of them. Each mistake is listed as file:line:column, with what to write.",
		Example: "  extauthz validate rules.yaml",
		Args:    cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			set, err := reload.Load(args[0])
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(c.OutOrStdout(), "%s: ok, %s\n", args[0], terminal.Count(int64(len(set.Rules())), "rule"))
			return err
		},
	}
}

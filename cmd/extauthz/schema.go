package main

import (
	"github.com/spf13/cobra"

	"extauthz/pkg/rules"
)

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of rules files",
		Long: `Print the JSON Schema of rules files, which gives editors completion and help.
Save it, and start a rules file with this line:

  # yaml-language-server: $schema=rules.schema.json`,
		Example:           "  extauthz schema > rules.schema.json",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(c *cobra.Command, _ []string) error {
			_, err := c.OutOrStdout().Write(rules.Schema())
			return err
		},
	}
}

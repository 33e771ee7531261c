package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/spf13/cobra"

	"extauthz/internal/admin"
	"extauthz/internal/sidecar"
)

const callerHelp = `

KEY is the caller's plain key, one argument for each part of the rule's key, with "" for a part
that its requests lack. A rule without a key takes none. Put -- before a key that starts with a
dash. --id takes the id from a log line or the admin page instead.

Any one sidecar will do: those that share its Redis follow within a second.`

// A callerCall is the command line of usage, reset, ban or unban.
type callerCall struct {
	target           admin.Target
	admin, tokenFile string
	json             bool
	// done heads the output of a command that changes something.
	done string
}

// attach completes a command that makes the API call of its own name.
func (c *callerCall) attach(command *cobra.Command) *cobra.Command {
	command.Long += callerHelp
	command.Args = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return errors.New("give a rule's name, then the caller's key or --id")
		}
		return nil
	}
	command.ValidArgsFunction = cobra.NoFileCompletions
	command.RunE = c.run
	f := command.Flags()
	f.SortFlags = false
	f.StringVar(&c.target.ID, "id", "", "the caller's `ID`, in place of its key")
	f.StringVar(&c.admin, "admin", cmp.Or(os.Getenv("EXTAUTHZ_ADMIN"), defaultAdmin), "`ADDR` of a sidecar's admin listener, or EXTAUTHZ_ADMIN")
	f.StringVar(&c.tokenFile, "admin-token-file", os.Getenv("EXTAUTHZ_ADMIN_TOKEN_FILE"), "`FILE` holding the admin token, or EXTAUTHZ_ADMIN_TOKEN_FILE")
	f.BoolVar(&c.json, "json", false, "print the API's answer")
	return command
}

func (c *callerCall) run(command *cobra.Command, args []string) error {
	c.target.Rule, c.target.Key = args[0], args[1:]
	// An unset shell variable must not turn "this caller" into a keyless rule's "everyone".
	if command.Flags().Changed("id") && c.target.ID == "" {
		return usageError{errors.New("--id is empty")}
	}
	token, err := sidecar.ReadAdminToken(c.tokenFile)
	if err != nil {
		return err
	}
	standing, err := admin.Client{Address: c.admin, Token: token}.Call(command.Context(), command.Name(), c.target)
	if err != nil {
		return inCommandTerms(err)
	}
	if c.json {
		return printJSON(command.OutOrStdout(), standing)
	}
	_, err = fmt.Fprint(command.OutOrStdout(), c.done, standing)
	return err
}

// inCommandTerms turns a refusal by the API into wrong usage, or says which flag mends it.
func inCommandTerms(err error) error {
	switch refusal, refused := errors.AsType[*admin.Error](err); {
	case refused && refusal.Status == http.StatusBadRequest:
		return usageError{err}
	case refused && refusal.Status == http.StatusUnauthorized:
		return fmt.Errorf("%w: give its file with --admin-token-file", err)
	}
	return err
}

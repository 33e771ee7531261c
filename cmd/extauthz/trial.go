package main

import (
	"io"

	"github.com/spf13/cobra"

	"extauthz/internal/reload"
	"extauthz/internal/sidecar"
	"extauthz/internal/terminal"
	"extauthz/pkg/limit"
	"extauthz/pkg/rules"
)

// trialFlags are the flags of a command that tries rules and prints a report.
type trialFlags struct {
	rules, keySecretFile string
	json                 bool
}

func (t *trialFlags) attach(command *cobra.Command) {
	f := command.Flags()
	f.StringVar(&t.rules, "rules", "", "rules file or folder at `PATH` (required)")
	f.StringVar(&t.keySecretFile, "key-secret-file", "", "the server's key secret `FILE`, so that ids match the server's")
	f.BoolVar(&t.json, "json", false, "print JSON")
	cobra.CheckErr(command.MarkFlagRequired("rules"))
	cobra.CheckErr(command.MarkFlagFilename("rules", "yaml", "yml"))
}

func (t *trialFlags) load() (*rules.Set, *limit.Hasher, error) {
	set, err := reload.Load(t.rules)
	if err != nil {
		return nil, nil, err
	}
	hasher, err := sidecar.ReadHasher(t.keySecretFile)
	return set, hasher, err
}

// print writes a report as JSON, or as text for people.
func (t *trialFlags) print(w io.Writer, report interface{ WriteText(*terminal.Page) }) error {
	if t.json {
		return printJSON(w, report)
	}
	page := &terminal.Page{Colour: terminal.WantsColour(w)}
	report.WriteText(page)
	_, err := io.WriteString(w, page.String())
	return err
}

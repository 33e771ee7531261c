package main

import "github.com/spf13/cobra"

// adminCommands are the commands that act on a running sidecar.
func adminCommands() []*cobra.Command { return nil }

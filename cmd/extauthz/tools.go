package main

import "github.com/spf13/cobra"

// toolCommands are the commands for trying rules before they ship.
func toolCommands() []*cobra.Command { return nil }

package cli

import "github.com/spf13/cobra"

// polish adds what concerns the command as a whole.
func polish(*cobra.Command) {}

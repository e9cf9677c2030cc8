package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/internal/version"
)

// addVersion gives the root both --version and the command version.
func addVersion(root *cobra.Command) {
	root.Version = fmt.Sprintf("%s (%s, %s/%s)", version.String(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	// Declared here, as cobra would also take -v, which kubectl's users type for verbosity.
	root.Flags().Bool("version", false, "print the version")
	root.SetVersionTemplate("berth {{.Version}}\n")
	root.AddCommand(&cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "berth", root.Version)
			return failed(err)
		},
	})
}

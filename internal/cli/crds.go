package cli

import (
	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/internal/crds"
)

func crdsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "crds",
		Short:   "Print the definitions of berth's custom resources",
		Example: "  berth crds | kubectl apply -f -",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := cmd.OutOrStdout().Write(crds.YAML())
			return failed(err)
		},
	}
}

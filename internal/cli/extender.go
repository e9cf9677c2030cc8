package cli

import "github.com/spf13/cobra"

func extenderCommand(environment) *cobra.Command {
	return &cobra.Command{Use: "extender", Hidden: true}
}

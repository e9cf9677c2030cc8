package cli

import (
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/internal/assess"
)

func assessCommand(env environment) *cobra.Command {
	flags := offlineFlags{policyFlags: policyFlags{environment: env}}
	var reportFile string
	cmd := &cobra.Command{
		Use:   "assess [-f FILE]...",
		Short: "Show what a cluster under any scheduler wastes, and what berth would change",
		Example: `  berth assess
  kubectl cluster-info dump --all-namespaces | berth assess -f -
  berth assess -f support-bundle.tar.gz --report assessment.html`,
		RunE: func(cmd *cobra.Command, more []string) error {
			if err := keepInputs(slices.Concat(flags.files, more, []string{flags.config, flags.latency}), reportFile); err != nil {
				return err
			}
			assessor := assess.New()
			flags.inspect = assessor.See
			l, err := flags.loadWith(cmd, more)
			if err != nil {
				return err
			}
			found := assessor.Assess(l.Scheduler, l.now, l.skipped)
			l.endProgress()
			found.Inputs = flags.inputs()
			found.Plan.Stats.DecideSeconds = time.Since(l.readAt).Seconds()
			err = flags.print(cmd.OutOrStdout(), found)
			if reportFile != "" {
				err = errors.Join(err, writeFile(reportFile, found.WriteHTML))
			}
			return errors.Join(err, flags.verify(l, found.Plan))
		},
	}
	flags.register(cmd)
	flags.registerCheck(cmd)
	cmd.Flags().StringVar(&reportFile, "report", "", "write the assessment as one HTML page to this `file`")
	return cmd
}

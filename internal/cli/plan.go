package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/report"
)

func planCommand(env environment) *cobra.Command {
	flags := offlineFlags{policyFlags: policyFlags{environment: env}}
	cmd := &cobra.Command{
		Use:   "plan [-f FILE]...",
		Short: "Show what berth would do with a cluster, and change nothing",
		Example: `  kubectl get nodes,pods -A -o yaml | berth plan -f -
  berth plan -f cluster.json -f job.yaml
  berth plan --drain gpu-7 --add-nodes gpu-1=2`,
		RunE: func(cmd *cobra.Command, more []string) error {
			l, err := flags.loadWith(cmd, more)
			if err != nil {
				return err
			}
			var made *report.Plan
			l.Cycle(l.now, func(result *plan.Plan) { made = report.NewPlan(l.Scheduler, result) })
			l.endProgress()
			made.Damage = l.damage
			made.Stats = report.Stats{DecideSeconds: time.Since(l.readAt).Seconds(), Skipped: l.skipped}
			if err := flags.print(cmd.OutOrStdout(), made); err != nil {
				return err
			}
			return flags.verify(l, made)
		},
	}
	flags.register(cmd)
	flags.registerCheck(cmd)
	return cmd
}

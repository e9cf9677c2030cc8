package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/internal/check"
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

func (f *offlineFlags) registerCheck(cmd *cobra.Command) {
	checked := cmd.Flags().Bool("check", false, "verify the plan with a checker that shares no logic with the engine; it keeps every object in memory")
	cmd.PreRun = func(*cobra.Command, []string) {
		if *checked {
			f.checker = check.New(f.schedulers)
			f.tap = f.checker.Add
		}
	}
}

// verify does what --check asks for, if it was given.
func (f *offlineFlags) verify(l *loaded, made *report.Plan) error {
	if f.checker == nil {
		return nil
	}
	f.checker.Now, f.checker.Config, f.checker.Times = l.now, l.config, l.times
	for _, node := range l.drained {
		f.checker.RemoveNode(node)
	}
	return failed(f.checker.Plan(made))
}

// addFiles takes arguments after -f as more files, which is what a shell makes of -f *.yaml.
func (f *sourceFlags) addFiles(more []string) error {
	if len(more) > 0 && len(f.files) == 0 {
		return errors.New("to read " + more[0] + ", put -f before it")
	}
	f.files = append(f.files, more...)
	return nil
}

func (f *offlineFlags) loadWith(cmd *cobra.Command, more []string) (*loaded, error) {
	if err := f.addFiles(more); err != nil {
		return nil, err
	}
	return f.load(cmd)
}

package cli

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/check"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/report"
)

func planCommand(env environment) *cobra.Command {
	flags := offlineFlags{policyFlags: policyFlags{environment: env}}
	var checked bool
	cmd := &cobra.Command{
		Use:   "plan [-f FILE]...",
		Short: "Show what berth would do with a cluster, and change nothing",
		Example: `  kubectl get nodes,pods -A -o yaml | berth plan -f -
  berth plan -f cluster.json -f job.yaml
  berth plan --drain gpu-7 --add-nodes gpu-1=2`,
		RunE: func(cmd *cobra.Command, more []string) error {
			checker := check.New(flags.schedulers)
			if checked {
				flags.tap = checker.Add
			}
			l, err := flags.loadWith(cmd, more)
			if err != nil {
				return err
			}
			var made *report.Plan
			l.Cycle(l.now, func(result *plan.Plan) { made = report.NewPlan(l.Scheduler, result) })
			l.endProgress()
			made.Stats = report.Stats{DecideSeconds: time.Since(l.readAt).Seconds(), Skipped: l.skipped}
			if err := flags.print(cmd.OutOrStdout(), made); err != nil || !checked {
				return err
			}
			checker.Now, checker.Config, checker.Times = l.now, l.config, l.times
			for _, node := range flags.drain {
				checker.RemoveNode(node)
			}
			return failed(checker.Plan(made))
		},
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&checked, "check", false, "verify the plan with a checker that shares no logic with the engine; it keeps every object in memory")
	return cmd
}

// loadWith takes arguments after -f as more files, which is what a shell makes of -f *.yaml.
func (f *offlineFlags) loadWith(cmd *cobra.Command, more []string) (*loaded, error) {
	if len(more) > 0 && len(f.files) == 0 {
		return nil, errors.New("to read " + more[0] + ", put -f before it")
	}
	f.files = append(f.files, more...)
	return f.load(cmd)
}

func explainCommand(env environment) *cobra.Command {
	flags := offlineFlags{policyFlags: policyFlags{environment: env}}
	cmd := &cobra.Command{
		Use:     "explain NAMESPACE/NAME [-f FILE]...",
		Short:   "Show why a pod or gang goes where it goes, or why it waits, node by node",
		Example: "  berth explain ml/trainer-0 -f cluster.json",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name a pod or a gang, as NAMESPACE/NAME")
			}
			l, err := flags.loadWith(cmd, args[1:])
			if err != nil {
				return err
			}
			namespace, name, qualified := strings.Cut(args[0], "/")
			if !qualified {
				namespace, name = flags.namespace(), args[0]
			}
			explanation, err := report.Explain(l.Scheduler, l.now, namespace, name)
			if l.endProgress(); err != nil {
				return err
			}
			return flags.print(cmd.OutOrStdout(), explanation)
		},
	}
	flags.register(cmd)
	return cmd
}

func (f *sourceFlags) namespace() string {
	namespace := f.overrides.Context.Namespace
	if len(f.files) == 0 {
		namespace, _, _ = f.loader().Namespace()
	}
	return cmp.Or(namespace, metav1.NamespaceDefault)
}

func queuesCommand(env environment) *cobra.Command {
	flags := offlineFlags{policyFlags: policyFlags{environment: env}}
	cmd := &cobra.Command{
		Use:   "queues [-f FILE]...",
		Short: "Show the queue tree with quota, share and use, and who waits",
		RunE: func(cmd *cobra.Command, more []string) error {
			l, err := flags.loadWith(cmd, more)
			if err != nil {
				return err
			}
			var queues *report.Queues
			l.Cycle(l.now, func(result *plan.Plan) { queues = report.NewQueues(l.Scheduler, result) })
			l.endProgress()
			return flags.print(cmd.OutOrStdout(), queues)
		},
	}
	flags.register(cmd)
	return cmd
}

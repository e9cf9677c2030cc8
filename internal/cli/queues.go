package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/report"
)

type queuesFlags struct {
	offlineFlags
	diff, prune bool
}

func queuesCommand(env environment) *cobra.Command {
	f := queuesFlags{offlineFlags: offlineFlags{policyFlags: policyFlags{environment: env}}}
	cmd := &cobra.Command{
		Use:   "queues [-f FILE]...",
		Short: "Show the queue tree with quota, share and use, and who waits",
		Example: `  berth queues
  berth queues --diff -f proposed.yaml
  berth queues --diff -f cluster.json -f proposed.yaml`,
		RunE: func(cmd *cobra.Command, more []string) error {
			if err := f.addFiles(more); err != nil {
				return err
			}
			if f.diff {
				return f.compare(cmd)
			} else if f.prune {
				return errors.New("--prune needs --diff")
			}
			l, err := f.load(cmd)
			if err != nil {
				return err
			}
			var queues *report.Queues
			l.Cycle(l.now, func(result *plan.Plan) { queues = report.NewQueues(l.Scheduler, result) })
			l.endProgress()
			return f.print(cmd.OutOrStdout(), queues)
		},
	}
	f.register(cmd)
	cmd.Flags().BoolVar(&f.diff, "diff", false, "show who gains, loses and is evicted if the Queues in the last -f replace those of the same names")
	cmd.Flags().BoolVar(&f.prune, "prune", false, "with --diff, also remove the Queues that the last -f lacks")
	return cmd
}

// readProposal takes the last file off the list, and returns its Queues by name.
func (f *queuesFlags) readProposal(cmd *cobra.Command) (map[string]objects.Object, error) {
	if len(f.files) == 0 {
		return nil, errors.New("--diff needs a file of proposed Queues: give it with -f")
	}
	path := f.files[len(f.files)-1]
	f.files = f.files[:len(f.files)-1]
	queues, err := readQueues(cmd, path, func(o objects.Object) error {
		if o.Kind == objects.Node {
			return errors.New("--diff takes the last -f as the proposed Queues, so the cluster's dump must come before it")
		}
		warn(cmd, fmt.Sprintf("%s: %s is left out, as it is no Queue", path, o.ID()))
		return nil
	})
	proposed := map[string]objects.Object{}
	for _, queue := range queues {
		proposed[queue.GetName()] = queue
	}
	return proposed, err
}

// compare reads the cluster once, into two schedulers.
func (f *queuesFlags) compare(cmd *cobra.Command) error {
	proposed, err := f.readProposal(cmd)
	if err != nil {
		return err
	}
	before, err := f.begin(cmd)
	if err != nil {
		return err
	}
	f.clock = before.now.Format(time.RFC3339Nano)
	after, err := f.begin(cmd)
	if err != nil {
		return err
	}
	_, err = f.read(cmd, limitHeapOfLargeCluster(func(o objects.Object) error {
		if successor, replaced := proposed[o.GetName()]; isQueue(o) && replaced {
			inherit(successor, o)
		} else if !isQueue(o) || !f.prune {
			if err := after.input.Add(copyOf(o)); err != nil {
				return err
			}
		}
		return before.input.Add(o)
	}), after.Cluster.Warn)
	for _, name := range slices.Sorted(maps.Keys(proposed)) {
		err = errors.Join(err, after.input.Add(proposed[name]))
	}
	if err != nil {
		return err
	}
	var sides []*report.QueueSide
	for _, l := range []*loaded{before, after} {
		if err := f.finish(l); err != nil {
			return err
		}
		l.Cycle(l.now, func(result *plan.Plan) { sides = append(sides, report.NewQueueSide(l.Scheduler, result)) })
		l.endProgress()
	}
	return f.print(cmd.OutOrStdout(), report.NewQueueDiff(sides[0], sides[1]))
}

// inherit gives an object what `kubectl apply` would keep of the one that it replaces: its age, and what berth has written on it.
func inherit(successor, old metav1.Object) {
	annotations := map[string]string{}
	maps.Copy(annotations, old.GetAnnotations())
	maps.Copy(annotations, successor.GetAnnotations())
	successor.SetAnnotations(annotations)
	successor.SetCreationTimestamp(old.GetCreationTimestamp())
}

// copyOf protects the objects that a what-if changes in place.
func copyOf(o objects.Object) objects.Object {
	if typed, is := o.Object.(runtime.Object); is && (o.Kind == objects.Pod || o.Kind == objects.Node || o.Kind == objects.ResourceClaim) {
		o.Object = typed.DeepCopyObject().(metav1.Object)
	}
	return o
}

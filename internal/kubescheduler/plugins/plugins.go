// Package plugins has berth's per-pod policies as plugins of kube-scheduler.
package plugins

import (
	"context"
	"log/slog"
	"math"
	"os"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/config"
	"github.com/berth-scheduler/berth/internal/kubescheduler/advisor"
	"github.com/berth-scheduler/berth/internal/policy/overload"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// retryInterval is how often rejected pods are activated again. kube-scheduler has
// no event for a new measurement or a new report of zones.
const retryInterval = 15 * time.Second

// Command returns kube-scheduler's own, with the plugins registered.
func Command() *cobra.Command {
	var options []app.Option
	variables := overload.ReadVariables(os.Getenv)
	for _, name := range []string{advisor.PowerAware, advisor.LeastNUMANodes, advisor.SafeOverload, advisor.SafeBalance} {
		options = append(options, app.WithPlugin(name, func(ctx context.Context, args runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
			return newPlugin(ctx, name, args, variables, handle)
		}))
	}
	cmd := app.NewSchedulerCommand(options...)
	cmd.Use = "berth-kube-scheduler"
	applyGates := cmd.PersistentPreRunE
	cmd.PersistentPreRunE = func(cmd *cobra.Command, args []string) error {
		if err := emulateCluster(cmd.Context(), cmd.Flags()); err != nil {
			return err
		}
		return applyGates(cmd, args)
	}
	return cmd
}

// scorer is a policy at the extension point score. It needs no other, so any way of enabling it works.
type scorer struct {
	name string
	mirror
	warnings advisor.WarningLogger
}

// filterer is a policy at the extension point filter as well.
type filterer struct {
	*scorer
	rejected map[string]*corev1.Pod
}

func newPlugin(ctx context.Context, name string, args runtime.Object, variables overload.Variables, handle fwk.Handle) (fwk.Plugin, error) {
	policy, options := v1alpha1.Policy{Name: name}, scheduler.Options{Config: config.Default(), SafeVariables: variables}
	if given, is := args.(*runtime.Unknown); is {
		policy.Args.Raw = given.Raw
	}
	options.Config.Profiles = []v1alpha1.Profile{{Name: name, Policies: []v1alpha1.WeightedPolicy{{Policy: policy}}}}
	a, err := advisor.New(options, name)
	if err != nil {
		return nil, err
	}
	log := slog.New(logr.ToSlogHandler(klog.FromContext(ctx).WithName(name)))
	s := &scorer{name: name, mirror: mirror{Advisor: a, handle: handle, nodes: map[string]*mirroredNode{}}, warnings: advisor.WarningLogger{Log: log}}
	collectors, err := a.Collectors(handle.KubeConfig(), log, s.assignments)
	if err != nil {
		return nil, err
	}
	for _, collector := range collectors {
		collector.Prime(ctx)
		go collector.Run(ctx)
	}
	if name == advisor.PowerAware || name == advisor.SafeBalance {
		return s, nil
	}
	f := &filterer{s, map[string]*corev1.Pod{}}
	go f.retry(ctx)
	if name == advisor.LeastNUMANodes {
		err = a.WatchZones(ctx, handle.KubeConfig(), log)
	}
	return f, err
}

func (s *scorer) Name() string { return s.name }

// Score leaves all to NormalizeScore, which sees the nodes together.
func (*scorer) Score(context.Context, fwk.CycleState, *corev1.Pod, fwk.NodeInfo) (int64, *fwk.Status) {
	return 0, nil
}

func (s *scorer) ScoreExtensions() fwk.ScoreExtensions { return s }

func (s *scorer) NormalizeScore(_ context.Context, _ fwk.CycleState, pod *corev1.Pod, scores fwk.NodeScoreList) *fwk.Status {
	s.Lock()
	defer s.Unlock()
	defer s.warnings.Drain(s.Advisor)
	for _, score := range scores {
		s.syncNode(score.Name)
	}
	s.sync()
	nodes := make([]*fw.Node, len(scores))
	for i, score := range scores {
		nodes[i] = s.Cluster.Node(score.Name)
	}
	for i, score := range s.Scores(s.name, s.read(pod), nodes) {
		scores[i].Score = int64(math.Round(score))
	}
	return nil
}

// Filter is also called on copies of a node, with victims taken off or nominated pods put on.
func (f *filterer) Filter(_ context.Context, _ fwk.CycleState, pod *corev1.Pod, info fwk.NodeInfo) *fwk.Status {
	f.Lock()
	defer f.Unlock()
	known := f.syncNode(info.Node().Name)
	f.sync()
	if known == nil {
		return nil
	}
	removed, added := f.differences(known, info)
	refusal := f.FilterWithChanges(f.name, f.read(pod), f.Cluster.Node(info.Node().Name), removed, added)
	if refusal == nil {
		return nil
	}
	f.rejected[string(pod.UID)] = pod
	if refusal.Lasting {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, refusal.Cause)
	}
	return fwk.NewStatus(fwk.Unschedulable, refusal.Cause)
}

func (f *filterer) retry(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(retryInterval):
		}
		var rejected map[string]*corev1.Pod
		f.Do(func() {
			rejected, f.rejected = f.rejected, map[string]*corev1.Pod{}
			f.warnings.Drain(f.Advisor)
		})
		if len(rejected) > 0 {
			f.handle.Activate(klog.FromContext(ctx), rejected)
		}
	}
}

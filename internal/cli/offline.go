package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/check"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/input/offline"
	"github.com/berth-scheduler/berth/internal/input/sheet"
	"github.com/berth-scheduler/berth/internal/policy/edge"
	"github.com/berth-scheduler/berth/internal/report"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// offlineFlags are those of the commands that decide and change nothing.
type offlineFlags struct {
	sourceFlags
	policyFlags
	outputFlags
	clock, latency     string
	drain, fail, added []string
	reoptimize         bool
	// tap, if set, sees every object.
	tap func(objects.Object)
	// checker is nil without --check.
	checker *check.Checker
}

func (f *offlineFlags) register(cmd *cobra.Command) {
	f.sourceFlags.register(cmd)
	f.policyFlags.register(cmd.Flags(), "berth if any pod names it, else every name")
	f.outputFlags.register(cmd.Flags())
	cmd.Flags().StringVar(&f.clock, "now", "", "the RFC 3339 `time` to decide at (default: the present)")
	cmd.Flags().StringArrayVar(&f.drain, "drain", nil, "what if these `nodes`, by name or label selector, were gone, and their gangs waited again; repeatable")
	cmd.Flags().StringVar(&f.latency, "latency", "", "a CSV `file` of round trips in milliseconds, with node names in the first row and column")
	cmd.Flags().BoolVar(&f.reoptimize, "reoptimize", false, "also move running pods that have a latency bound, if that places more pods or holds less memory")
	cmd.Flags().StringArrayVar(&f.fail, "fail", nil, "what if these `nodes`, by name or label selector, failed, and controllers replaced their pods; repeatable")
	cmd.Flags().StringSliceVar(&f.added, "add-nodes", nil, "what if there were N more nodes like NAME, as `NAME=N`; repeatable")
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

// loaded is a scheduler with its input read.
type loaded struct {
	*scheduler.Scheduler
	// input is nil once all has been read.
	input   *offline.Input
	config  *v1alpha1.Configuration
	now     time.Time
	skipped map[string]int
	// drained are the names that --drain stands for, and damage is what it and --fail stop.
	drained []string
	damage  []offline.Damage
	// readAt is when reading ended and deciding began.
	readAt time.Time
	// times are those of --latency.
	times edge.Matrix
	// endProgress takes the progress bar away.
	endProgress func()
}

func (f *offlineFlags) loadWith(cmd *cobra.Command, more []string) (*loaded, error) {
	if err := f.addFiles(more); err != nil {
		return nil, err
	}
	return f.load(cmd)
}

func (f *offlineFlags) load(cmd *cobra.Command) (*loaded, error) {
	l, err := f.begin(cmd)
	if err != nil {
		return nil, err
	}
	if l.skipped, err = f.read(cmd, limitHeapOfLargeCluster(l.input.Add), l.Cluster.Warn); err != nil {
		return nil, err
	}
	return l, f.finish(l)
}

// begin returns a scheduler that is ready for its input.
func (f *offlineFlags) begin(cmd *cobra.Command) (*loaded, error) {
	l := &loaded{now: time.Now().Truncate(time.Second)}
	whatIf, err := f.whatIf()
	if err != nil {
		return nil, err
	}
	if f.clock != "" {
		if l.now, err = time.Parse(time.RFC3339, f.clock); err != nil {
			return nil, fmt.Errorf("--now: %q is not a time such as 2026-01-31T09:00:00Z", f.clock)
		}
	}
	options, err := f.options()
	if err != nil {
		return nil, err
	}
	l.config = options.Config
	if options.Features.Kubernetes, err = f.clusterVersion(cmd); err != nil {
		return nil, err
	}
	if l.Scheduler, err = scheduler.New(options); err != nil {
		return nil, failed(err)
	}
	if f.latency != "" {
		if l.times, err = sheet.ReadMatrix(f.latency, func(message string) { l.Cluster.Warn("File/"+f.latency, message) }); err != nil {
			return nil, err
		}
		l.Edge.Give(l.times)
	}
	if f.reoptimize {
		l.Engine.Reoptimize()
	}
	progress, endProgress := showProgress(cmd.ErrOrStderr(), "sharing backups")
	l.Engine.ShowProgress(progress)
	l.endProgress = endProgress
	l.input = offline.New(l.Cluster, l.Store, l.now, whatIf)
	l.input.Tap = f.tap
	return l, nil
}

func (f *offlineFlags) finish(l *loaded) error {
	err := l.input.Finish()
	l.checkLatencyNames(f.latency)
	l.drained, l.damage = l.input.Drain, l.input.Damage
	l.input, l.readAt = nil, time.Now()
	return err
}

func (l *loaded) checkLatencyNames(file string) {
	if l.times == nil {
		return
	}
	var nodes []string
	for _, node := range l.Cluster.Nodes() {
		nodes = append(nodes, node.Name)
	}
	if problem := sheet.Unmatched(l.times, nodes); problem != "" {
		l.Cluster.Warn("File/"+file, problem)
	}
}

func (f *offlineFlags) whatIf() (offline.WhatIf, error) {
	whatIf := offline.WhatIf{Drain: f.drain, Fail: f.fail, Copies: map[string]int{}}
	for _, text := range f.added {
		name, number, _ := strings.Cut(text, "=")
		n, err := strconv.ParseInt(number, 10, 32)
		if errors.Is(err, strconv.ErrRange) && n > 0 {
			err = nil // The largest number stands in, and is refused by the limit on nodes.
		}
		if err != nil || n < 0 || name == "" {
			return whatIf, fmt.Errorf("--add-nodes: %q is not NAME=N, such as gpu-1=4", text)
		}
		whatIf.Copies[name] += int(n)
	}
	return whatIf, nil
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

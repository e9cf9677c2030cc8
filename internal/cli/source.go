package cli

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/check"
	"github.com/berth-scheduler/berth/internal/input/kube"
	"github.com/berth-scheduler/berth/internal/input/manifest"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/input/offline"
	"github.com/berth-scheduler/berth/internal/input/sheet"
	"github.com/berth-scheduler/berth/internal/policy/edge"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// sourceFlags say where objects come from.
type sourceFlags struct {
	kubeFlags
	files       []string
	withCluster bool
	// inspect, if set, sees every object with the JSON that it was read from.
	inspect func(o objects.Object, source []byte)
}

func (f *sourceFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&f.files, "filename", "f", nil, "a `file`, folder or archive of objects, or - for standard input; repeatable (default: the kubeconfig's cluster)")
	cmd.Flags().BoolVar(&f.withCluster, "with-cluster", false, "read the kubeconfig's cluster as well as the files")
	f.kubeFlags.register(cmd.Flags())
}

// read gives every object to emit, and returns the counts of the kinds that it skipped.
func (f *sourceFlags) read(cmd *cobra.Command, emit func(objects.Object) error, warn func(object, message string)) (map[string]int, error) {
	skipped, emitAll := map[string]int{}, emit
	emit = func(o objects.Object) error {
		if o.Kind.Selects(o) {
			return emitAll(o)
		}
		skipped[o.Kind.Kind]++
		return nil
	}
	if f.readsCluster() {
		api, err := f.connect(cmd)
		if err != nil {
			return nil, err
		}
		scrubbed := func(o objects.Object) error { return emit(objects.Scrub(o)) }
		if err := api.ReadAll(cmd.Context(), &manifest.Reader{Emit: scrubbed, Inspect: f.inspect}, warn); err != nil {
			return nil, failed(err)
		}
	}
	reader := &manifest.Reader{Emit: emit, Inspect: f.inspect, Stdin: cmd.InOrStdin(), Warn: func(file, message string) { warn("File/"+file, message) }}
	for _, path := range f.files {
		if err := reader.ReadPath(path); err != nil {
			return nil, err
		}
	}
	maps.Copy(skipped, reader.Skipped)
	return skipped, nil
}

func (f *sourceFlags) readsCluster() bool { return len(f.files) == 0 || f.withCluster }

// inputs names what is read, for a report.
func (f *sourceFlags) inputs() (names []string) {
	if f.readsCluster() {
		names = append(names, "the cluster")
	}
	for _, path := range f.files {
		if path == "-" {
			path = "standard input"
		}
		names = append(names, filepath.Base(path))
	}
	return names
}

func (f *kubeFlags) connect(cmd *cobra.Command) (*kube.API, error) {
	config, err := f.restConfig()
	if err != nil {
		return nil, err
	}
	api, err := kube.Connect(cmd.Context(), config)
	return api, failed(err)
}

// clusterVersion returns nil if only files are read.
func (f *sourceFlags) clusterVersion(cmd *cobra.Command) (*utilversion.Version, error) {
	if !f.readsCluster() {
		return nil, nil
	}
	api, err := f.connect(cmd)
	if err != nil {
		return nil, err
	}
	release, err := api.Version(cmd.Context())
	return release, failed(err)
}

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

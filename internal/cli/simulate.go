package cli

import (
	"errors"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/berth-scheduler/berth/internal/input/manifest"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/report"
	"github.com/berth-scheduler/berth/internal/sim"
)

type simulateFlags struct {
	environment
	outputFlags
	profiles                  []string
	config                    string
	nodes, pods, queues       string
	usage                     string
	reportFile, decisionsFile string
	runsFile                  string
	checkpoint                time.Duration
	fill                      bool
	nodeScale, loadScale      float64
}

func simulateCommand(env environment) *cobra.Command {
	f := simulateFlags{environment: env}
	cmd := &cobra.Command{
		Use:   "simulate [--nodes FILE --pods FILE | --usage FILE]",
		Short: "Replay a trace through the engine, and compare profiles",
		Example: `  berth simulate --profile default,spread,fgd --report report.html
  berth simulate --nodes nodes.csv --pods pods.csv --fill
  berth simulate --usage usage.csv --profile safe-overload,spread`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	f.register(flags)
	flags.StringSliceVar(&f.profiles, "profile", nil, "the `profiles` to compare; fgd, pwr and bestfit are published baselines")
	flags.StringVar(&f.config, "config", "", "a Configuration `file`")
	flags.StringVar(&f.nodes, "nodes", "", "a CSV `file` of nodes (default: a built-in trace)")
	flags.StringVar(&f.pods, "pods", "", "a CSV `file` of pods")
	flags.StringVar(&f.usage, "usage", "", "a CSV `file` of pods' measured use, to see how often each profile overloads a node")
	flags.StringVar(&f.queues, "queues", "", "a `file` of Queue objects (default: the trace's queues share the GPUs equally)")
	flags.BoolVar(&f.fill, "fill", false, "pods arrive one at a time in file order and never leave; one that does not fit is dropped")
	flags.Float64Var(&f.nodeScale, "scale-nodes", 1, "multiply the number of nodes, keeping their mix")
	flags.Float64Var(&f.loadScale, "scale-load", 1, "have pods arrive so many times as fast")
	flags.StringVar(&f.reportFile, "report", "", "write a page of charts to this HTML `file`")
	flags.StringVar(&f.decisionsFile, "decisions", "", "write each pod's node and GPUs to this CSV `file`")
	flags.StringVar(&f.runsFile, "runs", "", "write each time that a pod held a node to this CSV `file`")
	flags.DurationVar(&f.checkpoint, "checkpoint", 0, "have every job save its work this often, and restart from its last save")
	cmd.MarkFlagsRequiredTogether("nodes", "pods")
	cmd.MarkFlagsMutuallyExclusive("fill", "runs")
	cmd.MarkFlagsMutuallyExclusive("fill", "checkpoint")
	for _, other := range []string{"nodes", "queues", "fill", "scale-load", "runs", "checkpoint"} {
		cmd.MarkFlagsMutuallyExclusive("usage", other)
	}
	return cmd
}

func (f *simulateFlags) load(cmd *cobra.Command) (options sim.Options, err error) {
	switch {
	case !(f.nodeScale > 0 && f.loadScale > 0):
		return options, errors.New("--scale-nodes and --scale-load must be above 0")
	case f.decisionsFile != "" && len(f.profiles) > 1:
		return options, errors.New("--decisions takes one profile")
	case f.runsFile != "" && len(f.profiles) > 1:
		return options, errors.New("--runs takes one profile")
	case f.checkpoint < 0:
		return options, errors.New("--checkpoint must not be negative")
	}
	options.Fill, options.Checkpoint = f.fill, f.checkpoint
	if options.Scheduler, err = (&policyFlags{environment: f.environment, config: f.config}).options(); err != nil {
		return options, err
	}
	if f.queues != "" {
		options.Queues, err = readQueues(cmd, f.queues)
	}
	return options, err
}

func readQueues(cmd *cobra.Command, path string) (queues []objects.Object, err error) {
	reader := manifest.Reader{Stdin: cmd.InOrStdin(), Warn: func(file, message string) { warn(cmd, file+": "+message) }}
	reader.Emit = func(o objects.Object) error {
		if o.Kind.Kind == "Queue" {
			queues = append(queues, o)
		}
		return nil
	}
	if err = reader.ReadPath(path); err == nil && len(queues) == 0 {
		err = &manifest.Error{File: path, Err: errors.New("there is no Queue in it")}
	}
	return queues, err
}

// loadTrace returns series only for --usage.
func (f *simulateFlags) loadTrace(cmd *cobra.Command) (trace *sim.Trace, series []sim.Series, err error) {
	switch {
	case f.usage != "":
		series, err = sim.ReadUsage(f.usage, func(message string) { warn(cmd, message) })
		trace = sim.UsageTrace(series)
	case f.nodes != "":
		trace, err = sim.Read(f.nodes, f.pods)
	default:
		trace = sim.Synthetic()
	}
	if err != nil {
		return nil, nil, err
	}
	return trace, series, trace.Scale(f.nodeScale, f.loadScale)
}

func (f *simulateFlags) run(cmd *cobra.Command) error {
	if err := keepInputs([]string{f.config, f.nodes, f.pods, f.usage, f.queues}, f.reportFile, f.decisionsFile); err != nil {
		return err
	}
	options, err := f.load(cmd)
	if err != nil {
		return err
	}
	trace, series, err := f.loadTrace(cmd)
	if err != nil {
		return err
	}
	trace.MatchQueues(options.Queues)
	for _, message := range trace.Warnings {
		warn(cmd, message)
	}
	if len(f.profiles) == 0 {
		f.profiles = []string{""}
	}
	for _, options.Scheduler.Profile = range f.profiles {
		if err := sim.Check(trace, options); err != nil {
			return errors.New("--profile: " + err.Error())
		}
	}
	if series != nil {
		outcomes, err := compare(cmd, f.profiles, trace, options, func(o sim.Options) (*sim.UsageOutcome, error) { return sim.RunUsage(trace, series, o) })
		if err != nil {
			return err
		}
		return f.write(cmd, &report.UsageReplay{Nodes: len(trace.Nodes), Pods: len(trace.Pods), Hosted: outcomes[0].Hosted, OverloadShare: outcomes[0].OverloadShare, Profiles: outcomes})
	}
	result := &report.Simulation{Fill: f.fill, Nodes: len(trace.Nodes), Pods: len(trace.Pods)}
	for _, node := range trace.Nodes {
		result.GPUs += int(node.GPUs)
	}
	if result.Profiles, err = compare(cmd, f.profiles, trace, options, func(o sim.Options) (*sim.Outcome, error) { return sim.Run(trace, o) }); err != nil {
		return err
	}
	err = f.write(cmd, result)
	if f.runsFile != "" {
		err = errors.Join(err, writeFile(f.runsFile, result.WriteRuns))
	}
	return err
}

// compare makes one run for each profile.
func compare[Outcome any](cmd *cobra.Command, profiles []string, trace *sim.Trace, options sim.Options, run func(sim.Options) (Outcome, error)) (outcomes []Outcome, _ error) {
	bar := newProgressBar(cmd.ErrOrStderr(), len(profiles)*len(trace.Pods))
	options.Progress = func() { _ = bar.Add(1) }
	options.Warn = func(message string) { warn(cmd, message) }
	for _, options.Scheduler.Profile = range profiles {
		bar.Describe(report.Printable(options.Scheduler.Profile))
		outcome, err := run(options)
		if err != nil {
			return nil, failed(err)
		}
		outcomes = append(outcomes, outcome)
	}
	_ = bar.Finish()
	return outcomes, nil
}

type simulated interface {
	printable
	WriteDecisions(io.Writer) error
	WriteHTML(io.Writer) error
}

func (f *simulateFlags) write(cmd *cobra.Command, result simulated) error {
	// The figures come first, so that a path that cannot be written loses nothing.
	err := f.print(cmd.OutOrStdout(), result)
	if f.decisionsFile != "" {
		err = errors.Join(err, writeFile(f.decisionsFile, result.WriteDecisions))
	}
	if f.reportFile != "" {
		err = errors.Join(err, writeFile(f.reportFile, result.WriteHTML))
	}
	return err
}

// newProgressBar shows itself only on a terminal.
func newProgressBar(w io.Writer, total int) *progressbar.ProgressBar {
	file, isFile := w.(*os.File)
	return progressbar.NewOptions(max(1, total), progressbar.OptionSetWriter(w), progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionClearOnFinish(), progressbar.OptionSetVisibility(isFile && term.IsTerminal(int(file.Fd()))))
}

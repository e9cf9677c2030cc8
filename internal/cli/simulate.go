package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/report"
	"github.com/berth-scheduler/berth/internal/sim"
)

type simulateFlags struct {
	environment
	outputFlags
	profiles, configs, queues []string
	nodes, pods               string
	usage                     string
	reportFile, decisionsFile string
	runsFile, fleetFile       string
	checkpoint                time.Duration
	fill                      bool
	nodeScale, loadScale      float64
}

func simulateCommand(env environment) *cobra.Command {
	f := simulateFlags{environment: env}
	cmd := &cobra.Command{
		Use:   "simulate [--nodes FILE --pods FILE | --usage FILE]",
		Short: "Replay a trace through the engine, and compare profiles, configurations and quotas",
		Example: `  berth simulate --profile default,spread,fgd --report report.html
  berth simulate --nodes nodes.csv --pods pods.csv --fill
  berth simulate --nodes nodes.csv --pods pods.csv --queues today.yaml,proposed.yaml
  berth simulate --usage usage.csv --profile safe-overload,spread`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	f.register(flags)
	flags.StringSliceVar(&f.profiles, "profile", nil, "the `profiles` to compare; fgd, pwr and bestfit are published baselines")
	flags.StringArrayVar(&f.configs, "config", nil, "a Configuration `file`, or several to compare")
	flags.StringVar(&f.nodes, "nodes", "", "a CSV `file` of nodes (default: a built-in trace)")
	flags.StringVar(&f.pods, "pods", "", "a CSV `file` of pods")
	flags.StringVar(&f.usage, "usage", "", "a CSV `file` of pods' measured use, to see how often each profile overloads a node")
	flags.StringArrayVar(&f.queues, "queues", nil, "a `file` of Queue objects, or several to compare (default: the trace's queues share the GPUs equally)")
	flags.BoolVar(&f.fill, "fill", false, "pods arrive one at a time in file order and never leave; one that does not fit is dropped")
	flags.Float64Var(&f.nodeScale, "scale-nodes", 1, "multiply the number of nodes, keeping their mix")
	flags.Float64Var(&f.loadScale, "scale-load", 1, "have pods arrive so many times as fast")
	flags.StringVar(&f.reportFile, "report", "", "write a page of charts to this HTML `file`")
	flags.StringVar(&f.decisionsFile, "decisions", "", "write each pod's node and GPUs to this CSV `file`")
	flags.StringVar(&f.runsFile, "runs", "", "write each time that a pod held a node to this CSV `file`")
	flags.DurationVar(&f.checkpoint, "checkpoint", 0, "have every job save its work this often, and restart from its last save")
	flags.StringVar(&f.fleetFile, "fleet", "", "a `file` of Maintenances and PowerBudgets, in whose times the trace starts at 1970-01-01T00:00:00Z")
	cmd.MarkFlagsMutuallyExclusive("fill", "fleet")
	cmd.MarkFlagsRequiredTogether("nodes", "pods")
	cmd.MarkFlagsMutuallyExclusive("fill", "runs")
	cmd.MarkFlagsMutuallyExclusive("fill", "checkpoint")
	for _, other := range []string{"nodes", "queues", "fill", "scale-load", "runs", "checkpoint", "fleet"} {
		cmd.MarkFlagsMutuallyExclusive("usage", other)
	}
	return cmd
}

// maxRuns keeps a slip in the flags from starting a day's work.
const maxRuns = 64

func (f *simulateFlags) check() error {
	f.configs, f.queues = splitPaths(f.configs), splitPaths(f.queues)
	if len(f.profiles) == 0 {
		f.profiles = []string{""}
	}
	switch runs := len(f.profiles) * len(f.configs) * len(f.queues); {
	case !(f.nodeScale > 0 && f.loadScale > 0):
		return errors.New("--scale-nodes and --scale-load must be above 0")
	case f.decisionsFile != "" && runs > 1:
		return errors.New("--decisions takes one profile, one --config and one --queues")
	case f.runsFile != "" && runs > 1:
		return errors.New("--runs takes one profile, one --config and one --queues")
	case f.checkpoint < 0:
		return errors.New("--checkpoint must not be negative")
	case runs > maxRuns:
		return fmt.Errorf("--profile, --config and --queues make %d runs, and the limit is %d", runs, maxRuns)
	}
	return keepInputs(slices.Concat(f.configs, f.queues, []string{f.nodes, f.pods, f.usage, f.fleetFile}), f.reportFile, f.decisionsFile, f.runsFile)
}

// splitPaths splits values at commas, unless they name a file as they are. For no values it returns one empty path.
func splitPaths(values []string) (paths []string) {
	for _, value := range values {
		if _, err := os.Stat(value); err == nil {
			paths = append(paths, value)
		} else {
			paths = append(paths, strings.FieldsFunc(value, func(r rune) bool { return r == ',' })...)
		}
	}
	if paths == nil {
		return []string{""}
	}
	return paths
}

// shortName tells a file from the others that are compared. It is empty if there are none.
func shortName(path string, all []string) string {
	name := filepath.Base(path)
	if len(all) == 1 {
		return ""
	} else if slices.ContainsFunc(all, func(other string) bool { return other != path && filepath.Base(other) == name }) {
		return path
	}
	return name
}

// simulation is one run that is yet to be made.
type simulation struct {
	trace *sim.Trace
	sim.Options
}

// simulations returns one for each combination of the queues, the configurations and the profiles.
func (f *simulateFlags) simulations(cmd *cobra.Command, trace *sim.Trace, warn func(string)) (all []simulation, err error) {
	fleet, err := readFleet(cmd, f.fleetFile)
	if err != nil {
		return nil, err
	}
	var settings []sim.Options
	for _, path := range f.configs {
		options := sim.Options{Fill: f.fill, Fleet: fleet, Checkpoint: f.checkpoint, ConfigFile: shortName(path, f.configs), Warn: warn}
		if options.Scheduler, err = (&policyFlags{environment: f.environment, config: path}).options(); err != nil {
			return nil, err
		}
		for _, options.Scheduler.Profile = range f.profiles {
			if err := sim.Check(trace, options); err != nil {
				return nil, errors.New("--profile: " + err.Error())
			}
			settings = append(settings, options)
		}
	}
	for _, path := range f.queues {
		var queues []objects.Object
		if path != "" {
			if queues, err = readQueues(cmd, path, func(objects.Object) error { return nil }); err != nil {
				return nil, err
			}
		}
		matched, name := trace.ForQueues(queues), shortName(path, f.queues)
		for _, message := range matched.Warnings {
			warn(strings.TrimPrefix(name+": "+message, ": "))
		}
		for _, options := range settings {
			options.Queues, options.QueuesFile = queues, name
			all = append(all, simulation{matched, options})
		}
	}
	return all, nil
}

// inputs names the files and the flags that the figures depend on.
func (f *simulateFlags) inputs() (inputs []report.Input) {
	add := func(name string, paths ...string) {
		for _, path := range paths {
			if path != "" {
				inputs = append(inputs, report.Input{Name: name, Value: cmp.Or(shortName(path, paths), filepath.Base(path))})
			}
		}
	}
	if f.nodes == "" && f.usage == "" {
		add("Trace", "built in")
	}
	add("Nodes", f.nodes)
	add("Pods", f.pods)
	add("Measured use", f.usage)
	add("Queues", f.queues...)
	add("Configuration", f.configs...)
	if f.nodeScale != 1 {
		add("Nodes scaled by", fmt.Sprint(f.nodeScale))
	}
	if f.loadScale != 1 {
		add("Load scaled by", fmt.Sprint(f.loadScale))
	}
	if f.checkpoint > 0 {
		add("Jobs save every", f.checkpoint.String())
	}
	add("Fleet", f.fleetFile)
	return inputs
}

// loadTrace returns series only for --usage.
func (f *simulateFlags) loadTrace(warn func(string)) (trace *sim.Trace, series []sim.Series, err error) {
	switch {
	case f.usage != "":
		series, err = sim.ReadUsage(f.usage, warn)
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
	setGCPercent(simulationGCPercent)
	if err := f.check(); err != nil {
		return err
	}
	var origin report.Origin
	warnOnce := func(message string) {
		if !slices.Contains(origin.Warnings, message) {
			origin.Warnings = append(origin.Warnings, message)
			warn(cmd, message)
		}
	}
	trace, series, err := f.loadTrace(warnOnce)
	if err != nil {
		return err
	}
	for _, message := range trace.Warnings {
		warnOnce(message)
	}
	all, err := f.simulations(cmd, trace, warnOnce)
	if err != nil {
		return err
	}
	origin.Inputs = f.inputs()
	if series != nil {
		outcomes, err := compare(cmd, all, func(t *sim.Trace, o sim.Options) (*sim.UsageOutcome, error) { return sim.RunUsage(t, series, o) })
		if err != nil {
			return err
		}
		return f.write(cmd, &report.UsageReplay{
			Origin: origin, Nodes: len(trace.Nodes), Pods: len(trace.Pods), Hosted: outcomes[0].Hosted, OverloadShare: outcomes[0].OverloadShare, Profiles: outcomes,
		})
	}
	outcomes, err := compare(cmd, all, sim.Run)
	if err != nil {
		return err
	}
	result := &report.Simulation{Origin: origin, Fill: f.fill, Nodes: len(trace.Nodes), Pods: len(trace.Pods), Profiles: outcomes}
	for _, node := range trace.Nodes {
		result.GPUs += int(node.GPUs)
	}
	err = f.write(cmd, result)
	if f.runsFile != "" {
		err = errors.Join(err, writeFile(f.runsFile, result.WriteRuns))
	}
	return err
}

// compare makes each run.
func compare[Outcome any](cmd *cobra.Command, all []simulation, run func(*sim.Trace, sim.Options) (Outcome, error)) (outcomes []Outcome, _ error) {
	bar := newProgressBar(cmd.ErrOrStderr(), len(all)*len(all[0].trace.Pods))
	for _, s := range all {
		s.Progress = func() { _ = bar.Add(1) }
		bar.Describe(report.Printable(sim.Setting{Profile: s.Scheduler.Profile, ConfigFile: s.ConfigFile, QueuesFile: s.QueuesFile}.Name()))
		outcome, err := run(s.trace, s.Options)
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

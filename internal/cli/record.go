package cli

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/dynamic"

	"github.com/berth-scheduler/berth/internal/input/kube"
	"github.com/berth-scheduler/berth/internal/input/manifest"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/record"
)

// The files of a recording.
const (
	recordedNodes  = "nodes.csv"
	recordedPods   = "pods.csv"
	recordedQueues = "queues.yaml"
	recordedState  = "recording.json.gz"
)

type recordFlags struct {
	kubeFlags
	files    []string
	duration time.Duration
	dir      string
	recorder *record.Recorder
}

func recordCommand() *cobra.Command {
	f := recordFlags{recorder: record.New()}
	cmd := &cobra.Command{
		Use:   "record DIR [-f FILE]...",
		Short: "Write a cluster's jobs as a trace for simulate",
		Long: `Watch a cluster under any scheduler, and write its nodes, pods and queues to DIR as the files that
simulate takes. It needs only the rights to list and watch. Stop it with Ctrl-C, and run it
again with the same DIR to go on. With -f it takes what it can from a dump.`,
		Example: `  berth record history --for 168h
  berth record history -f cluster.json`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 && len(f.files) == 0 {
				return errors.New("to read " + args[1] + ", put -f before it")
			}
			f.dir, f.files = args[0], append(f.files, args[1:]...)
			return f.run(cmd)
		},
	}
	flags := cmd.Flags()
	f.register(flags)
	flags.StringArrayVarP(&f.files, "filename", "f", nil, "a dump to read in place of watching: a `file`, folder or archive; repeatable")
	flags.DurationVar(&f.duration, "for", 0, "stop after so long (default: at Ctrl-C)")
	flags.StringArrayVar(&f.recorder.Schedulers, "scheduler-name", nil, "record only pods with this schedulerName; repeatable (default every name)")
	cmd.MarkFlagsMutuallyExclusive("filename", "for")
	return cmd
}

func (f *recordFlags) path(name string) string { return filepath.Join(f.dir, name) }

func (f *recordFlags) run(cmd *cobra.Command) error {
	if f.duration < 0 {
		return errors.New("--for must not be negative")
	}
	if err := f.resume(); err != nil {
		return err
	}
	var trace *record.Trace
	save := func() error {
		trace = f.recorder.Trace()
		return f.save(trace)
	}
	observe := f.watch
	if len(f.files) > 0 {
		observe = f.readDump
	}
	if err := observe(cmd, save); err != nil {
		return err
	} else if trace == nil {
		return failed(errors.New("it was stopped before it had read the cluster, and has written nothing"))
	}
	replay := "berth simulate --nodes " + f.path(recordedNodes) + " --pods " + f.path(recordedPods)
	if trace.HasQueues() {
		replay += " --queues " + f.path(recordedQueues)
	}
	lines := slices.Concat([]string{"Recorded " + trace.Summary() + "."}, trace.Notes, []string{"To replay them: " + replay})
	_, err := fmt.Fprintln(cmd.OutOrStdout(), strings.Join(lines, "\n"))
	return failed(err)
}

// resume reads an earlier recording. Files of the same names that are no recording's are someone's own.
func (f *recordFlags) resume() error {
	file, err := os.Open(f.path(recordedState))
	if errors.Is(err, fs.ErrNotExist) {
		for _, name := range []string{recordedNodes, recordedPods, recordedQueues} {
			if _, err := os.Stat(f.path(name)); err == nil {
				return fmt.Errorf("%s is not part of a recording, and would be overwritten; name another folder", f.path(name))
			}
		}
		return os.MkdirAll(f.dir, 0o750)
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	saved, err := gzip.NewReader(file)
	if err == nil {
		err = f.recorder.Resume(saved)
	}
	if err != nil {
		return &manifest.Error{File: file.Name(), Err: fmt.Errorf("the recording cannot be resumed: %w", err)}
	}
	return nil
}

func (f *recordFlags) save(trace *record.Trace) error {
	if err := writeFile(f.path(recordedState), f.recorder.Save); err != nil {
		return err
	}
	err := errors.Join(writeFile(f.path(recordedNodes), trace.WriteNodes), writeFile(f.path(recordedPods), trace.WritePods))
	if trace.HasQueues() {
		err = errors.Join(err, writeFile(f.path(recordedQueues), trace.WriteQueues))
	}
	return err
}

func (f *recordFlags) readDump(cmd *cobra.Command, save func() error) error {
	reader := fileReader(cmd)
	reader.Whole, reader.Emit = true, func(objects.Object) error { return nil }
	reader.Inspect = func(o objects.Object, source []byte) {
		if record.Reads(o.Kind) {
			f.recorder.Set(record.See(o, source))
		}
	}
	for _, path := range f.files {
		if err := reader.ReadPath(path); err != nil {
			return err
		}
	}
	f.recorder.CatchUp()
	f.recorder.Dumped()
	return save()
}

func (f *recordFlags) watch(cmd *cobra.Command, save func() error) error {
	config, err := f.restConfig()
	if err != nil {
		return err
	}
	w := &record.Watch{Recorder: f.recorder, Save: save, Warn: func(message string) { warn(cmd, message) }}
	if w.Client, err = dynamic.NewForConfig(config); err != nil {
		return err
	}
	ctx, stop := untilSignal(cmd.Context())
	defer stop()
	api, err := kube.Connect(ctx, config)
	if err == nil {
		w.Served, err = api.Served(ctx)
	}
	if err != nil {
		return failed(err)
	}
	if f.duration > 0 {
		timer := time.AfterFunc(f.duration, stop)
		defer timer.Stop()
	}
	cmd.PrintErrf("Recording to %s. Stop with Ctrl-C.\n", f.dir)
	return failed(w.Run(ctx))
}

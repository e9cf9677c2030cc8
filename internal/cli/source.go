package cli

import (
	"errors"
	"maps"
	"path/filepath"

	"github.com/spf13/cobra"
	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/berth-scheduler/berth/internal/input/manifest"
	"github.com/berth-scheduler/berth/internal/input/objects"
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

// addFiles takes arguments after -f as more files, which is what a shell makes of -f *.yaml.
func (f *sourceFlags) addFiles(more []string) error {
	if len(more) > 0 && len(f.files) == 0 {
		return errors.New("to read " + more[0] + ", put -f before it")
	}
	f.files = append(f.files, more...)
	return nil
}

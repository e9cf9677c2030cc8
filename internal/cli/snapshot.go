package cli

import (
	"bufio"
	"errors"
	"io"

	json "github.com/go-json-experiment/json"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/report"
)

func snapshotCommand() *cobra.Command {
	var flags sourceFlags
	var output string
	cmd := &cobra.Command{
		Use:   "snapshot [FILE]",
		Short: "Save all that berth reads of a cluster, without likely secrets",
		Long: `Save all that berth reads of a cluster as one JSON list, to FILE or standard output.
A FILE that ends in .gz is compressed. Environments, commands, images, pod
templates, driver parameters and unrelated annotations are left out; names and
labels stay. "berth plan -f FILE" gives the same plan as the cluster did.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			write := func(w io.Writer) error { return writeSnapshot(cmd, &flags, w) }
			if len(args) == 0 && output != "json" {
				args = []string{output}
			}
			if len(args) == 0 || args[0] == "-" {
				return write(cmd.OutOrStdout())
			}
			if err := keepInputs(flags.files, args[0]); err != nil {
				return err
			}
			return writeFile(args[0], write)
		},
	}
	flags.register(cmd)
	cmd.Flags().StringVarP(&output, "output", "o", "json", "json, or the FILE to write")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if output == "yaml" || output == "table" {
			return errors.New("--output: a snapshot is always JSON, which is YAML too")
		}
		return nil
	}
	return cmd
}

func writeSnapshot(cmd *cobra.Command, flags *sourceFlags, to io.Writer) error {
	w := bufio.NewWriter(to) // It keeps the first error for Flush.
	separator, count := `{"apiVersion":"v1","kind":"List","items":[`+"\n", 0
	_, err := flags.read(cmd, func(o objects.Object) error {
		o = objects.Scrub(o)
		if typed, ok := o.Object.(interface{ GetObjectKind() schema.ObjectKind }); ok {
			typed.GetObjectKind().SetGroupVersionKind(o.Kind.WithVersion(o.Kind.Versions[0]))
		}
		data, err := json.Marshal(o.Object, jsonOptions, objects.EncodeOptions)
		_, _ = w.WriteString(separator + string(report.EscapeJSON(data)))
		separator, count = ",\n", count+1
		return err
	}, func(object, message string) { warn(cmd, object+": "+message) })
	if err != nil {
		return err
	}
	if count == 0 {
		_, _ = w.WriteString(separator)
	}
	_, _ = w.WriteString("\n]}\n")
	cmd.PrintErrf("Saved %d objects.\n", count)
	return failed(w.Flush())
}

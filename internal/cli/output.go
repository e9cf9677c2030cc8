package cli

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/internal/input/manifest"
	"github.com/berth-scheduler/berth/internal/report"
)

// writeFile leaves an earlier file of that name whole unless all goes well.
func writeFile(path string, write func(io.Writer) error) error {
	if stream := standardStream(path); stream != nil {
		return write(stream)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		// A pipe or a device must be written to, not replaced.
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(file), failed(file.Close()))
	}
	target := path
	if linked, err := filepath.EvalSymlinks(path); err == nil {
		target = linked // The link stays.
	}
	file, err := os.CreateTemp(filepath.Dir(target), ".berth-*")
	if err != nil {
		return fmt.Errorf("%s: %w", path, errors.Unwrap(err))
	}
	defer func() { _ = os.Remove(file.Name()) }()
	if strings.HasSuffix(path, ".gz") {
		zipped := gzip.NewWriter(file)
		err = errors.Join(write(zipped), failed(zipped.Close()))
	} else {
		err = write(file)
	}
	if err = errors.Join(err, failed(file.Close())); err != nil {
		return err
	}
	return failed(os.Rename(file.Name(), target))
}

// standardStream returns standard output or error if a path leads there, as /dev/stdout does.
// The shell may have sent it to a file, which must be added to and not replaced.
func standardStream(path string) *os.File {
	named, err := os.Stat(path)
	for _, stream := range []*os.File{os.Stdout, os.Stderr} {
		if open, openErr := stream.Stat(); err == nil && openErr == nil && os.SameFile(named, open) {
			return stream
		}
	}
	return nil
}

func warn(cmd *cobra.Command, message string) { cmd.PrintErrln("warning:", report.Printable(message)) }

// keepInputs refuses an output that would overwrite an input, a file of an input folder, or another output. Empty paths are passed over.
func keepInputs(inputs []string, outputs ...string) error {
	for i, output := range outputs {
		if info, err := os.Stat(output); output == "" || err == nil && !info.Mode().IsRegular() || standardStream(output) != nil {
			continue
		}
		for _, input := range inputs {
			if sameFile(input, output) || isReadWithFolder(input, output) {
				return fmt.Errorf("%s is an input, and would be overwritten; name another file", output)
			}
		}
		if slices.ContainsFunc(outputs[:i], func(other string) bool {
			return sameFile(other, output) || filepath.Clean(other) == filepath.Clean(output)
		}) {
			return fmt.Errorf("%s is named for two outputs", output)
		}
	}
	return nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func isReadWithFolder(folder, file string) bool {
	path, err := filepath.Abs(file)
	if _, missing := os.Stat(file); err != nil || missing != nil || !manifest.IsReadInFolder(filepath.Base(file)) {
		return false
	}
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if sameFile(folder, path) {
			return true
		}
	}
	return false
}

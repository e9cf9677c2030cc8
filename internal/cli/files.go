package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/internal/humanize"
	"github.com/berth-scheduler/berth/internal/input/manifest"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// fileReader returns a reader that prints its warnings.
func fileReader(cmd *cobra.Command) *manifest.Reader {
	return &manifest.Reader{Stdin: cmd.InOrStdin(), Warn: func(file, message string) { warn(cmd, file+": "+message) }}
}

func isQueue(o objects.Object) bool { return o.Kind.Kind == "Queue" }

// readQueues gives every object that is no Queue to other.
func readQueues(cmd *cobra.Command, path string, other func(objects.Object) error) (queues []objects.Object, err error) {
	reader := fileReader(cmd)
	reader.Emit = func(o objects.Object) error {
		if !isQueue(o) {
			return other(o)
		}
		queues = append(queues, o)
		return nil
	}
	if err = reader.ReadPath(path); err == nil && len(queues) == 0 {
		err = &manifest.Error{File: path, Err: errors.New("there is no Queue in it")}
	}
	for _, kind := range slices.Sorted(maps.Keys(reader.Skipped)) {
		warn(cmd, fmt.Sprintf("%s: %s of the kind %s left out, as berth does not read that", path, humanize.Count(reader.Skipped[kind], "object"), kind))
	}
	return queues, err
}

// readFleet returns the Maintenances and PowerBudgets of a file, or with no path none.
func readFleet(cmd *cobra.Command, path string) (fleet []objects.Object, err error) {
	if path == "" {
		return nil, nil
	}
	reader := fileReader(cmd)
	reader.Emit = func(o objects.Object) error {
		if o.Kind != objects.Maintenance && o.Kind != objects.PowerBudget {
			return fmt.Errorf("%s is neither a Maintenance nor a PowerBudget", o.ID())
		}
		fleet = append(fleet, o)
		return nil
	}
	if err = reader.ReadPath(path); err == nil && len(fleet) == 0 {
		err = &manifest.Error{File: path, Err: errors.New("there is no Maintenance or PowerBudget in it")}
	}
	return fleet, err
}

package cli

import (
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/berth-scheduler/berth/internal/input/manifest"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/live"
)

func registerFleetFlags(flags *pflag.FlagSet, fleet *live.FleetOptions) {
	flags.StringVar(&fleet.DCGM.URL, "prometheus", "", "the `URL` of a Prometheus that has DCGM's series, for idle GPUs and measured watts (default: a policy's prometheusURL)")
	flags.StringVar(&fleet.DCGM.HTTPConfig, "prometheus-http-config", "", "a `file` in the format of Prometheus' http_config, for that server")
	flags.DurationVar(&fleet.DCGM.Window, "idle-window", 5*time.Minute, "for how long a pod's GPUs must do nothing to count as idle; 0 measures no GPU")
	flags.DurationVar(&fleet.AccountsEvery, "accounts-interval", time.Minute, "how often the accounts are saved; 0 keeps none")
}

func checkFleetFlags(fleet live.FleetOptions) error {
	if server, err := url.Parse(fleet.DCGM.URL); fleet.DCGM.URL != "" && (err != nil || server.Host == "" || server.Scheme != "http" && server.Scheme != "https") {
		return errors.New("--prometheus must be a URL such as http://prometheus.monitoring:9090")
	}
	for _, every := range []time.Duration{fleet.DCGM.Window, fleet.AccountsEvery} {
		if every != 0 && every < time.Second {
			return errors.New("--idle-window and --accounts-interval must be 0, or a second or more")
		}
	}
	return nil
}

// readFleet returns the Maintenances and PowerBudgets of a file, or with no path none.
func readFleet(cmd *cobra.Command, path string) (fleet []objects.Object, err error) {
	if path == "" {
		return nil, nil
	}
	reader := manifest.Reader{Stdin: cmd.InOrStdin(), Warn: func(file, message string) { warn(cmd, file+": "+message) }}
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

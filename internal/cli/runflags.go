package cli

import (
	"errors"
	"net/url"
	"time"

	"github.com/spf13/pflag"

	"github.com/berth-scheduler/berth/internal/live"
)

// registerEdgeFlags adds the flags of `berth run` that concern edge placement.
func registerEdgeFlags(flags *pflag.FlagSet, o *live.EdgeOptions) {
	flags.Func("goldpinger", "the `URL` of a Goldpinger whose round trips are written as NodeLatencies", func(text string) error {
		address := httpURL(text)
		if address == nil {
			return errors.New("want a URL such as http://goldpinger.monitoring:8080")
		}
		o.Goldpinger = address
		return nil
	})
	o.GoldpingerEvery = time.Minute
	flags.Var(interval{&o.GoldpingerEvery, false}, "goldpinger-every", "how often Goldpinger is asked")
	flags.Var(interval{&o.ReoptimizeEvery, true}, "reoptimize-every", "how often running pods with a latency bound may move to shrink the placeholders; 0 is never")
	flags.StringVar(&o.Placeholders.Image, "placeholder-image", "registry.k8s.io/pause:3.10", "the `image` of the pods that hold room for backups")
	flags.StringVar(&o.Placeholders.PriorityClass, "placeholder-priority-class", "berth-placeholder", "the PriorityClass `name` of those pods")
}

func registerFleetFlags(flags *pflag.FlagSet, fleet *live.FleetOptions) {
	flags.StringVar(&fleet.DCGM.URL, "prometheus", "", "the `URL` of a Prometheus that has DCGM's series, for idle GPUs and measured watts (default: a policy's prometheusURL)")
	flags.StringVar(&fleet.DCGM.HTTPConfig, "prometheus-http-config", "", "a `file` in the format of Prometheus' http_config, for that server")
	flags.DurationVar(&fleet.DCGM.Window, "idle-window", 5*time.Minute, "for how long a pod's GPUs must do nothing to count as idle; 0 measures no GPU")
	flags.DurationVar(&fleet.AccountsEvery, "accounts-interval", time.Minute, "how often the accounts are saved; 0 keeps none")
}

func checkFleetFlags(fleet live.FleetOptions) error {
	if fleet.DCGM.URL != "" && httpURL(fleet.DCGM.URL) == nil {
		return errors.New("--prometheus must be a URL such as http://prometheus.monitoring:9090")
	}
	for _, every := range []time.Duration{fleet.DCGM.Window, fleet.AccountsEvery} {
		if every != 0 && every < time.Second {
			return errors.New("--idle-window and --accounts-interval must be 0, or a second or more")
		}
	}
	return nil
}

// httpURL returns nil unless the text is the URL of an HTTP server.
func httpURL(text string) *url.URL {
	address, err := url.Parse(text)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil
	}
	return address
}

package cli

import (
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/spf13/pflag"

	"github.com/berth-scheduler/berth/internal/live"
)

// registerEdgeFlags adds the flags of `berth run` that concern edge placement.
func registerEdgeFlags(flags *pflag.FlagSet, o *live.EdgeOptions) {
	flags.Func("goldpinger", "the `URL` of a Goldpinger whose round trips are written as NodeLatencies", func(text string) error {
		address, err := url.Parse(text)
		if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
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

const shortestInterval = 100 * time.Millisecond

// interval is a flag for how often something is done.
type interval struct {
	value     *time.Duration
	mayBeZero bool
}

func (i interval) Type() string   { return "duration" }
func (i interval) String() string { return i.value.String() }

func (i interval) Set(text string) error {
	d, err := time.ParseDuration(text)
	if err != nil || d < shortestInterval && (d != 0 || !i.mayBeZero) {
		return fmt.Errorf("want a duration such as 5m, of at least %v", shortestInterval)
	}
	*i.value = d
	return nil
}

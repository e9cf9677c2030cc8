package live

import (
	"log/slog"
	"net"
	"net/url"
	"time"

	"k8s.io/client-go/rest"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/live/collect"
	"github.com/berth-scheduler/berth/internal/live/gpu"
	"github.com/berth-scheduler/berth/internal/live/placeholder"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// Options configure Run.
type Options struct {
	Scheduler scheduler.Options
	// Reload, if set, is asked now and then for a new configuration. It returns nil if there is none.
	Reload func() (*v1alpha1.Configuration, error)
	Config *rest.Config
	// QPS and Burst limit binds and, separately, all other writes.
	QPS   float32
	Burst int
	// Lease, if it has a name, is the leader election to take part in.
	Lease Lease
	// Namespace is berth's own, where it keeps its pods and checkpoints.
	Namespace string
	// DryRun decides as usual and writes nothing.
	DryRun bool
	GPUs   gpu.PodOptions
	Edge   EdgeOptions
	Fleet  FleetOptions
	// Listener, if set, serves health and metrics to all, and the rest to this host.
	Listener net.Listener
	// ExposePage serves the page to all. Pprof serves Go's profiles, to this host only.
	ExposePage, Pprof bool
	Log               *slog.Logger
}

// Lease names the Lease that replicas compete for.
type Lease struct{ Namespace, Name string }

// EdgeOptions concern pods with a latency bound.
type EdgeOptions struct {
	// Goldpinger, if set, is asked for round trips at intervals of GoldpingerEvery.
	Goldpinger      *url.URL
	GoldpingerEvery time.Duration
	// ReoptimizeEvery is how often running pods may move to shrink the placeholders. With 0 they never do.
	ReoptimizeEvery time.Duration
	Placeholders    placeholder.PodOptions
}

// FleetOptions concern measuring GPUs, and the accounts.
type FleetOptions struct {
	// DCGM with no URL asks the Prometheus of the configuration's policies, if they have one. With no Window it asks none.
	DCGM collect.DCGM
	// AccountsEvery is how often the accounts are saved. With 0 there are none.
	AccountsEvery time.Duration
}

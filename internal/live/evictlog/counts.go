package evictlog

import (
	"context"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/stored"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/live/taskqueue"
	"github.com/berth-scheduler/berth/internal/live/writequeue"
)

// countsInterval is how often the model's counts are compared with those that were saved.
const countsInterval = time.Second / 4

// Counts keeps each controller's count of evictions in a ConfigMap, so that a victim stays dearer across a restart or a new configuration.
type Counts struct {
	ConfigMaps coreclient.ConfigMapsGetter
	Writes     *writequeue.Queue
	Tasks      *taskqueue.Queue
	// Namespace and Scheduler name the ConfigMap.
	Namespace, Scheduler string
	// Writing reports whether this replica carries out its plans.
	Writing func() bool
	// History returns that of the present model. It is called on the loop.
	History func() *cluster.History
	Logger  *slog.Logger

	loaded bool
	counts []cluster.Evictions
	// history last had the counts, at that version.
	history *cluster.History
	version uint64
}

// Run keeps the counts until the context ends.
func (c *Counts) Run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if c.Writing() && c.load(ctx) {
			_ = c.Tasks.Call(ctx, c.exchange)
		}
	}, countsInterval)
}

// load reports false while the API server may have counts that it has not given.
func (c *Counts) load(ctx context.Context) bool {
	if c.loaded {
		return true
	}
	checkpoint, err := apiclient.LoadConfigMap(ctx, c.ConfigMaps, c.Namespace, stored.HistoryName(c.Scheduler))
	c.loaded = err == nil || !apiclient.Transient(err)
	if err == nil {
		if c.counts, err = stored.ReadHistory(checkpoint); err != nil {
			c.Logger.Warn("the counts of evictions cannot be read, and start anew", "error", err)
		}
	}
	return c.loaded
}

// exchange runs on the loop. It gives a new model the counts so far, and saves those that have changed.
func (c *Counts) exchange() {
	history := c.History()
	if c.history != history {
		history.Restore(c.counts)
		c.history, c.version = history, 0
	}
	if history.Version == c.version {
		return
	}
	c.version, c.counts = history.Version, history.All()
	checkpoint := stored.WriteHistory(c.Namespace, c.Scheduler, c.counts)
	c.Writes.Add("the counts of evictions", writequeue.Write{Send: func(ctx context.Context) error {
		return apiclient.SaveConfigMap(ctx, c.ConfigMaps, checkpoint)
	}})
}

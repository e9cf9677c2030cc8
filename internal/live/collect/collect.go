// Package collect keeps a history of use from metrics.k8s.io or Prometheus. It
// works beside scheduling, which never waits for it.
package collect

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	utilwait "k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/berth-scheduler/berth/internal/input/usage"
	"github.com/berth-scheduler/berth/internal/policy/overload"
)

const (
	// callTimeout is how long one question to a source may take.
	callTimeout = 45 * time.Second
	// primeTimeout is how long a start waits for a checkpoint, and then for a first sample.
	primeTimeout = 2 * time.Second
	// checkpointEvery is in intervals.
	checkpointEvery = 5
	// firstRetry is how soon a source that has failed is asked again. The wait doubles up to the interval.
	firstRetry = 2 * time.Second
)

// source has the present, or as much of it as it can get beside an error.
type source interface {
	sample(ctx context.Context, now time.Time) (*usage.Sample, error)
}

// archive is a source that has the past too. It gives samples oldest first.
type archive interface {
	past(ctx context.Context, from, to time.Time, pods int, each func(*usage.Sample)) error
}

// Options are what a collector needs of its surroundings.
type Options struct {
	// Config is nil without a cluster.
	Config *rest.Config
	// Assignments and Apply are called off the goroutine that owns the model. Apply must get the task to it.
	Assignments func(context.Context) (*usage.Assignments, error)
	Apply       func(task func())
	// Checkpoints, if set, carry the statistics over a restart.
	Checkpoints *Checkpoints
	Log         *slog.Logger
}

// Collector serves the estimators that have one feed.
type Collector struct {
	Options
	feed       usage.Feed
	estimators []*overload.Estimator
	source     source
	history    *usage.History
	saved      time.Time
	// complaints are the last failure of each kind, so that a lasting one is logged once.
	complaints map[string]string
}

// For returns a collector for each feed that needs one.
func For(estimators []*overload.Estimator, options Options) (collectors []*Collector, err error) {
	for _, estimator := range estimators {
		feed := estimator.Feed()
		if feed.Source == usage.Annotations || feed.Source == usage.Auto && options.Config == nil {
			continue
		}
		if i := slices.IndexFunc(collectors, func(c *Collector) bool { return c.feed == feed }); i >= 0 {
			collectors[i].estimators = append(collectors[i].estimators, estimator)
			continue
		}
		c := &Collector{Options: options, feed: feed, estimators: []*overload.Estimator{estimator}, history: usage.NewHistory(feed.Window.Duration), complaints: map[string]string{}}
		switch {
		case options.Config == nil:
			err = errors.New("source " + string(feed.Source) + " needs a cluster, to know which pods are on each node")
		case feed.Source == usage.Prometheus:
			c.source = prometheus{feed}
		default:
			c.source, err = newMetricsAPI(options.Config)
		}
		if err != nil {
			return nil, err
		}
		collectors = append(collectors, c)
	}
	return collectors, nil
}

// Prime gives the estimators the checkpoint, or else the nodes' present use, so that
// the first pods are not placed blind. It is called before anything else uses the estimators.
func (c *Collector) Prime(ctx context.Context) {
	known := c.restore(ctx)
	if known != nil && time.Since(known.At) <= usage.MaxAge {
		c.estimators[0].Use()
	} else if c.needed() {
		known = c.glance(ctx)
	}
	if known != nil {
		c.tell(known)
	}
}

// needed is false for the default source until a pod has used the policy. Built-in profiles exist in every cluster, and most never use these.
func (c *Collector) needed() bool {
	return c.feed.Source != usage.Auto || slices.ContainsFunc(c.estimators, (*overload.Estimator).Used)
}

func (c *Collector) restore(ctx context.Context) *usage.Statistics {
	if c.Checkpoints == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, primeTimeout)
	defer cancel()
	known, err := c.Checkpoints.load(ctx, c.feed.CheckpointName())
	if c.needed() {
		c.report("reading the checkpoint of measured use", err)
	}
	if known == nil {
		return nil
	}
	c.Log.Info("starting from the checkpoint of measured use", "source", c.feed.Source, "nodes", len(known.Nodes), "measured", known.At)
	// A source that has the past will give all of it again.
	if _, keeps := c.source.(archive); !keeps && time.Since(known.At) < c.feed.Window.Duration {
		c.history.Restore(known)
	}
	return known
}

// glance makes do without knowing the pods: whatever runs on a node is in the node's own figure.
func (c *Collector) glance(ctx context.Context) *usage.Statistics {
	ctx, cancel := context.WithTimeout(ctx, primeTimeout)
	defer cancel()
	// Run asks again at once, and reports a failure.
	sample, _ := c.source.sample(ctx, time.Now())
	if sample == nil || len(sample.Nodes) == 0 {
		return nil
	}
	known := &usage.Statistics{At: sample.At, Nodes: map[string]usage.Estimate{}}
	for name, use := range sample.Nodes {
		known.Nodes[name] = usage.Estimate{At: sample.At, Mean: use}
	}
	return known
}

func (c *Collector) tell(statistics *usage.Statistics) {
	for _, estimator := range c.estimators {
		estimator.Measured(statistics)
	}
}

// Run collects until the context ends.
func (c *Collector) Run(ctx context.Context) {
	if !c.needed() {
		if utilwait.PollUntilContextCancel(ctx, time.Second/4, false, func(context.Context) (bool, error) { return c.needed(), nil }) != nil {
			return
		}
		// A standby that has become the leader goes on from its predecessor's history.
		c.restore(ctx)
	}
	interval := c.feed.Interval.Duration
	for retry := firstRetry; ; {
		wait := interval
		if c.collect(ctx) {
			retry = firstRetry
		} else {
			wait, retry = min(retry, interval), min(2*retry, interval)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

func (c *Collector) collect(ctx context.Context) (measured bool) {
	assignments, err := c.Assignments(ctx)
	if err != nil {
		return false
	}
	pastErr := c.catchUp(ctx, assignments)
	sample, err := c.source.sample(ctx, time.Now())
	if ctx.Err() != nil {
		return false
	}
	if sample == nil {
		c.report(measuring, err)
		return false
	}
	// The questions may have taken long.
	assignments, stopped := c.Assignments(ctx)
	if stopped != nil {
		return false
	}
	sample.Span = c.feed.Interval.Duration
	c.history.Add(sample, assignments)
	statistics := c.history.Statistics(assignments)
	if measured = len(statistics.Nodes) > 0; !measured && err == nil && len(assignments.Nodes) > 0 {
		err = errors.New("the source has figures for none of the cluster's nodes")
	}
	c.report(measuring, errors.Join(err, pastErr))
	if measured {
		c.Apply(func() { c.tell(statistics) })
		c.save(ctx, statistics)
	}
	return measured
}

// catchUp fetches what is missing of the window, at a start or after an outage.
func (c *Collector) catchUp(ctx context.Context, assignments *usage.Assignments) error {
	source, keeps := c.source.(archive)
	from := assignments.At.Add(-c.feed.Window.Duration)
	if last := c.history.Last(); last.After(from) {
		from = last
	}
	if !keeps || assignments.At.Sub(from) < 3*c.feed.Resolution() {
		return nil
	}
	pods := 0
	for _, node := range assignments.Nodes {
		pods += len(node.Pods)
	}
	return source.past(ctx, from, assignments.At, pods, func(sample *usage.Sample) { c.history.Add(sample, assignments) })
}

func (c *Collector) save(ctx context.Context, statistics *usage.Statistics) {
	every := min(checkpointEvery*c.feed.Interval.Duration, usage.MaxAge/3)
	if c.Checkpoints == nil || !c.Checkpoints.MayWrite() || time.Since(c.saved) < every {
		return
	}
	c.saved = time.Now()
	if err := c.Checkpoints.save(ctx, c.feed.CheckpointName(), statistics); ctx.Err() == nil {
		c.report("writing the checkpoint of measured use", err)
	}
}

const measuring = "measuring use"

// report logs each change in how a job goes, and the first measurement.
func (c *Collector) report(job string, err error) {
	complaint := ""
	if err != nil {
		complaint = err.Error()
	}
	before, known := c.complaints[job]
	switch c.complaints[job] = complaint; {
	case known && before == complaint, !known && err == nil && job != measuring:
	case err != nil:
		c.Log.Warn(job+" failed; scheduling goes on", "source", c.feed.Source, "error", err)
	default:
		c.Log.Info(job+" works", "source", c.feed.Source)
	}
}

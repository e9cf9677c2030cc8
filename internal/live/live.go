// Package live is berth as a running scheduler. It alone writes to the API server.
//
// One goroutine, the loop, owns the model. It runs the tasks that watches and finished writes
// have posted, makes a plan, and hands the plan's parts to the packages below, which do the writing.
// Of this package, only plan.go and model.go know the engine.
package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/kube"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/live/bind"
	"github.com/berth-scheduler/berth/internal/live/events"
	"github.com/berth-scheduler/berth/internal/live/evictlog"
	"github.com/berth-scheduler/berth/internal/live/latency"
	"github.com/berth-scheduler/berth/internal/live/lease"
	"github.com/berth-scheduler/berth/internal/live/metrics"
	"github.com/berth-scheduler/berth/internal/live/server"
	"github.com/berth-scheduler/berth/internal/live/taskqueue"
	"github.com/berth-scheduler/berth/internal/live/watch"
	"github.com/berth-scheduler/berth/internal/live/web"
	"github.com/berth-scheduler/berth/internal/live/writequeue"
)

const (
	// drainTimeout is how long the writes in flight may take to finish, before an exit or a new configuration.
	drainTimeout = 10 * time.Second
	// flushTimeout is how long status and events may take after that, before an exit.
	flushTimeout = 5 * time.Second
	// maxUnauthorized is how long the API server may refuse the credentials before the run ends.
	maxUnauthorized = time.Minute
	// Few events are sent at once, as a burst of them would slow the API server for the next bind.
	statusWorkers, eventWorkers = 8, 2
)

var (
	errDryRun       = errors.New("a dry run writes nothing")
	errUnauthorized = errors.New("the API server has refused these credentials for a minute")
)

// runner has what lasts as long as the process. What depends on the configuration is in a generation.
type runner struct {
	options Options
	log     *slog.Logger
	started time.Time
	// running ends when this process may no longer write. abort ends it, and so the run.
	running context.Context
	abort   context.CancelCauseFunc

	tasks   *taskqueue.Queue
	clients *apiclient.Clients
	elector *lease.Elector
	watcher *watch.Watcher
	binder  *bind.Binder
	// Events have a queue of their own, so that they never keep status out of a full one.
	statusWrites, eventWrites *writequeue.Queue
	events                    *events.Recorder
	evictionLog               *evictlog.Keeper
	evictionCounts            *evictlog.Counts
	metrics                   *metrics.Metrics
	recent                    web.Recent
	fleet                     *fleet

	// synced is set once the first lists are in the model, and leading while this replica makes the plans.
	synced, leading atomic.Bool
	// evicting is set while evictions wait for a worker.
	evicting atomic.Bool
	// heartbeat is when the loop last ran, in Unix seconds.
	heartbeat atomic.Int64
	loopState
}

// Run schedules until the context ends, and then lets the gangs in flight finish.
func Run(ctx context.Context, options Options) error {
	r, err := newRunner(ctx, options)
	if err != nil {
		return err
	}
	defer r.abort(nil)
	api, err := r.connect(ctx)
	if ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	if options.Listener != nil {
		stop := r.serve(options.Listener)
		defer stop()
	}
	go r.watcher.Run(r.running, api.Served, r.handlerFor(r.current))
	// A replica that cannot see the cluster must not take the lease from one that can.
	if r.await(ctx, r.watcher.WaitForSync) {
		r.synced.Store(true)
		releaseLease, err := r.campaign()
		if err != nil {
			return err
		}
		defer releaseLease()
		r.startWorkers()
		r.schedule(ctx)
		r.finishWrites()
	}
	err = context.Cause(r.running)
	r.abort(nil)
	r.tasks.Wait()
	return err
}

func newRunner(ctx context.Context, options Options) (r *runner, err error) {
	options.Namespace = cmp.Or(options.Namespace, ingest.DefaultNamespace)
	if len(options.Scheduler.Ingest.Schedulers) == 0 {
		options.Scheduler.Ingest.Schedulers = []string{v1alpha1.SchedulerName}
	}
	host, _ := os.Hostname()
	identity := fmt.Sprintf("%.100s_%s", host, rand.String(8))

	r = &runner{options: options, log: options.Log, tasks: taskqueue.New(), loopState: newLoopState()}
	r.running, r.abort = context.WithCancelCause(context.WithoutCancel(ctx))
	r.heartbeat.Store(time.Now().Unix())
	r.metrics = metrics.New(metrics.Sources{
		Leading: r.writing, ReadModel: r.readForMetrics, WriteBacklog: func() int { return r.statusWrites.Len() + r.eventWrites.Len() },
		FailingKinds: func() []string { return r.watcher.Failing() },
	})
	r.elector = &lease.Elector{
		Namespace: options.Lease.Namespace, Name: options.Lease.Name, Identity: identity, OnLost: func() { r.abort(lease.ErrLost) }, Log: r.log,
	}
	r.clients, err = apiclient.New(options.Config, options.QPS, options.Burst, &apiclient.Gate{MayWrite: r.mayWrite, Unauthorized: r.unauthorized, Calls: r.metrics.Calls})
	if err != nil {
		return nil, err
	}
	r.started, r.watcher = time.Now(), watch.New(r.clients, r.log)
	r.binder = bind.New(r.running, bind.Options{
		Client: r.clients.Binds.CoreV1(), Tasks: r.tasks, HasNode: r.watcher.HasNode, OnBound: r.bound, Attempts: r.metrics.Binds, Log: r.log,
	})
	urgentWritesWait := func() bool { return r.binder.Busy() || r.evicting.Load() }
	r.statusWrites, r.eventWrites = writequeue.New(urgentWritesWait, r.log), writequeue.New(urgentWritesWait, r.log)
	r.events = &events.Recorder{Client: r.clients.General.EventsV1(), Queue: r.eventWrites, Instance: identity}
	r.recent.DryRun = options.DryRun
	r.evictionLog = &evictlog.Keeper{
		Log: &r.recent.Evictions, ConfigMaps: r.clients.General.CoreV1(), Dynamic: r.clients.Dynamic, Events: r.events, Writes: r.statusWrites,
		Namespace: options.Namespace, Scheduler: options.Scheduler.Ingest.Schedulers[0], Writing: r.writing, Logger: r.log,
	}
	r.evictionCounts = &evictlog.Counts{
		ConfigMaps: r.clients.General.CoreV1(), Writes: r.statusWrites, Tasks: r.tasks, History: func() *cluster.History { return &r.current.model.Cluster.History },
		Namespace: options.Namespace, Scheduler: options.Scheduler.Ingest.Schedulers[0], Writing: r.writing, Logger: r.log,
	}
	r.fleet = r.newFleet()
	return r, nil
}

// connect learns the cluster's release, on which the first generation depends.
func (r *runner) connect(ctx context.Context) (*kube.API, error) {
	api, err := kube.Connect(ctx, r.clients.Unshared)
	if err != nil {
		return nil, err
	}
	if r.options.Scheduler.Features.Kubernetes, err = api.Version(ctx); err != nil {
		return nil, err
	}
	if r.current, err = r.newGeneration(r.options.Scheduler.Config); err != nil {
		return nil, err
	}
	r.binder.SetModel(r.current.model)
	return api, nil
}

func (r *runner) serve(listener net.Listener) (stop func()) {
	stop = server.Serve(listener, server.Options{
		NotReady: r.notReady, NotHealthy: r.notHealthy, Metrics: r.metrics.Handler(), View: r.view, Recent: &r.recent,
		ExposePage: r.options.ExposePage, Pprof: r.options.Pprof,
	})
	r.log.Info("listening", "address", listener.Addr().String())
	return stop
}

// writing reports whether this replica carries out its plans, which in a dry run it never does. Any goroutine may ask.
func (r *runner) writing() bool { return r.leading.Load() && !r.options.DryRun }

func (r *runner) mayWrite() error {
	if r.options.DryRun {
		return errDryRun
	}
	return r.elector.Check()
}

// unauthorized ends a run whose credentials stay refused. Watches that are open would
// hide that from an idle berth, so discovery is used to keep asking.
func (r *runner) unauthorized(lasted time.Duration) {
	if lasted >= maxUnauthorized {
		r.abort(errUnauthorized)
	}
	r.watcher.Rediscover()
}

// campaign makes this replica the leader as soon as it can be.
func (r *runner) campaign() (release func(), err error) {
	lead := func(ctx context.Context, hadPredecessor bool) {
		if hadPredecessor && r.watcher.CatchUp(ctx) != nil {
			return
		}
		r.tasks.Post(func() { r.leading.Store(true) })
		r.log.Info("scheduling", "identity", r.elector.Identity, "dryRun", r.options.DryRun)
	}
	if r.options.Lease.Name == "" || r.options.DryRun {
		lead(r.running, false)
		return func() {}, nil
	}
	config := rest.CopyConfig(r.clients.Unshared)
	config.Timeout = lease.CallTimeout
	client, err := coordination.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return r.elector.Start(client, lead)
}

func (r *runner) startWorkers() {
	r.tasks.Background(r.binder.Run)
	r.tasks.Background(func() { r.evictionCounts.Run(r.running) })
	r.fleet.start(r.running)
	r.tasks.Background(func() { r.statusWrites.Run(r.running, statusWorkers) })
	r.tasks.Background(func() { r.eventWrites.Run(r.running, eventWorkers) })
	r.tasks.Background(func() { r.evictionLog.Run(r.running) })
	if r.options.Listener != nil {
		r.tasks.Background(func() { r.recent.Contact.Run(r.running, r.clients.Probe.Resource(objects.Node.At("v1"))) })
	}
	if r.options.Reload != nil {
		r.tasks.Background(func() { wait.UntilWithContext(r.running, r.readConfiguration, reloadInterval) })
	}
	if r.options.Edge.Goldpinger != nil {
		r.tasks.Background(r.collectLatencies)
	}
	r.current.startCollectors(r.running, r.tasks)
}

// collectLatencies copies Goldpinger's round trips into NodeLatencies, from when this replica leads.
func (r *runner) collectLatencies() {
	_ = wait.PollUntilContextCancel(r.running, tickInterval/10, true, func(context.Context) (bool, error) { return r.writing(), nil })
	collector := &latency.Goldpinger{URL: r.options.Edge.Goldpinger, Client: r.clients.General, Dynamic: r.clients.Dynamic, Log: r.log}
	wait.UntilWithContext(r.running, func(ctx context.Context) {
		if err := collector.Collect(ctx); err != nil && ctx.Err() == nil {
			r.log.Warn("Goldpinger's round trips were not collected", "error", err)
		}
	}, r.options.Edge.GoldpingerEvery)
}

func (r *runner) bound(p *bind.Placement) {
	r.events.Scheduled(p.Pod, p.Node)
	r.log.Debug("bound", "pod", p.Pod.String(), "node", p.Node)
	r.metrics.PodWait.Observe(max(0, time.Since(p.Created).Seconds()))
}

// finishWrites lets the binds that have begun end, so that no gang is left half bound.
func (r *runner) finishWrites() {
	r.paused = true
	r.binder.Stop()
	ctx, cancel := context.WithTimeout(r.running, drainTimeout)
	defer cancel()
	r.loopUntil(ctx, func() bool { return r.binder.Idle() && !r.binder.Retrying() && r.current.idle() })
	ctx, cancel = context.WithTimeout(r.running, flushTimeout)
	defer cancel()
	r.fleet.closeAccounts(ctx)
	r.evictionLog.Flush(ctx)
	r.statusWrites.Flush(ctx)
	r.eventWrites.Flush(ctx)
}

// Package live is berth as a running scheduler. It alone writes to the API server.
//
// One goroutine, the loop, owns the model. Watches and finished writes post
// functions to it, and it hands writes to workers, so nothing here locks the model.
package live

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/kube"
	"github.com/berth-scheduler/berth/internal/live/web"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

const (
	// tick is how often the loop looks at what only time changes.
	tick = time.Second
	// backlogNap lets events gather while the workers have plenty, to save a cycle for each.
	backlogNap = 5 * time.Millisecond
	// callTimeout is how long any one write may take.
	callTimeout = 30 * time.Second
	// drainTimeout is how long writes in flight may take to finish after a signal,
	// and flushTimeout how long status and events may take after that.
	drainTimeout = 10 * time.Second
	flushTimeout = 5 * time.Second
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
	GPUs   GPUOptions
	Edge   EdgeOptions
	// Listener, if set, serves health and metrics to all, and the rest to this host.
	Listener net.Listener
	// ExposePage serves the page to all. Pprof serves Go's profiles, to this host only.
	ExposePage, Pprof bool
	Log               *slog.Logger
}

// runner is one run of the scheduler.
type runner struct {
	*scheduler.Scheduler
	clients
	options  Options
	log      *slog.Logger
	instance string

	inbox   inbox
	watches *watches
	binder  binder
	evictor evictor
	writer  *writer
	teller  teller
	status  statuses
	shadow  shadow
	duties  duties
	metrics *metrics
	recent  web.Recent

	// writes ends when this process may no longer write, and abort ends it and the run.
	writes  context.Context
	abort   context.CancelCauseFunc
	workers sync.WaitGroup
	leading atomic.Bool
	// termEnds, if set, is when the lease must be taken as lost unless it is renewed.
	termEnds atomic.Pointer[time.Time]
	// paused holds cycles back, before an exit or a new configuration.
	paused bool
	// next is a scheduler with a new configuration, about to take over.
	next                              *reconfigured
	cycleStart, gatherUntil, forgotAt time.Time
	// heartbeat is when the loop last came round, in Unix seconds.
	heartbeat atomic.Int64
}

// Run schedules until the context ends, and then lets the gangs in flight finish.
func Run(ctx context.Context, options Options) error {
	r, err := newRunner(ctx, options)
	if err != nil {
		return err
	}
	defer r.abort(nil)
	api, err := kube.Connect(ctx, r.unlimited)
	if ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	if options.Listener != nil {
		defer r.serve(options.Listener)()
	}
	r.watches.start(r.writes, api)
	// A replica that cannot see the cluster must not take the lease from one that can.
	if r.loopUntil(ctx, r.watches.synced) {
		r.watches.once.Store(true)
		resign, err := r.campaign()
		if err != nil {
			return err
		}
		defer resign()
		r.startWorkers()
		for r.loopUntil(ctx, func() bool { return r.next != nil }) {
			if !r.reconfigure(ctx) {
				break
			}
		}
		r.finishWrites()
	}
	err = context.Cause(r.writes)
	r.abort(nil)
	r.workers.Wait()
	return err
}

func newRunner(ctx context.Context, options Options) (r *runner, err error) {
	options.Namespace = cmp.Or(options.Namespace, ingest.DefaultNamespace)
	r = &runner{options: options, log: options.Log, inbox: inbox{wake: make(chan struct{}, 1)}, instance: identity()}
	r.heartbeat.Store(time.Now().Unix())
	r.metrics = newMetrics(r)
	if r.clients, err = newClients(r); err != nil {
		return nil, err
	}
	o := &r.options.Scheduler
	if len(o.Ingest.Schedulers) == 0 {
		o.Ingest.Schedulers = []string{v1alpha1.SchedulerName}
	}
	o.Ingest.AwaitOwners, o.Ingest.Namespace, o.Client = true, options.Namespace, r.binds
	o.Elapsed = func() time.Duration { return time.Since(r.cycleStart) }
	if r.Scheduler, err = scheduler.New(*o); err != nil {
		return nil, err
	}
	r.writes, r.abort = context.WithCancelCause(context.WithoutCancel(ctx))
	r.watches, r.binder, r.evictor, r.writer = newWatches(r), newBinder(r), newEvictor(r), newWriter(r)
	r.teller, r.status, r.shadow = newTeller(r), newStatuses(r, o.Config.Batch), newShadow(r)
	r.duties = newDuties(r)
	return r, nil
}

func (r *runner) startWorkers() {
	for range bindWorkers {
		r.workers.Go(r.binder.work)
	}
	for range choreWorkers {
		r.workers.Go(r.writer.work)
	}
	if r.options.Reload != nil {
		options := r.options.Scheduler
		r.workers.Go(func() { r.followConfiguration(options) })
	}
	r.startBackgrounds()
}

// loopUntil runs the loop. It reports whether done, and not the end of the run, stopped it.
func (r *runner) loopUntil(ctx context.Context, done func() bool) bool {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for ticked := false; ; {
		// Asked first, so that whatever made it true is drained too.
		finished := done()
		r.inbox.drain()
		r.step(ticked)
		if finished {
			return true
		} else if done() {
			r.inbox.nudge()
		} else if r.binder.backlog.Load() {
			sleep(ctx, backlogNap)
		}
		select {
		case <-ctx.Done():
			return false
		case <-r.writes.Done():
			return false
		case <-r.inbox.wake:
			ticked = false
		case <-ticker.C:
			ticked = true
		}
	}
}

func (r *runner) step(ticked bool) {
	now := time.Now()
	r.heartbeat.Store(now.Unix())
	switch {
	case !r.watches.once.Load():
		// A pod that is seen before its node or its owner would be worked out twice.
	case !r.leading.Load():
		r.Store.Sync()
		r.Engine.Observe(now)
	case r.paused || r.gathering(now):
		r.Store.Sync()
	default:
		r.cycle(now, ticked)
	}
	if r.leads() {
		if r.binder.dispatch(); ticked {
			r.status.flush(now)
			r.binder.forgetGoneGangs()
		}
	}
	if now.Sub(r.forgotAt) >= time.Minute {
		r.forgotAt = now
		ingest.ForgetRecent()
	}
	for _, warning := range r.Cluster.TakeWarnings() {
		r.teller.warn(now, warning)
	}
}

// gathering holds cycles back for a planner's window, so that pods that come together are planned together.
func (r *runner) gathering(now time.Time) bool {
	if window := r.Engine.Window(); window > 0 && r.gatherUntil.IsZero() {
		r.gatherUntil = now.Add(window)
		time.AfterFunc(window, r.inbox.nudge)
	}
	if now.Before(r.gatherUntil) {
		return true
	}
	r.gatherUntil = time.Time{}
	return false
}

func (r *runner) cycle(now time.Time, ticked bool) {
	var result *engine.Result
	r.cycleStart = now
	r.Cycle(now, func(made *engine.Result) {
		result = made
		if r.recent.Planned(r.Scheduler, result); r.options.DryRun {
			r.shadow.apply(now, result)
		} else {
			r.apply(now, result)
		}
	})
	if r.metrics.cycled(now); result.Unfinished {
		r.inbox.nudge()
	}
	if !r.options.DryRun {
		for _, follower := range r.duties.cycleFollowers {
			follower.afterCycle(now, result, ticked)
		}
	}
}

// apply starts the writes that a plan calls for.
func (r *runner) apply(now time.Time, result *engine.Result) {
	for _, d := range result.Decisions {
		switch {
		case len(d.Evictions) > 0:
			r.evictor.start(now, d)
		case d.Pods[0].State == fw.Placed:
			r.binder.add(d)
		default:
			for _, pod := range d.Pods {
				r.teller.tell(now, pod)
			}
		}
	}
	for _, pod := range result.Pending {
		r.teller.tell(now, pod)
		r.watches.hurryFor(pod)
	}
	r.status.note(now, result)
}

// quiesce stops whatever holds on to the model from off the loop, but for the binds that have begun.
func (r *runner) quiesce() (quiet func() bool) {
	r.paused = true
	r.binder.interrupt()
	r.duties.stop()
	return func() bool { return r.binder.preparing == 0 && r.evictor.running == 0 && r.duties.running == 0 }
}

// finishWrites lets the binds that have begun end, so that no gang is left half bound.
func (r *runner) finishWrites() {
	quiet := r.quiesce()
	r.binder.stop()
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	r.loopUntil(ctx, func() bool { return quiet() && r.binder.idle() })
	ctx, cancel = context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	r.writer.awaitEmpty(ctx)
}

// call gives one write its time limit.
func (r *runner) call(write func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(r.writes, callTimeout)
	defer cancel()
	return write(ctx)
}

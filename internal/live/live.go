// Package live is berth as a running scheduler. It alone writes to the API server.
//
// One goroutine, the loop, owns the model. Watches and finished writes post
// functions to it, and it hands writes to workers, so nothing here locks the model.
package live

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/kube"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

const (
	// tick is how often the loop looks at what only time changes.
	tick = time.Second
	// callTimeout is how long any one write may take.
	callTimeout = 30 * time.Second
	// drainTimeout is how long writes in flight may take to finish after a signal.
	drainTimeout = 10 * time.Second
)

// Options configure Run.
type Options struct {
	Scheduler scheduler.Options
	Config    *rest.Config
	// QPS and Burst limit binds and, separately, all other writes.
	QPS   float32
	Burst int
	// Lease, if it has a name, is the leader election to take part in.
	Lease Lease
	// Namespace is berth's own, where it keeps its pods and checkpoints.
	Namespace string
	// DryRun decides as usual and writes nothing.
	DryRun bool
	Edge   EdgeOptions
	// Listener, if set, serves the health routes.
	Listener net.Listener
	Log      *slog.Logger
}

// runner is one run of the scheduler.
type runner struct {
	*scheduler.Scheduler
	options Options
	log     *slog.Logger
	// config is for duties that need a client of their own. It has the rate limit of chores.
	config *rest.Config
	// binds and chores have rate limits of their own, so that status never delays a bind.
	binds, chores kubernetes.Interface
	dynamic       dynamic.Interface
	instance      string

	inbox   inbox
	watches *watches
	binder  binder
	evictor evictor
	writer  *writer
	teller  teller
	status  statuses
	duties  duties

	// writes ends when this process may no longer write.
	writes                  context.Context
	workers                 sync.WaitGroup
	leading                 atomic.Bool
	cycleStart, gatherUntil time.Time
	// heartbeat is when the loop last came round, in Unix seconds.
	heartbeat atomic.Int64
}

// inbox is the loop's queue of things to do.
type inbox struct {
	mu    sync.Mutex
	tasks []func()
	wake  chan struct{}
}

func (in *inbox) post(task func()) {
	in.mu.Lock()
	in.tasks = append(in.tasks, task)
	in.mu.Unlock()
	select {
	case in.wake <- struct{}{}:
	default:
	}
}

func (in *inbox) drain() {
	in.mu.Lock()
	tasks := in.tasks
	in.tasks = nil
	in.mu.Unlock()
	for _, task := range tasks {
		task()
	}
}

// ErrLostLeadership ends a run whose lease another replica has taken.
var ErrLostLeadership = errors.New("lost the lease to another replica, or could not renew it")

// Run schedules until the context ends, and then lets the gangs in flight finish.
func Run(ctx context.Context, options Options) error {
	api, err := kube.Connect(ctx, options.Config)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	r, err := newRunner(options, api)
	if err != nil {
		return err
	}
	writes, stopWrites := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stopWrites(nil)
	r.writes = writes
	if options.Listener != nil {
		defer r.serveHealth(options.Listener)()
	}
	if err := r.watches.start(writes); err != nil {
		return unlessStopped(ctx, err)
	}
	// A replica that cannot see the cluster must not take the lease from one that can.
	if r.loopUntil(ctx, r.watches.synced) {
		r.watches.once.Store(true)
		resign, err := r.campaign(options, func() { stopWrites(ErrLostLeadership) })
		if err != nil {
			return err
		}
		defer resign()
		r.startWorkers()
		r.loopUntil(ctx, func() bool { return false })
		r.finishWrites()
	}
	err = context.Cause(writes)
	stopWrites(nil)
	r.workers.Wait()
	return err
}

func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func newRunner(options Options, api *kube.API) (*runner, error) {
	r := &runner{options: options, log: options.Log, inbox: inbox{wake: make(chan struct{}, 1)}, instance: identity()}
	r.heartbeat.Store(time.Now().Unix())
	limited := func() *rest.Config {
		config := rest.CopyConfig(options.Config)
		config.ContentType = runtime.ContentTypeProtobuf
		config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
		config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(options.QPS, options.Burst)
		return config
	}
	var errs [5]error
	var metadataClient metadata.Interface
	chores := limited()
	r.config = chores
	r.binds, errs[0] = kubernetes.NewForConfig(limited())
	r.chores, errs[1] = kubernetes.NewForConfig(chores)
	r.dynamic, errs[2] = dynamic.NewForConfig(chores)
	metadataClient, errs[3] = metadata.NewForConfig(chores)

	o := options.Scheduler
	if len(o.Ingest.Schedulers) == 0 {
		o.Ingest.Schedulers = []string{v1alpha1.SchedulerName}
	}
	o.Ingest.AwaitOwners, o.Client = true, r.binds
	o.Elapsed = func() time.Duration { return time.Since(r.cycleStart) }
	r.Scheduler, errs[4] = scheduler.New(o)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	r.watches = newWatches(r, api, metadataClient)
	r.binder, r.evictor, r.writer = newBinder(r), newEvictor(r), newWriter(r)
	r.teller, r.status = newTeller(r), newStatuses(r, o.Config.Batch)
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
	for _, b := range r.duties.backgrounds {
		r.workers.Go(func() { b.run(r.writes) })
	}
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
	if r.leading.Load() && r.gathering(now) {
		r.Store.Sync()
		r.binder.dispatch()
	} else if r.leading.Load() {
		r.cycleStart = now
		var result *engine.Result
		r.Cycle(now, func(made *engine.Result) {
			result = made
			r.apply(now, result)
		})
		for _, follower := range r.duties.cycleFollowers {
			follower.afterCycle(now, result, ticked)
		}
		r.binder.dispatch()
	} else if r.watches.once.Load() {
		// Not before: a pod that is seen before its node or its owner would be worked out twice.
		r.Store.Sync()
		r.Engine.Observe(now)
	}
	if r.leading.Load() && ticked {
		r.status.flush(now)
		r.binder.forgetGoneGangs()
	}
	for _, warning := range r.Cluster.TakeWarnings() {
		r.teller.warn(now, warning)
	}
}

// gathering holds cycles back for a planner's window, so that pods that come together are planned together.
func (r *runner) gathering(now time.Time) bool {
	if window := r.Engine.Window(); window > 0 && r.gatherUntil.IsZero() {
		r.gatherUntil = now.Add(window)
		time.AfterFunc(window, func() { r.inbox.post(func() {}) })
	}
	if now.Before(r.gatherUntil) {
		return true
	}
	r.gatherUntil = time.Time{}
	return false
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
		if pod.Wait.Reason == fw.NoQueue || pod.Wait.Reason == fw.GangIncomplete || pod.Wait.Reason == fw.Topology {
			r.watches.hurry(pod)
		}
	}
	r.status.note(now, result)
	if result.Unfinished {
		r.inbox.post(func() {})
	}
}

// finishWrites lets the binds that have begun end, so that no gang is left half bound.
func (r *runner) finishWrites() {
	r.leading.Store(false)
	r.binder.stop()
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	r.loopUntil(ctx, func() bool { return r.binder.idle() && r.evictor.running == 0 })
	ctx, cancel = context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	r.writer.awaitEmpty(ctx)
}

// call gives one write its time limit.
func (r *runner) call(write func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(r.writes, callTimeout)
	defer cancel()
	return write(ctx)
}

package live

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/input/usage"
	"github.com/berth-scheduler/berth/internal/live/accounts"
	"github.com/berth-scheduler/berth/internal/live/advise"
	"github.com/berth-scheduler/berth/internal/live/bind"
	"github.com/berth-scheduler/berth/internal/live/collect"
	"github.com/berth-scheduler/berth/internal/live/evict"
	"github.com/berth-scheduler/berth/internal/live/gpu"
	"github.com/berth-scheduler/berth/internal/live/placeholder"
	"github.com/berth-scheduler/berth/internal/live/status"
	"github.com/berth-scheduler/berth/internal/live/taskqueue"
	"github.com/berth-scheduler/berth/internal/panics"
	"github.com/berth-scheduler/berth/internal/policy/overload"
)

// generation is the model of one configuration, and everything that points into it.
// A new configuration gets a new generation. Its methods are for the loop only.
type generation struct {
	model *model
	// binder is shared by all generations.
	binder       *bind.Binder
	evictor      *evict.Evictor
	pods         *status.PodWriter
	gangs        *status.GangWriter
	queues       *status.QueueWriter
	fleet        *status.FleetWriter
	gpus         *gpu.Controller
	placeholders *placeholder.Controller
	advisor      *advise.Advisor
	// volcano is nil unless berth stands in for Volcano.
	volcano *status.VolcanoAdmitter
	// dryRun, if set, takes the place of all those that write.
	dryRun *dryRun

	collectors     []*collect.Collector
	stopCollectors context.CancelFunc
	// missingObjects are the pods that wait for an object that berth does not see.
	missingObjects sets.Set[types.UID]
	// asked has the objects that the API server has been asked about, and when to ask again.
	asked map[objects.Ref]time.Time
	// reoptimizeEvery is 0 if running pods are never moved for their backups' sake.
	reoptimizeEvery time.Duration
	lastReoptimize  time.Time
}

// newGeneration returns one with an empty model. It may be called off the loop, and may take seconds.
func (r *runner) newGeneration(config *v1alpha1.Configuration) (*generation, error) {
	options, namespace := r.options.Scheduler, r.options.Namespace
	options.Config, options.Client = config, r.watcher.ClaimsAsServed(r.clients.Binds)
	options.Ingest.AwaitOwners, options.Ingest.Namespace = true, namespace
	if !r.options.DryRun {
		options.Ingest.RecordsSince = r.started
	}
	m, err := newModel(options)
	if err != nil {
		return nil, err
	}
	g := &generation{model: m, binder: r.binder, missingObjects: sets.Set[types.UID]{}, reoptimizeEvery: r.options.Edge.ReoptimizeEvery}
	urgent, general := r.clients.Binds.CoreV1(), r.clients.General.CoreV1()
	g.evictor = evict.New(r.running, evict.Options{Client: urgent, Tasks: r.tasks, OnEvicted: r.evicted, Evictions: r.metrics.Evictions, Log: r.log})
	g.pods = status.NewPodWriter(status.PodOptions{
		Client: general, Writes: r.statusWrites, Tasks: r.tasks, Store: m.Store, Waiting: m.waitingOf, OnNewReason: r.events.FailedScheduling,
	})
	statusOptions := status.Options{Client: r.clients.Dynamic, Writes: r.statusWrites, Tasks: r.tasks, Store: m.Store, Cluster: m.Cluster}
	g.gangs = status.NewGangWriter(statusOptions, m.waitingOf)
	g.queues = status.NewQueueWriter(statusOptions, config.Batch.UsageHalfLife.Duration)
	g.fleet = status.NewFleetWriter(statusOptions)
	g.gpus = gpu.New(r.running, gpu.Options{
		Pods: r.options.GPUs, Namespace: namespace, Client: r.clients.Binds, Tasks: r.tasks, Cluster: m.Cluster, Store: m.Store, Zones: m.NUMA.RecordsFor, Log: r.log,
		Settling: func(node string) bool { return g.placeholders.Settling(node) },
		Evict: func(victim evict.Victim) {
			g.evictor.Start(evict.Request{Victims: []evict.Victim{withRecord(m.Store, victim)}}, func(*evict.Failure) {})
		},
	})
	m.gpus = g.gpus
	g.placeholders = placeholder.New(r.running, placeholder.Options{
		Pods: r.options.Edge.Placeholders, Namespace: namespace, Scheduler: options.Ingest.Schedulers[0],
		Client: general, Writes: r.statusWrites, Tasks: r.tasks, Cluster: m.Cluster, Store: m.Store, Zones: m.NUMA.RecordsFor, GPUsBusy: g.gpus.Busy, Log: r.log,
	})
	if slices.Contains(options.Ingest.Schedulers, "volcano") {
		g.volcano = status.NewVolcanoAdmitter(statusOptions)
	}
	g.advisor = advise.New(&r.recent.Evictions)
	if r.options.DryRun {
		g.dryRun = newDryRun(m, r.metrics, &r.recent, r.log)
	} else {
		g.advisor.Writer = &advise.Writer{Client: general, Writes: r.eventWrites, Events: r.events}
	}
	g.collectors = r.newCollectors(m)
	return g, nil
}

// newCollectors returns those that measure use. A standby runs them too, so that it takes over with a history of its own.
func (r *runner) newCollectors(m *model) []*collect.Collector {
	collectors, err := collect.For(overload.Estimators(m.Policies), collect.Options{
		Config: r.clients.Config, Log: r.log, Apply: r.tasks.Post,
		Checkpoints: &collect.Checkpoints{Client: r.clients.General, Namespace: r.options.Namespace, MayWrite: r.writing},
		Assignments: func(ctx context.Context) (assignments *usage.Assignments, err error) {
			err = r.tasks.Call(ctx, func() {
				m.Store.Sync()
				assignments = usage.AssignmentsOf(m.Cluster, time.Now())
			})
			return assignments, err
		},
	})
	if err != nil {
		r.log.Error("use cannot be measured; scheduling goes on", "error", err)
	}
	for _, collector := range collectors {
		collector.Prime(r.running)
	}
	return collectors
}

func (r *runner) evicted(victim evict.Victim) {
	r.events.Preempted(victim.Pod, victim.Record.Why)
	r.recent.Evictions.Add(time.Now(), victim.Record)
	if victim.Record.LostGPUSeconds > 0 {
		r.fleet.book.Keeper.Lose(accounts.Key{Queue: victim.Cause.VictimQueue, Namespace: victim.Pod.Namespace, Model: victim.GPUModel}, victim.Record.LostGPUSeconds)
	}
}

func (g *generation) startCollectors(ctx context.Context, tasks *taskqueue.Queue) {
	ctx, g.stopCollectors = context.WithCancel(ctx)
	for _, collector := range g.collectors {
		tasks.Background(func() { collector.Run(ctx) })
	}
}

// objectChanged takes an event of the watch. A pod reaches the model at the next Sync.
func (g *generation) objectChanged(o objects.Object, deleted bool) {
	update := g.model.Store.Set
	if deleted {
		update = g.model.Store.Delete
		g.gangs.Forget(o.Ref())
		g.queues.Forget(o.Ref())
	}
	if caught := panics.Catch(func() { update(o) }); caught != nil {
		g.model.warn(o.ID(), caught)
	}
	if g.volcano != nil {
		g.volcano.ObjectChanged(o, deleted)
	}
	g.fleet.ObjectChanged(o, deleted)
	pod, isPod := o.Object.(*ingest.Pod)
	if !isPod {
		return
	}
	g.pods.Forget(pod.UID)
	g.gpus.PodChanged(pod, deleted)
	g.placeholders.PodChanged(pod, deleted)
	if deleted || !pod.Waits() {
		g.missingObjects.Delete(pod.UID)
	}
	if deleted && g.dryRun != nil {
		g.dryRun.forget(pod.UID)
	}
}

// tick does what only time brings about, and the writes that are gathered for a second.
func (g *generation) tick(now time.Time) {
	if g.dryRun != nil {
		g.dryRun.expire(now)
		return
	}
	g.model.catch("Pods", func() { g.pods.RetryDropped(now) })
	g.model.catch("PodGroups", func() { g.gangs.Flush(now) })
	g.model.catch("Queues", func() { g.queues.Flush(now) })
	g.gpus.Resync(now)
	if g.lastReoptimize.IsZero() {
		g.lastReoptimize = now
	}
	if g.reoptimizeEvery > 0 && now.Sub(g.lastReoptimize) >= g.reoptimizeEvery && g.model.mayReoptimize() {
		g.model.requestReoptimize()
		g.lastReoptimize = now
	}
}

// writeFleetStatus takes the measured watts of each node's GPUs.
func (g *generation) writeFleetStatus(now time.Time, measured map[string]float64) {
	g.model.catch("Maintenances and PowerBudgets", func() {
		budgets := g.model.PowerBudgets.Usages(measured)
		g.fleet.Flush(now, g.model.Maintenance.Windows(), budgets)
		for _, u := range budgets {
			if c := meta.FindStatusCondition(u.Conditions, v1alpha1.ConditionModelTooLow); c != nil && c.Status == metav1.ConditionTrue {
				g.model.Cluster.Warn("PowerBudget/"+u.Name, c.Message)
			}
		}
	})
}

// reconcile starts the writes that follow from events, with or without a cycle.
func (g *generation) reconcile(now time.Time) {
	if g.dryRun != nil {
		return
	}
	g.model.catch("GPU reservations", func() { g.gpus.Reconcile(now) })
	if g.volcano != nil {
		g.volcano.Flush()
	}
}

// idle reports whether none of the generation's own calls is under way.
func (g *generation) idle() bool { return g.evictor.Idle() && g.gpus.Idle() && g.placeholders.Idle() }

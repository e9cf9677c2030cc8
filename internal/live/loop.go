package live

import (
	"context"
	"fmt"
	"time"

	utilcache "k8s.io/apimachinery/pkg/util/cache"

	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/live/metrics"
	"github.com/berth-scheduler/berth/internal/live/watch"
	"github.com/berth-scheduler/berth/internal/panics"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

const (
	// tickInterval is how often the loop looks at what only time changes.
	tickInterval = time.Second
	// busyPause lets events gather while the binder has plenty to do, which saves a cycle for each.
	busyPause = 5 * time.Millisecond
	// While evictions queue up, each cycle goes over all the room that is promised. The loop then rests so many times as long as it has worked.
	evictingRest     = 8
	maxEvictingPause = 200 * time.Millisecond
	// unhealthyAfter is how long the loop may be silent before the process counts as unhealthy.
	unhealthyAfter = 5 * time.Minute
	// scrapeTimeout is how long a scrape waits for the loop before it goes without the model's gauges.
	scrapeTimeout = 5 * time.Second
	// A warning that was logged is not logged again for warningInterval. At most maxWarnings are remembered.
	warningInterval = 10 * time.Minute
	maxWarnings     = 10_000
)

// loopState is the part of a runner that only the loop touches.
type loopState struct {
	// next, if set, has a new configuration and is about to take over.
	current, next *generation
	// paused holds cycles back, before an exit or a new configuration.
	paused bool
	ticks  <-chan time.Time
	// batchEnd is when the batch window that is open ends.
	batchEnd    time.Time
	lastCleanUp time.Time
	warned      *utilcache.LRUExpireCache
}

func newLoopState() loopState {
	return loopState{ticks: time.Tick(tickInterval), warned: utilcache.NewLRUExpireCache(maxWarnings)}
}

// schedule runs the loop with one configuration after another, until the run ends.
func (r *runner) schedule(ctx context.Context) {
	for r.loopUntil(ctx, func() bool { return r.next != nil }) && r.reload(ctx) {
	}
}

// loopUntil runs the loop. It returns true once done does, and false if the context or the run ends first.
func (r *runner) loopUntil(ctx context.Context, done func() bool) bool {
	for ticked := false; ; {
		r.tasks.RunPending()
		start := time.Now()
		r.runOnce(start, ticked)
		r.evicting.Store(r.current.evictor.Busy())
		if done() {
			return true
		}
		if r.evicting.Load() {
			time.Sleep(min(evictingRest*time.Since(start), maxEvictingPause))
		} else if r.binder.Busy() {
			time.Sleep(busyPause)
		}
		select {
		case <-ctx.Done():
			return false
		case <-r.running.Done():
			return false
		case <-r.tasks.Ready():
			ticked = false
		case <-r.ticks:
			ticked = true
		}
	}
}

// await runs work off the loop, and the loop meanwhile. It reports whether the work succeeded. If not, the run is ending.
func (r *runner) await(ctx context.Context, work func(context.Context) error) bool {
	var err error
	ended := false
	r.tasks.Go(func() { err = work(r.running) }, func() { ended = true })
	if !r.loopUntil(ctx, func() bool { return ended }) {
		return false
	}
	if err != nil {
		r.abort(err)
	}
	return err == nil
}

// runOnce is one turn of the loop.
func (r *runner) runOnce(now time.Time, ticked bool) {
	r.heartbeat.Store(now.Unix())
	// A pod that is seen before its node or its owner would be worked out twice.
	if !r.synced.Load() {
		return
	}
	g := r.current
	g.model.Store.Sync()
	switch {
	case !r.leading.Load():
		g.model.observe(now)
	case !r.paused:
		if !r.batching(now) {
			r.cycle(now)
		}
		// These do not wait for a cycle, as a batch window may hold cycles back at every tick.
		if ticked {
			g.tick(now)
		}
		g.reconcile(now)
	}
	if ticked {
		r.askAboutMissing(now)
	}
	r.binder.Dispatch()
	r.fleet.observe(now)
	if ticked && !r.paused && r.writing() {
		g.writeFleetStatus(now, r.recent.GPUWatts)
	}
	r.watcher.SetEager(len(g.missingObjects) > 0)
	r.logWarnings()
	if now.Sub(r.lastCleanUp) >= time.Minute {
		r.lastCleanUp = now
		r.binder.ForgetOldFailures()
	}
}

// batching holds cycles back for a planner's window, so that pods that come together are planned together.
func (r *runner) batching(now time.Time) bool {
	if window := r.current.model.batchWindow(); window > 0 && r.batchEnd.IsZero() {
		r.batchEnd = now.Add(window)
		time.AfterFunc(window, r.tasks.Wake)
	}
	if now.Before(r.batchEnd) {
		return true
	}
	r.batchEnd = time.Time{}
	return false
}

// cycle makes a plan, and starts to carry it out.
func (r *runner) cycle(now time.Time) {
	p := r.current.model.cycle(now, &r.recent, r.current.advisor)
	r.current.apply(now, p)
	r.metrics.CycleEnded(now)
	r.metrics.MissedWakeUps.Add(float64(p.missedWakeUps))
	if p.unfinished {
		r.tasks.Wake()
	}
}

// handlerFor passes the watch's events to a generation, on the loop.
func (r *runner) handlerFor(g *generation) watch.Handler {
	return func(o objects.Object, deleted bool) {
		r.tasks.Post(func() {
			if pod, isPod := o.Object.(*ingest.Pod); isPod && !deleted {
				r.countKubeletRefusal(g.model.Store, pod)
			}
			if o.Kind == objects.Pod {
				r.fleet.book.PodChanged(o.GetNamespace(), o.GetName())
			}
			g.objectChanged(o, deleted)
		})
	}
}

// countKubeletRefusal must see a pod before the store does. At the bind, the API server knows nothing of such a refusal.
func (r *runner) countKubeletRefusal(store *ingest.Store, pod *ingest.Pod) {
	if !metrics.IsKubeletRefusal(pod.FailedWith) || !r.writing() || !store.Serves(pod) {
		return
	}
	if before, _ := store.Pod(pod.Namespace, pod.Name); before != nil && before.FailedWith != pod.FailedWith {
		r.metrics.KubeletRefused(pod.FailedWith)
		r.log.Warn("a kubelet refused a pod", "pod", pod.Namespace+"/"+pod.Name, "node", pod.Node, "reason", pod.FailedWith)
	}
}

func (r *runner) logWarnings() {
	var fresh []cluster.Warning
	for _, warning := range r.current.model.Cluster.TakeWarnings() {
		if _, logged := r.warned.Get(warning); !logged {
			r.warned.Add(warning, struct{}{}, warningInterval)
			fresh = append(fresh, warning)
		}
	}
	for _, warning := range cluster.FoldWarnings(fresh) {
		r.log.Warn(warning.Message, "object", warning.Object)
	}
}

// view lets another goroutine read the model. A reader's panic fails its own request, and not the scheduler.
func (r *runner) view(ctx context.Context, read func(*scheduler.Scheduler)) error {
	if !r.synced.Load() {
		return fmt.Errorf("it is starting: %s", r.notReady())
	}
	var caught *panics.Error
	err := r.tasks.Call(ctx, func() { caught = r.current.model.read(read) })
	if caught != nil {
		r.log.Error("a request failed", "error", caught.Report())
		return caught
	}
	return err
}

func (r *runner) readForMetrics(read func(metrics.Model)) {
	if !r.leading.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(r.running, scrapeTimeout)
	defer cancel()
	_ = r.view(ctx, func(*scheduler.Scheduler) { read(r.current.model.forMetrics()) })
}

func (r *runner) notReady() string {
	problem := r.watcher.Problem()
	if problem == "" && !r.synced.Load() {
		return "still reading the lists"
	} else if since := r.recent.Contact.LostSince(); problem == "" && !since.IsZero() {
		return "the API server has not answered for " + time.Since(since).Round(time.Second).String()
	}
	return problem
}

func (r *runner) notHealthy() string {
	if silent := time.Since(time.Unix(r.heartbeat.Load(), 0)); silent > unhealthyAfter {
		return "no cycle has finished for " + silent.Round(time.Second).String()
	}
	return ""
}

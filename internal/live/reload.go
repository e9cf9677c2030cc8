package live

import (
	"context"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// reloadEvery is how often the configuration is looked at.
const reloadEvery = 2 * time.Second

// reconfigured is an empty scheduler, and what it was made from.
type reconfigured struct {
	scheduler *scheduler.Scheduler
	options   scheduler.Options
}

// followConfiguration hands the loop each new configuration that is sound.
func (r *runner) followConfiguration(options scheduler.Options) {
	for sleep(r.writes, reloadEvery) {
		var err error
		if options.Config, err = r.options.Reload(); options.Config == nil && err == nil {
			continue
		}
		next := &reconfigured{options: options}
		if err == nil {
			next.scheduler, err = scheduler.New(options)
		}
		if err != nil {
			r.metrics.configValid.Set(0)
			r.log.Error("the new configuration is refused, and the old one stays", "error", err)
			continue
		}
		r.metrics.configValid.Set(1)
		r.inbox.post(func() { r.next = next })
	}
}

// reconfigure puts the next scheduler in the place of the present one. The
// watches, the lease and the binds that have begun all go on. It reports false if the run ends first.
func (r *runner) reconfigure(ctx context.Context) bool {
	if !r.loopUntil(ctx, r.quiesce()) {
		return false
	}
	old := r.Scheduler
	r.Scheduler, r.options.Scheduler, r.next = r.next.scheduler, r.next.options, nil
	r.duties = newDuties(r)
	r.watches.replay(old.Store)
	r.Store.Sync()
	r.inherit(old)
	r.binder.rehome()
	r.status.rehome(r.options.Scheduler.Config.Batch)
	r.paused, r.gatherUntil = false, time.Time{}
	r.startBackgrounds()
	// Readers must not find the last cycle's results beside a model that they are not of.
	if r.leading.Load() {
		r.cycle(time.Now(), false)
	}
	r.log.Info("the new configuration is in force")
	return true
}

// inherit takes over what the old model assumed and the API server has not shown yet.
func (r *runner) inherit(old *scheduler.Scheduler) {
	for claimant, moves := range old.Cluster.Moves() {
		r.Cluster.SetMoves(claimant, moves)
	}
	for object, was := range old.Store.Pods {
		_, pod := r.Store.Pod(object.Namespace, object.Name)
		if pod == nil || pod.State == fw.Gone {
			continue
		}
		pod.Nominated = was.Nominated
		if at := was.Position; at.Node != nil && (at.State != pod.State || len(at.GPUs)+len(at.Zones) > 0) {
			at.Node = r.Cluster.NodeNamed(at.Node.Name)
			r.Cluster.SetPosition(pod, at)
		}
	}
}

package live

import (
	"context"
	"time"
)

// reloadInterval is how often the configuration is looked at.
const reloadInterval = 2 * time.Second

// readConfiguration hands the loop a new generation if there is a new configuration, and it is sound.
func (r *runner) readConfiguration(context.Context) {
	config, err := r.options.Reload()
	if config == nil && err == nil {
		return
	}
	var next *generation
	if err == nil {
		next, err = r.newGeneration(config)
	}
	if err != nil {
		r.metrics.ConfigValid.Set(0)
		r.log.Error("the new configuration is refused, and the old one stays", "error", err)
		return
	}
	r.metrics.ConfigValid.Set(1)
	r.tasks.Post(func() { r.next = next })
}

// reload starts again with the next generation, as a new process would, but
// with the lease and the caches that this one has. It returns false if the run ends first.
func (r *runner) reload(ctx context.Context) bool {
	r.paused = true
	if r.writing() && !r.drain(ctx) {
		return false
	}
	old, next := r.current, r.next
	r.next = nil
	if !r.await(ctx, func(ctx context.Context) error { return r.watcher.ReplaceHandler(ctx, r.handlerFor(next)) }) {
		return false
	}
	next.model.Store.Sync()
	// A dry run's decisions are made anew.
	if r.writing() {
		next.model.assume(old.model.assumptions())
	}
	old.stopCollectors()
	next.startCollectors(r.running, r.tasks)
	r.binder.SetModel(next.model)
	r.current, r.paused = next, false
	// The page must not show the last cycle's results beside another model.
	if r.leading.Load() {
		r.cycle(time.Now())
	}
	r.log.Info("the new configuration is in force")
	return true
}

// drain has what the present model has decided written to the API server, and shown by the caches.
func (r *runner) drain(ctx context.Context) bool {
	r.binder.CancelPreparations()
	if !r.awaitWrites(ctx) {
		return false
	}
	// A pod's backup may have changed while its bind was on its way, which can be written only now.
	r.current.placeholders.AnnotateBackups(time.Now())
	return r.statusWrites.Len() == 0 || r.awaitWrites(ctx)
}

// awaitWrites waits for binds and status for a limited time only, since one bind may go
// unanswered for ever. The binder and the write queue go on with what is left.
func (r *runner) awaitWrites(ctx context.Context) bool {
	limited, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	r.loopUntil(limited, r.binder.Idle)
	return r.loopUntil(ctx, r.current.idle) && r.await(ctx, func(ctx context.Context) error {
		r.statusWrites.Flush(limited)
		return r.watcher.CatchUp(ctx)
	})
}

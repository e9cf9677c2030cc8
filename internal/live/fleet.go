package live

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/berth-scheduler/berth/internal/live/accounts"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/live/collect"
	"github.com/berth-scheduler/berth/internal/live/idleness"
	"github.com/berth-scheduler/berth/internal/live/metrics"
	"github.com/berth-scheduler/berth/internal/live/provision"
	"github.com/berth-scheduler/berth/internal/live/server"
	"github.com/berth-scheduler/berth/internal/live/taskqueue"
	"github.com/berth-scheduler/berth/internal/live/web"
	"github.com/berth-scheduler/berth/internal/policy/idle"
	"github.com/berth-scheduler/berth/internal/policy/overload"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// provisionInterval is how often the requests for nodes are brought up to date.
const provisionInterval = 5 * time.Second

// fleet measures GPUs, keeps the accounts and asks for nodes.
type fleet struct {
	FleetOptions
	book      accounts.Book
	tracker   idleness.Tracker
	requester provision.Requester

	tasks   *taskqueue.Queue
	view    server.View
	writing func() bool
	// model returns the present one. It and recent are for the loop only.
	model  func() *model
	recent *web.Recent
	log    *slog.Logger
}

func (r *runner) newFleet() *fleet {
	options, name, core := r.options.Fleet, r.options.Scheduler.Ingest.Schedulers[0], r.clients.General.CoreV1()
	keeper := &accounts.Keeper{Name: name + "-accounts", Leading: r.leading.Load, Log: r.log}
	if !r.options.DryRun {
		keeper.ConfigMaps = core.ConfigMaps(r.options.Namespace)
	}
	r.metrics.AddFleet(metrics.Fleet{Accounts: keeper.Accounts, Read: func(read func(*scheduler.Scheduler, map[string]float64)) {
		r.readForMetrics(func(metrics.Model) { read(r.current.model.Scheduler, r.recent.GPUWatts) })
	}})
	return &fleet{
		FleetOptions: options,
		book:         accounts.Book{Keeper: keeper, Every: options.AccountsEvery},
		tracker:      idleness.Tracker{Client: core, Writes: r.statusWrites, Events: r.events, Writing: r.writing, Window: options.DCGM.Window},
		requester:    provision.Requester{Core: core, Dynamic: r.clients.Dynamic, Scheduler: name},

		tasks: r.tasks, view: r.view, writing: r.writing, model: func() *model { return r.current.model }, recent: &r.recent, log: r.log,
	}
}

// start does the work that is off the loop, until the context ends.
func (f *fleet) start(ctx context.Context) {
	if f.AccountsEvery > 0 {
		f.tasks.Background(func() { wait.UntilWithContext(ctx, f.book.Keeper.Save, tickInterval) })
	}
	if f.DCGM.Window > 0 {
		f.tasks.Background(func() { f.measureGPUs(ctx) })
	}
	f.tasks.Background(func() { f.requestNodes(ctx) })
}

// observe is part of each turn of the loop, on a standby too.
func (f *fleet) observe(now time.Time) {
	if m := f.model(); f.AccountsEvery > 0 {
		m.catch("accounts", func() { f.book.Observe(m.Scheduler, now) })
	}
}

// closeAccounts saves them up to the present, before an exit. The loop must have ended.
func (f *fleet) closeAccounts(ctx context.Context) {
	if m := f.model(); f.AccountsEvery > 0 {
		m.catch("accounts", func() { f.book.Close(m.Scheduler, time.Now()) })
		f.book.Keeper.Save(ctx)
	}
}

// reporter returns a function that logs each change in how a job goes.
func (f *fleet) reporter(ctx context.Context, job string) func(error) {
	last := "nothing yet"
	return func(err error) {
		switch {
		case ctx.Err() != nil:
		case err != nil && err.Error() != last:
			last = err.Error()
			f.log.Warn(job+" failed; scheduling goes on", "error", err)
		case err == nil && last != "":
			last = ""
			f.log.Info(job + " works")
		}
	}
}

// dcgm runs on the loop.
func (f *fleet) dcgm() collect.DCGM {
	source := f.DCGM
	for _, estimator := range overload.Estimators(f.model().Policies) {
		if feed := estimator.Feed(); source.URL == "" && feed.PrometheusURL != "" {
			source.URL, source.HTTPConfig = feed.PrometheusURL, feed.PrometheusHTTPConfig
		}
	}
	return source
}

func (f *fleet) measureGPUs(ctx context.Context) {
	var last time.Time
	report, window := f.reporter(ctx, "measuring GPUs"), f.DCGM.Window
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		var source collect.DCGM
		if f.tasks.Call(ctx, func() { source = f.dcgm() }) != nil || source.URL == "" {
			return
		}
		// A condition may be as old as this, and what its GPUs did while nobody looked must count.
		now := time.Now()
		span := min(max(window, now.Sub(last).Round(time.Second)), window+idle.MaxAge)
		activity, err := source.Activity(ctx, now, span)
		if err == nil {
			last = now
		} else {
			activity = collect.Activity{}
		}
		watts, wattsErr := source.Watts(ctx, now)
		if err == nil && len(activity.ByUUID) == 0 {
			err = errors.New("there is no recent DCGM_FI_DEV_GPU_UTIL at " + source.URL)
		}
		report(errors.Join(err, wattsErr))
		_ = f.view(ctx, func(s *scheduler.Scheduler) {
			f.recent.GPUWatts = watts
			f.tracker.Measured(s, now, activity)
		})
	}, min(time.Minute, window/4))
}

func (f *fleet) requestNodes(ctx context.Context) {
	report := f.reporter(ctx, "asking for nodes")
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		var needs []provision.Need
		optedIn, planned := false, false
		if !f.writing() || f.view(ctx, func(s *scheduler.Scheduler) {
			// Before its first cycle a model knows of no need, which must not withdraw a predecessor's requests.
			if planned = !f.model().cycleStart.IsZero(); planned {
				needs, optedIn = provision.Needs(s)
			}
		}) != nil {
			return
		}
		if optedIn || planned && f.requester.Active() {
			report(apiclient.Call(ctx, func(ctx context.Context) error { return f.requester.Sync(ctx, needs) }))
		}
	}, provisionInterval)
}

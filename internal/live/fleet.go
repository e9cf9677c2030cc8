package live

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/live/accounts"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/live/collect"
	"github.com/berth-scheduler/berth/internal/live/idleness"
	"github.com/berth-scheduler/berth/internal/live/metrics"
	"github.com/berth-scheduler/berth/internal/live/provision"
	"github.com/berth-scheduler/berth/internal/policy/idle"
	"github.com/berth-scheduler/berth/internal/policy/overload"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// provisionInterval is how often the requests for nodes are brought up to date.
const provisionInterval = 5 * time.Second

// FleetOptions concern measuring GPUs, and the accounts.
type FleetOptions struct {
	// DCGM with no URL asks the Prometheus of the configuration's policies, if they have one. With no Window it asks none.
	DCGM collect.DCGM
	// AccountsEvery is how often the accounts are saved. With 0 there are none.
	AccountsEvery time.Duration
}

// fleet is the part of a runner that measures GPUs, keeps the accounts and asks for nodes.
type fleet struct {
	book    accounts.Book
	tracker idleness.Tracker
}

func (r *runner) setUpFleet() {
	keeper := &accounts.Keeper{Name: r.options.Scheduler.Ingest.Schedulers[0] + "-accounts", Leading: r.leading.Load, Log: r.log}
	if !r.options.DryRun {
		keeper.ConfigMaps = r.clients.General.CoreV1().ConfigMaps(r.options.Namespace)
	}
	r.fleet.book = accounts.Book{Keeper: keeper, Every: r.options.Fleet.AccountsEvery}
	r.fleet.tracker = idleness.Tracker{Client: r.clients.General.CoreV1(), Writes: r.statusWrites, Events: r.events, Writing: r.writing, Window: r.options.Fleet.DCGM.Window}
	r.metrics.AddFleet(metrics.Fleet{Accounts: keeper.Accounts, Read: func(read func(*scheduler.Scheduler, map[string]float64)) {
		r.readForMetrics(func(metrics.Model) { read(r.current.model.Scheduler, r.recent.GPUWatts) })
	}})
}

func (r *runner) startFleet() {
	if r.options.Fleet.AccountsEvery > 0 {
		r.tasks.Background(func() { wait.UntilWithContext(r.running, r.fleet.book.Keeper.Save, tickInterval) })
	}
	if r.options.Fleet.DCGM.Window > 0 {
		r.tasks.Background(r.measureGPUs)
	}
	r.tasks.Background(r.requestNodes)
}

// observeFleet is part of each turn of the loop, on a standby too.
func (r *runner) observeFleet(now time.Time, ticked bool) {
	g := r.current
	if r.options.Fleet.AccountsEvery > 0 {
		g.model.catch("accounts", func() { r.fleet.book.Observe(g.model.Scheduler, now) })
	}
	if !ticked || r.paused || !r.writing() {
		return
	}
	g.model.catch("Maintenances and PowerBudgets", func() {
		budgets := g.model.PowerBudgets.Usages(r.recent.GPUWatts)
		g.fleet.Flush(now, g.model.Maintenance.Windows(), budgets)
		for _, u := range budgets {
			if c := meta.FindStatusCondition(u.Conditions, v1alpha1.ConditionModelTooLow); c != nil && c.Status == metav1.ConditionTrue {
				g.model.Cluster.Warn("PowerBudget/"+u.Name, c.Message)
			}
		}
	})
}

// closeAccounts saves them up to the present, before an exit. The loop must have ended.
func (r *runner) closeAccounts(ctx context.Context) {
	if m := r.current.model; r.options.Fleet.AccountsEvery > 0 {
		m.catch("accounts", func() { r.fleet.book.Close(m.Scheduler, time.Now()) })
		r.fleet.book.Keeper.Save(ctx)
	}
}

// reporter returns a function that logs each change in how a job goes.
func (r *runner) reporter(job string) func(error) {
	last := "nothing yet"
	return func(err error) {
		switch {
		case r.running.Err() != nil:
		case err != nil && err.Error() != last:
			last = err.Error()
			r.log.Warn(job+" failed; scheduling goes on", "error", err)
		case err == nil && last != "":
			last = ""
			r.log.Info(job + " works")
		}
	}
}

// dcgm runs on the loop.
func (r *runner) dcgm() collect.DCGM {
	source := r.options.Fleet.DCGM
	for _, estimator := range overload.Estimators(r.current.model.Policies) {
		if feed := estimator.Feed(); source.URL == "" && feed.PrometheusURL != "" {
			source.URL, source.HTTPConfig = feed.PrometheusURL, feed.PrometheusHTTPConfig
		}
	}
	return source
}

func (r *runner) measureGPUs() {
	var last time.Time
	report, window := r.reporter("measuring GPUs"), r.options.Fleet.DCGM.Window
	wait.UntilWithContext(r.running, func(ctx context.Context) {
		var source collect.DCGM
		if r.tasks.Call(ctx, func() { source = r.dcgm() }) != nil || source.URL == "" {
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
		_ = r.view(ctx, func(s *scheduler.Scheduler) {
			r.recent.GPUWatts = watts
			r.fleet.tracker.Measured(s, now, activity)
		})
	}, min(time.Minute, window/4))
}

func (r *runner) requestNodes() {
	requester := provision.Requester{Core: r.clients.General.CoreV1(), Dynamic: r.clients.Dynamic, Scheduler: r.options.Scheduler.Ingest.Schedulers[0]}
	report := r.reporter("asking for nodes")
	wait.UntilWithContext(r.running, func(ctx context.Context) {
		var needs []provision.Need
		optedIn, planned := false, false
		if !r.writing() || r.view(ctx, func(s *scheduler.Scheduler) {
			// Before its first cycle a model knows of no need, which must not withdraw a predecessor's requests.
			if planned = !r.current.model.cycleStart.IsZero(); planned {
				needs, optedIn = provision.Needs(s)
			}
		}) != nil {
			return
		}
		if optedIn || planned && requester.Active() {
			report(apiclient.Call(ctx, func(ctx context.Context) error { return requester.Sync(ctx, needs) }))
		}
	}, provisionInterval)
}

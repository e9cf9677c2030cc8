package live

import (
	"context"
	"time"

	"github.com/berth-scheduler/berth/internal/input/usage"
	"github.com/berth-scheduler/berth/internal/live/collect"
	"github.com/berth-scheduler/berth/internal/policy/overload"
)

// loadDuty collects measured use. A standby does too, so that it takes over with a history of its own.
type loadDuty struct{ *collect.Collector }

func (loadDuty) name() string { return "measured use" }

func (d loadDuty) run(ctx context.Context) { d.Run(ctx) }

func loadDuties(r *runner) (all []duty) {
	collectors, err := collect.For(overload.Estimators(r.Policies), collect.Options{
		Config: r.config, Log: r.log, Apply: r.inbox.post,
		Checkpoints: &collect.Checkpoints{Client: r.chores, Namespace: r.options.Namespace, MayWrite: r.leads},
		Roster: func(ctx context.Context) (roster *usage.Assignments, err error) {
			err = r.onLoop(ctx, func() {
				r.Store.Sync()
				roster = usage.AssignmentsOf(r.Cluster, time.Now())
			})
			return roster, err
		},
	})
	if err != nil {
		r.log.Error("use cannot be measured; scheduling goes on", "error", err)
	}
	for _, collector := range collectors {
		collector.Prime(context.Background())
		all = append(all, loadDuty{collector})
	}
	return all
}

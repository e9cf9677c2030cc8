package live

import (
	"context"

	"github.com/berth-scheduler/berth/internal/live/latency"
)

// goldpingerDuty has the leader copy Goldpinger's times into NodeLatencies.
type goldpingerDuty struct{ *runner }

func (goldpingerDuty) name() string { return "goldpinger" }

func (g goldpingerDuty) run(ctx context.Context) {
	collector := &latency.Goldpinger{URL: g.options.Edge.Goldpinger, Client: g.chores, Dynamic: g.dynamic, Log: g.log}
	for pause := tick / 10; sleep(ctx, pause); {
		if pause = tick; !g.leads() {
			continue
		}
		if err := collector.Collect(ctx); err != nil && ctx.Err() == nil {
			g.log.Warn("Goldpinger's round trips were not collected", "error", err)
		}
		pause = g.options.Edge.GoldpingerEvery
	}
}

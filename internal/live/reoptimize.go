package live

import (
	"time"

	"github.com/berth-scheduler/berth/internal/engine"
)

// reoptimizer lets the engine move pods with a latency bound, now and then.
type reoptimizer struct {
	*runner
	last time.Time
}

func (*reoptimizer) name() string { return "reoptimize" }

func (o *reoptimizer) afterCycle(now time.Time, _ *engine.Result, ticked bool) {
	if o.last.IsZero() {
		o.last = now
	}
	if ticked && now.Sub(o.last) >= o.options.Edge.ReoptimizeEvery && o.Cluster.HasBounded() {
		o.Engine.Reoptimize, o.last = true, time.Time{}
	}
}

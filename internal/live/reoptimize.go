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
	if ticked && now.Sub(o.last) >= o.options.Edge.ReoptimizeEvery && o.Cluster.HasBounded() && !o.moving() {
		o.Engine.Reoptimize, o.last = true, time.Time{}
	}
}

// moving reports whether some moved pod has yet to restart. A plan made now would leave out its backup.
func (o *reoptimizer) moving() bool {
	for range o.Cluster.Moves() {
		return true
	}
	return false
}

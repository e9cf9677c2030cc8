package web

import (
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/advice"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/live/advise"
	"github.com/berth-scheduler/berth/internal/live/contact"
	"github.com/berth-scheduler/berth/internal/live/evictlog"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// Recent is what the page shows and the model does not keep. Its zero value is ready.
// Apart from the exported fields it is for the scheduler's loop only.
type Recent struct {
	// GPUWatts is what each node's GPUs were last measured to draw. It is for the loop only.
	GPUWatts  map[string]float64
	Evictions evictlog.Log
	Contact   contact.Monitor
	// DryRun says that the evictions are only proposed.
	DryRun bool

	last    lastCycle
	history history
}

// lastCycle points into the model.
type lastCycle struct {
	// ran is false on a standby.
	ran bool
	// queues are those that the cycle worked out shares for.
	queues       []*fw.Queue
	reservations []plan.Reservation
	advisor      *advise.Advisor
}

// Planned notes a cycle. It must be called inside it.
func (r *Recent) Planned(s *scheduler.Scheduler, result *plan.Plan, advisor *advise.Advisor) {
	r.last = lastCycle{true, s.Cluster.Queues(), result.Reservations, advisor}
}

// Sample adds to the queues' history. It must be called between cycles, as inside one the room that is only promised counts as used.
func (r *Recent) Sample(s *scheduler.Scheduler, now time.Time) {
	r.history.add(now, s.Cluster.Queues())
}

// adviceFor returns nil if there is no answer for the gang.
func (c lastCycle) adviceFor(gang *fw.Gang) *advice.Advice {
	if c.advisor == nil {
		return nil
	}
	return c.advisor.Of(gang)
}

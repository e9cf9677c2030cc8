package reserve

import (
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/place"
)

// RoomAt returns when the run-time estimates of running pods would leave room for a step, if nobody else took it.
// It is zero if they never would.
func (r *Reserver) RoomAt(step *fw.Step) time.Time {
	defer r.cluster.RollBack(r.cluster.Mark())
	start, _ := r.placeWhenPodsEnd(r.placer.Attempt(place.Request{Step: step, IgnoreReservations: true}))
	return start
}

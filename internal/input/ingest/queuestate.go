package ingest

import (
	"fmt"

	"github.com/berth-scheduler/berth/api/v1alpha1"

	fw "github.com/berth-scheduler/berth/framework"
)

// readQueueState takes a queue whose state is unknown for broken, since its owner may have meant to hold it.
func readQueueState(spec *fw.QueueSpec, given *v1alpha1.QueueSpec) {
	switch given.State {
	case "", v1alpha1.QueueOpen:
	case v1alpha1.QueueHeld:
		spec.State = fw.QueueIsHeld
	case v1alpha1.QueueDraining:
		spec.State = fw.QueueIsDraining
	default:
		spec.Problem = fmt.Sprintf("spec.state: %.40q is not Open, Held or Draining", given.State)
	}
	spec.IdleReclaimAfter = durationOf(given.IdleReclaimAfter)
}

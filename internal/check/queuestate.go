package check

import (
	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// stateOf returns the strictest state of a queue and those above it.
func (a *audit) stateOf(queues map[string]*queue, name string) (state v1alpha1.QueueState) {
	for _, spec := range a.specsAbove(queues, name) {
		if spec.State == v1alpha1.QueueDraining || spec.State == v1alpha1.QueueHeld && state == "" {
			state = spec.State
		}
	}
	return state
}

// specsAbove returns those of berth's own Queues, from the named one upward.
func (a *audit) specsAbove(queues map[string]*queue, name string) (specs []*v1alpha1.QueueSpec) {
	path, _ := pathOf(queues, name)
	for _, q := range path {
		if object, own := a.get("", q.name, objects.Queue).(*v1alpha1.Queue); own {
			specs = append(specs, &object.Spec)
		}
	}
	return specs
}

func checkQueueStates(a *audit) {
	for _, p := range a.arrivals {
		if state := a.stateOf(a.queues, queueOf(p)); state != "" {
			a.fault("%s gets a node although its queue is %s", p.key, state)
		}
	}
}

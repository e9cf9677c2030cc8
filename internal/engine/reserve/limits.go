package reserve

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// newHolder keeps for a gang, beside its nodes, what its pods are to draw under each limit.
func (r *Reserver) newHolder(step *fw.Step, holds []cluster.Hold) *holder {
	h := &holder{step: step, standings: r.standingsOf(step), profile: r.policies.ProfileFor(step.Pods...)}
	for _, limiter := range r.policies.Limiters {
		shapes := map[*fw.Node][]*fw.Shape{}
		for _, hold := range holds {
			node := r.cluster.Node(hold.Node)
			shapes[node] = append(shapes[node], hold.Pod.Shape)
		}
		h.crowds = append(h.crowds, limiter.Keep(shapes))
	}
	return h
}

// crowdedBy returns a hold of each reservation that would be short under a limit with the pod on the node.
func (r *Reserver) crowdedBy(pod *fw.Pod, node *fw.Node) (holds []*cluster.Hold) {
	if len(r.policies.Limiters) == 0 {
		return nil
	}
	for gang, h := range r.holders {
		if gang != pod.Gang && slices.ContainsFunc(h.crowds, func(crowds func(*fw.Shape, *fw.Node) bool) bool { return crowds(pod.Shape, node) }) {
			holds = append(holds, &r.cluster.ReservationOf(gang)[0])
		}
	}
	slices.SortFunc(holds, func(a, b *cluster.Hold) int { return policyset.CompareGangNames(a.Gang, b.Gang) })
	return holds
}

// limitAccess keeps small pods from taking each watt as it frees, as Access does for GPUs.
func (r *Reserver) limitAccess(request *place.Request, pod *fw.Pod, node *fw.Node) (worst place.Access) {
	if request.IgnoreLimits {
		return place.Open
	}
	for _, hold := range r.crowdedBy(pod, node) {
		switch {
		case hold.Gang == request.For || r.leavesInTime(pod, hold):
		case r.outranks(request.Step, hold.Gang):
			worst = place.LastResort
		default:
			return place.Closed
		}
	}
	return worst
}

package reserve

import (
	"fmt"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/cluster/fit"
	"github.com/berth-scheduler/berth/internal/engine/place"
)

// Access implements place.Gatekeeper.
func (r *Reserver) Access(request *place.Request, pod *fw.Pod, node *fw.Node) (worst place.Access) {
	var last *fw.Gang
	for _, hold := range r.holds.On(node) {
		switch {
		case hold.Gang == pod.Gang || hold.Gang == request.For || hold.Gang == last || r.leavesInTime(pod, hold) || r.fitsBeside(pod.Shape, node, hold):
		case r.outranks(request.Step, hold.Gang):
			worst = max(worst, place.LastResort)
		default:
			return place.Closed
		}
		last = hold.Gang
	}
	return max(worst, r.limitAccess(request, pod, node))
}

// leavesInTime believes an estimate only of a pod that can be evicted for overrunning it. A kubelet enforces a deadline.
func (r *Reserver) leavesInTime(pod *fw.Pod, hold *cluster.Hold) bool {
	if pod.Gang.Preemptible {
		return r.endsBefore(pod, hold)
	}
	return pod.Deadline > 0 && !hold.Start.IsZero() && r.draft.Now.Add(pod.Deadline).Unix() <= hold.Start.Unix()
}

// endsBefore reports whether a pod is known to be done before the held room is needed.
func (r *Reserver) endsBefore(pod *fw.Pod, hold *cluster.Hold) bool {
	end, known := pod.End(r.draft.Now)
	return known && !hold.Start.IsZero() && end.Unix() <= hold.Start.Unix()
}

// fitsBeside reports whether a shape fits beside the holder's pods and those that may
// still run when the holder starts. A share that is not placed yet counts as a whole GPU.
func (r *Reserver) fitsBeside(shape *fw.Shape, node *fw.Node, hold *cluster.Hold) bool {
	then := fw.Ledger{Used: node.Placeholder}
	var shared []int
	for _, pod := range node.Pods {
		if pod.State.InSoon() && !r.endsBefore(pod, hold) {
			then.Used.Add(&pod.Shape.Requests)
			shared = append(shared, pod.GPUs...)
		}
	}
	slices.Sort(shared)
	then.SharedGPUs = int64(len(slices.Compact(shared)))
	for _, other := range r.holds.On(node) {
		if other.Gang == hold.Gang {
			then.Used.Add(new(cluster.Spare(other.Pod.Shape)))
		}
	}
	return fit.Demand{Requests: new(cluster.Spare(shape)), Provided: r.policies.Provided}.Fits(node, &then)
}

func (r *Reserver) outranks(step *fw.Step, holder *fw.Gang) bool {
	if step.Gang.Queue == holder.Queue {
		// A holder that may not pass this gang must not keep it out.
		return step.Outranks(holder, holder.WaitingPriority()) || holder.Queue.StrictFIFO && r.policies.CompareGangs(step.Gang, holder) < 0
	}
	// The step's pods that are already placed are in its queue's total.
	waiting := slices.DeleteFunc(slices.Clone(step.Pods), func(pod *fw.Pod) bool { return pod.State.Active() })
	mine, theirs := fw.Branches(step.Gang.Queue, holder.Queue)
	return r.policies.Shares.Standing(mine, r.cluster.ChargeOf(waiting)) < r.holders[holder].standings[theirs.Depth]
}

// Holder implements place.Gatekeeper.
func (r *Reserver) Holder(pod *fw.Pod, node *fw.Node) (*fw.Gang, *fw.Wait) {
	holds := slices.Concat(r.holds.On(node), r.crowdedBy(pod, node))
	i := slices.IndexFunc(holds, func(hold *cluster.Hold) bool { return hold.Gang != pod.Gang })
	if i < 0 {
		return nil, nil
	}
	hold := holds[i]
	reservedFor := func(who string) fmt.Stringer {
		if hold.Start.IsZero() {
			return fw.Sayf("the nodes that fit are reserved for %s, whose start time is unknown", who)
		}
		return fw.Sayf("the nodes that fit are reserved for %s; only a pod expected to end by %s may use them", who, hold.Start.UTC().Format(time.RFC3339))
	}
	return hold.Gang, &fw.Wait{
		Reason: fw.Reserved, MoreNodesHelp: true, Detail: reservedFor("gang " + hold.Gang.Key()), Private: hold.Gang.Namespace, Public: reservedFor("a gang of another namespace"),
	}
}

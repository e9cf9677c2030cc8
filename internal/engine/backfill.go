package engine

import (
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
)

// access is whether a pod may use a node, as far as reservations go.
type access uint8

const (
	open access = iota
	// lastChance is for a pod that outranks the holder, if it fits nowhere else.
	lastChance
	closed
)

func (a *attempt) access(pod *fw.Pod, node *fw.Node) (worst access) {
	if len(a.e.reservations.all) == 0 || a.unreserved {
		return open
	}
	for _, r := range a.e.reservations.byNode[node] {
		switch {
		case r.gang == pod.Gang || r.outlasts(pod, a.e.now) || r.leavesRoomFor(pod.Shape, node, a.e.now):
		case a.e.outranks(a.step, r.step):
			worst = max(worst, lastChance)
		default:
			return closed
		}
	}
	return worst
}

// outlasts reports whether the pod is known to be done before the holder starts.
func (r *reservation) outlasts(pod *fw.Pod, now time.Time) bool {
	end, known := pod.End(now)
	return known && !r.start.IsZero() && end.Unix() <= r.start.Unix()
}

// leavesRoomFor reports whether a shape fits beside the holder's pods and those
// that may still run when the holder starts.
func (r *reservation) leavesRoomFor(shape *fw.Shape, node *fw.Node, now time.Time) bool {
	total := node.Placeholder
	var shared []int
	for _, pod := range node.Pods {
		if pod.State.InSoon() && !r.outlasts(pod, now) {
			total.Add(&pod.Shape.Requests)
			shared = append(shared, pod.GPUs...)
		}
	}
	slices.Sort(shared)
	total.GPUs = fw.AddCapped(total.GPUs, int64(len(slices.Compact(shared))))
	for _, s := range append(slices.Clip(r.shapes[node]), shape) {
		total.Add(&s.Requests)
		total.GPUs = fw.AddCapped(total.GPUs, int64(s.Slice.Devices))
	}
	for name := range shape.Requests.All {
		if has := node.Allocatable.Get(name); has > 0 && total.Get(name) > has {
			return false
		}
	}
	return shape.Slice.Devices == 0 || total.GPUs <= node.Allocatable.GPUs
}

func (e *Engine) outranks(step, holder *fw.Step) bool {
	if step.Gang.Queue == holder.Gang.Queue {
		return step.Gang.Priority > holder.Gang.Priority
	}
	// The step's pods that are already placed are in its queue's total.
	waiting := slices.DeleteFunc(slices.Clone(step.Pods), func(pod *fw.Pod) bool { return pod.State.Active() })
	mine, theirs := fw.Branches(step.Gang.Queue, holder.Gang.Queue)
	return e.shares.Standing(mine, e.c.ChargeOf(waiting)) < e.shares.Standing(theirs, holder.Charge)
}

// inTheWay returns a reservation without which the attempt would succeed.
func (rs *reservations) inTheWay(a *attempt) *reservation {
	if len(rs.all) == 0 {
		return nil
	}
	defer a.e.c.RollBack(a.e.c.Mark())
	if !a.fit() {
		return nil
	}
	for _, pod := range a.step.Pods {
		for _, r := range rs.byNode[pod.Node] {
			if r.gang != pod.Gang {
				return r
			}
		}
	}
	return rs.all[0]
}

func (r *reservation) wait() *fw.Wait {
	wait := &fw.Wait{Reason: fw.Reserved, MoreNodesHelp: true}
	if r.start.IsZero() {
		wait.Detail = fw.Sayf("the nodes that fit are reserved for gang %s, whose start time is unknown", r.gang.Key())
	} else {
		wait.Detail = fw.Sayf("the nodes that fit are reserved for gang %s; only a pod expected to end by %s may use them",
			r.gang.Key(), r.start.UTC().Format(time.RFC3339))
	}
	return wait
}

// overstays reports whether a pod backfilled the reservation and has outrun its estimate.
func (r *reservation) overstays(pod *fw.Pod, now time.Time) bool {
	if r == nil || r.shapes[pod.Node] == nil || pod.Estimate == 0 || !pod.Gang.Preemptible || pod.Started.Before(r.since) {
		return false
	}
	_, known := pod.End(now)
	return !known
}

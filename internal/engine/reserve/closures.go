package reserve

import (
	"cmp"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

// placeSomeTime places a step where it is expected to start first. start is zero if that is not known.
func (r *finder) placeSomeTime(request place.Request) (start time.Time, ok bool) {
	a := r.placer.Attempt(request)
	emptied := func(a *place.Attempt) bool {
		return r.placeOnEmptiedNodes(a, endsByItself) || r.placeOnEmptiedNodes(a, mayLeave)
	}
	closed := !a.Reopens().IsZero()
	// Open nodes whose pods have no estimate are a better bet than the end of a closure, which may be far off.
	if closed && !r.startsWithoutReopening(request) && emptied(a) {
		return time.Time{}, true
	}
	if start, ok = r.placeWhenPodsEnd(a); ok {
		return start, true
	}
	return time.Time{}, emptied(a) || closed && emptied(r.afterClosures(request))
}

// afterClosures returns an attempt for a time when only closures with no end are left.
func (r *finder) afterClosures(request place.Request) *place.Attempt {
	request.At = r.policies.LastReopening()
	return r.placer.Attempt(request)
}

func (r *finder) startsWithoutReopening(request place.Request) bool {
	defer r.cluster.RollBack(r.cluster.Mark())
	_, ok := r.placeEarliest(request, false)
	return ok
}

// placeWhenPodsEnd places the step at the earliest of now, the known ends of running pods and the ends of closures.
func (r *finder) placeWhenPodsEnd(a *place.Attempt) (start time.Time, ok bool) {
	return r.placeEarliest(a.Request, true)
}

// placeEarliest goes forward in time. Until a closure ends, ever more nodes refuse the step,
// so no start is earlier than the one that is found with the nodes that are open at first.
func (r *finder) placeEarliest(request place.Request, awaitReopening bool) (start time.Time, ok bool) {
	for mark := r.cluster.Mark(); ; r.cluster.RollBack(mark) {
		a := r.placer.Attempt(request)
		start, ok = r.placeAfterEnds(a)
		switch reopens := a.Reopens(); {
		case awaitReopening && !reopens.IsZero() && (!ok || start.After(reopens)):
			request.At = reopens
		case ok && start.After(cmp.Or(request.At, r.draft.Now)) && r.closedBy(start, request.Step):
			request.At = start
		default:
			return start, ok
		}
	}
}

// closedBy reports whether a placed step's nodes would refuse it at a later time.
func (r *finder) closedBy(start time.Time, step *fw.Step) bool {
	return len(r.policies.Closures) > 0 && slices.ContainsFunc(step.Pods, func(pod *fw.Pod) bool { return r.policies.ProfileAt(start, pod).Closed(pod.Node) != nil })
}

// emptiedAt returns when a closure has berth's pods evicted from a node, or zero.
func (r *finder) emptiedAt(node *fw.Node) (first time.Time) {
	for _, closure := range r.policies.Closures {
		if closure.Empties && closure.From.After(r.draft.Now) && closure.Covers(node) {
			first = plan.Earliest(first, closure.From)
		}
	}
	return first
}

// noteClosures outdates the reservations of gangs that more closures bar by now.
func (r *Reserver) noteClosures() {
	if len(r.policies.Closures) == 0 {
		return
	}
	for _, h := range r.holders {
		if !h.outdated && h.profile != r.policies.ProfileFor(h.step.Pods...) {
			h.outdated, r.changed = true, true
		}
	}
}

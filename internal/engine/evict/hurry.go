package evict

import (
	"maps"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

// hurryInterval is how often a gang whose room is slow to come free searches for other room. It has a turn in every cycle.
const hurryInterval = time.Minute

// Hurry takes a placed step. If its room is that of a pod that may take long to stop, it moves the step to room that
// comes sooner, by evicting if it must. It returns the victims, and the nodes that the step has left. held says
// that the step has its room from an earlier cycle.
func (e *Evictor) Hurry(step *fw.Step, held bool) (victims []*plan.Victim, left []*fw.Node) {
	now := e.draft.Now
	slow := func(pod *fw.Pod) bool { return pod.State == fw.Leaving && pod.Deleted.Sub(now) > fw.SlowToStop }
	waits := func(pod *fw.Pod) bool { return pod.State == fw.Promised && slices.ContainsFunc(pod.Node.Pods, slow) }
	if !e.cluster.AnyLeaving() || !slices.ContainsFunc(step.Pods, waits) {
		return nil, nil
	}
	maps.DeleteFunc(e.hurriedAt, func(_ *fw.Gang, at time.Time) bool { return now.Sub(at) >= hurryInterval })
	if _, lately := e.hurriedAt[step.Gang]; lately && held {
		return nil, nil
	}
	e.hurriedAt[step.Gang] = now

	mark := e.cluster.Mark()
	for _, pod := range step.Pods {
		left = append(left, pod.Node)
		e.cluster.Move(pod, fw.Position{State: fw.Waiting})
	}
	lingering := slices.DeleteFunc(slices.Collect(e.cluster.Leaving()), func(pod *fw.Pod) bool { return !slow(pod) })
	for _, pod := range lingering {
		e.cluster.Move(pod, pod.In(fw.Stuck))
	}
	victims, placed := e.placeSooner(step)
	if !placed {
		e.cluster.RollBack(mark)
		return nil, nil
	}
	for _, pod := range lingering {
		e.cluster.Move(pod, pod.In(fw.Leaving))
	}
	return victims, left
}

func (e *Evictor) placeSooner(step *fw.Step) (victims []*plan.Victim, placed bool) {
	if e.placer.Place(place.Request{Step: step, Final: true}) {
		return nil, true
	}
	for _, action := range actions {
		claim, allowed := e.open(action, step)
		if !allowed {
			continue
		}
		claim.Hurried = true
		if victims, _ = e.search(claim); victims != nil {
			return victims, true
		}
	}
	return nil, false
}

package engine

import (
	"iter"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// mostBystanders is how many pods with no bound a rehearsal takes along.
const mostBystanders = 1000

// rehearse tries out the proposals, to bring in what the joint plan cannot see: how each placement
// changes the scores and wishes of the next, and the pods with no bound that wait in the same line.
// Those are kept out of the room that the proposals count on, if they fit elsewhere.
func (e *Engine) rehearse(waiting []*fw.Pod, gangs iter.Seq[*fw.Gang]) {
	waiting = slices.DeleteFunc(slices.Clone(waiting), func(pod *fw.Pod) bool { return e.proposals[pod].host == nil })
	if len(waiting) == 0 {
		return
	}
	bystanders := e.bystanders(gangs)
	defer e.c.RollBack(e.c.Mark())
	waiting = slices.DeleteFunc(waiting, func(pod *fw.Pod) bool { return !e.tryOut(pod) })
	// No other pair can cost more than the one given up. The first pod keeps its favourite.
	for _, pod := range slices.Backward(waiting) {
		if len(e.radii.Followers(pod)) > 0 {
			continue
		}
		mark, former := e.c.Mark(), e.proposals[pod]
		e.c.Move(pod, fw.Position{State: fw.Waiting})
		if e.proposals[pod] = (proposal{}); !e.tryOut(pod) {
			e.proposals[pod] = former
			e.c.RollBack(mark)
		}
	}
	for _, pod := range bystanders {
		e.tryOut(pod)
	}
}

// tryOut places a pod if it fits at once, and proposes that place.
func (e *Engine) tryOut(pod *fw.Pod) bool {
	a := e.attempt(e.newStep(pod.Gang, []*fw.Pod{pod}))
	a.profile.tune()
	chosen := a.choose(pod, nil, 1)
	if len(chosen) == 0 || chosen[0].fit != fitsNow {
		return false
	}
	a.put(pod, chosen[0])
	e.proposals[pod] = proposal{pod.Node, pod.Backup}
	return true
}

// bystanders returns the pods with no bound that their queues admit ahead of the last bounded one, or none if they are too many.
func (e *Engine) bystanders(gangs iter.Seq[*fw.Gang]) (pods []*fw.Pod) {
	count := 0
	for gang := range gangs {
		for _, pod := range gang.Pods {
			if pod.Bounds == nil && pod.Eligible() {
				count++
			}
		}
	}
	if count == 0 || count > mostBystanders {
		return nil
	}
	ahead := 0
	for _, pod := range e.admitted(gangs) {
		if pod.Bounds == nil {
			pods = append(pods, pod)
		} else if e.proposals[pod].host != nil {
			ahead = len(pods)
		}
	}
	return pods[:ahead]
}

package backup

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// mostBystanders is how many pods with no bound a rehearsal takes along.
const mostBystanders = 1000

// rehearse tries out the proposals, to bring in what the joint plan cannot see: how each placement
// changes the scores and wishes of the next, and the pods with no bound that wait in the same line.
// Those are kept out of the room that the proposals count on, if they fit elsewhere.
func (p *Planner) rehearse(waiting []*fw.Pod, gangs []*fw.Gang, order Order) {
	waiting = slices.DeleteFunc(slices.Clone(waiting), func(pod *fw.Pod) bool { return p.proposals[pod].host == nil })
	if len(waiting) == 0 {
		return
	}
	bystanders := p.bystanders(gangs, order)
	defer p.cluster.RollBack(p.cluster.Mark())
	waiting = slices.DeleteFunc(waiting, func(pod *fw.Pod) bool { return !p.tryOut(pod) })
	// No other pair can cost more than the one given up. The first pod keeps its favourite.
	for _, pod := range slices.Backward(waiting) {
		if len(p.policies.Latency.Followers(pod)) > 0 {
			continue
		}
		mark, former := p.cluster.Mark(), p.proposals[pod]
		p.cluster.Move(pod, fw.Position{State: fw.Waiting})
		p.propose(pod, proposal{})
		if !p.tryOut(pod) {
			p.propose(pod, former)
			p.cluster.RollBack(mark)
		}
	}
	for _, pod := range bystanders {
		p.tryOut(pod)
	}
}

// tryOut places a pod if it fits at once, and proposes that place.
func (p *Planner) tryOut(pod *fw.Pod) bool {
	mark := p.cluster.Mark()
	if !p.attempt(pod).PlacePod(pod, nil) || pod.State != fw.Placed {
		p.cluster.RollBack(mark)
		return false
	}
	p.propose(pod, proposal{pod.Node, pod.Backup})
	return true
}

// bystanders returns the pods with no bound that their queues admit ahead of the last bounded one, or none if they are too many.
func (p *Planner) bystanders(gangs []*fw.Gang, order Order) (pods []*fw.Pod) {
	count := 0
	for _, gang := range gangs {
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
	for _, pod := range order(gangs) {
		if pod.Bounds == nil {
			pods = append(pods, pod)
		} else if p.proposals[pod].host != nil {
			ahead = len(pods)
		}
	}
	return pods[:ahead]
}

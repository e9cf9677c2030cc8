package evict

import (
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

// maxNodeSearches is how many nodes are searched in full for one pod when estimates prove too low.
const maxNodeSearches = 16

// MakeRoom implements framework.Search.
func (s *search) MakeRoom(within *fw.NodeSet) (last *fw.Node, ok bool) {
	for _, set := range plan.PodSets(s.step.Pods) {
		s.estimatesFor(set.Shape) // They catch up with earlier decisions before this scenario changes anything.
	}
	a := s.placer.Attempt(place.Request{Step: s.step})
	// Room on a node is looked for first, and then what brings the pod within the limits there.
	free := a
	if s.relief != nil {
		free = s.placer.Attempt(place.Request{Step: s.step, IgnoreLimits: true})
	}
	a.MakeRoom = func(pod *fw.Pod, set *fw.NodeSet) bool {
		best := s.cheapestNode(free, pod, set)
		if s.relief != nil {
			best = s.relief.inFreeRoom(free, pod, set, s.avoided, best)
		}
		if best == nil {
			return false
		}
		last = best.node
		return s.takeAll(best.units) && a.PlacePod(pod, place.Only(best.node))
	}
	ok = a.PlaceIn(within)
	s.mostPlaced = max(s.mostPlaced, a.Most)
	if !ok {
		s.budget.trials++
		return nil, false
	}
	return last, true
}

// cheapestNode searches nodes in the order of their estimates, until none could beat the best so far.
func (s *search) cheapestNode(a *place.Attempt, pod *fw.Pod, within *fw.NodeSet) (best *nodeSearch) {
	es := s.estimatesFor(pod.Shape)
	var setAside []*estimate
	for found := 0; found < maxNodeSearches && !s.Spent(); {
		next := s.cheapest(es, pod.Shape, within)
		if next == nil || best != nil && best.least.compare(next.cost) <= 0 {
			break
		}
		if s.moves() && s.best != nil && s.best.cost.compare(s.total().plus(next.cost)) <= 0 {
			break // These moves cannot beat those in an earlier domain.
		}
		if s.revise(es, next, pod.Shape) {
			continue
		}
		setAside = append(setAside, next)
		es.set(next.node, &estimate{node: next.node, version: next.version})
		if s.avoided[next.node] {
			continue
		}
		if !s.affords(next.cost) {
			if next.cost.priority == s.step.Priority() {
				break // The rest cost more.
			}
			continue
		}
		n := &nodeSearch{scenario: s.scenario, finder: &s.candidates, budget: &s.budget, attempt: a, pod: pod, node: next.node, depth: len(s.taken)}
		hasRoom := s.relief != nil && a.Accepts(pod, next.node)
		if !hasRoom && !n.run() {
			s.budget.trials++
			continue
		}
		found++
		if s.relief != nil && !s.relief.complete(n) {
			continue
		}
		if best == nil || n.least.compare(best.least) < 0 {
			best = n
		}
	}
	for _, e := range setAside {
		es.set(e.node, e)
	}
	return best
}

// revise replaces an estimate that evictions elsewhere have made worse, as by using up a budget.
func (s *search) revise(es *estimates, old *estimate, shape *fw.Shape) bool {
	fresh := s.estimate(shape, old.node)
	if fresh.lead != nil && fresh.cost.compare(old.cost) <= 0 {
		return false
	}
	s.replace(es, old.node, fresh)
	return true
}

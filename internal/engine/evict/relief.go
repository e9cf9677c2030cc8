package evict

import (
	"cmp"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/rank"
	"github.com/berth-scheduler/berth/internal/heap"
)

// otherLimits is under how many limits room that is already free is looked at, once some victims have been found.
const otherLimits = 4

// relief finds victims that free what a Limiter bounds. They may run on any node under the limit.
type relief struct {
	scenario   *scenario
	candidates *candidates
	// under has the candidates under each limit, in order.
	under map[fw.Limit][]candidate
	// beyond has the limits that evictions could not meet.
	beyond map[fw.Limit]bool
}

// complete adds to the victims on a node those that bring the pod within every limit. It changes nothing.
func (r *relief) complete(n *nodeSearch) bool {
	s := r.scenario
	defer s.cluster.RollBack(s.cluster.Mark())
	if !s.takeAll(n.units) {
		return false
	}
	var last fw.Limit
	for over := r.overdraft(n.pod, n.node); over.Binds(); over = r.overdraft(n.pod, n.node) {
		last = over.Limit
		if r.beyond[last] || !r.meet(n, over) {
			r.beyond[last] = true
			return false
		}
	}
	if last != nil && s.moves() && !r.canRelocate(n) {
		r.beyond[last] = true
		return false
	}
	n.units, n.least = slices.Clone(s.taken[n.depth:]), n.cost()
	return len(n.units) > 0
}

func (r *relief) overdraft(pod *fw.Pod, node *fw.Node) fw.Overdraft {
	s := r.scenario
	return s.placer.Ranker.Overdraft(pod.Shape, s.policies.ProfileFor(pod), node, rank.Soon)
}

// meet takes victims until the limit is out of the way. Those that save nothing by themselves come last.
func (r *relief) meet(n *nodeSearch, over fw.Overdraft) bool {
	s := r.scenario
	for _, each := range []bool{true, false} {
		for _, c := range r.candidatesUnder(over.Limit) {
			mark := s.cluster.Mark()
			if !s.takePod(c.pod) {
				continue
			}
			left := r.overdraft(n.pod, n.node)
			switch {
			case !left.Binds() || left.Limit != over.Limit:
				return true
			case each && left.Amount >= over.Amount:
				s.cluster.RollBack(mark)
			default:
				over = left
			}
		}
	}
	return false
}

func (r *relief) candidatesUnder(limit fw.Limit) []candidate {
	found, known := r.under[limit]
	if known {
		return found
	}
	for _, node := range limit.Nodes() {
		for _, pod := range node.Pods {
			if c, ok := r.candidates.of(pod); ok && (!r.scenario.moves() || r.candidates.couldMove(pod)) {
				found = append(found, c)
			}
		}
	}
	slices.SortFunc(found, r.candidates.compare)
	r.under[limit] = found
	return found
}

func (r *relief) canRelocate(n *nodeSearch) bool {
	s := r.scenario
	defer s.cluster.RollBack(s.cluster.Mark())
	if !n.attempt.PlacePod(n.pod, place.Only(n.node)) {
		return false
	}
	_, ok := s.relocate(s.taken)
	return ok
}

// inFreeRoom improves on the best so far, which may be nil, with nodes that have room and that only a limit bars.
// Estimates do not show them, as they may have no victim of their own. free must ignore limits.
func (r *relief) inFreeRoom(free *place.Attempt, pod *fw.Pod, within *fw.NodeSet, avoided map[*fw.Node]bool, best *nodeSearch) *nodeSearch {
	s := r.scenario
	type barred struct {
		rank.Candidate
		over fw.Overdraft
	}
	var all []barred
	for c := range s.placer.Ranker.Candidates(pod.Shape, s.policies.ProfileFor(pod).Unlimited(), within) {
		if over := r.overdraft(pod, c.Node); over.Binds() && !avoided[c.Node] && !r.beyond[over.Limit] {
			all = append(all, barred{c, over})
		}
	}
	nearest := heap.New(all, func(a, b barred) int {
		return cmp.Or(cmp.Compare(a.over.Amount, b.over.Amount), a.Compare(&b.Candidate))
	})
	tried := map[fw.Limit]bool{}
	for nearest.Len() > 0 && len(tried) < maxNodeSearches && (best == nil || len(tried) < otherLimits) {
		next := nearest.Pop()
		if tried[next.over.Limit] || !free.Accepts(pod, next.Node) {
			continue
		}
		tried[next.over.Limit] = true
		n := &nodeSearch{scenario: s, attempt: free, pod: pod, node: next.Node, depth: len(s.taken)}
		if r.complete(n) && (best == nil || n.least.compare(best.least) < 0) {
			best = n
		}
	}
	return best
}

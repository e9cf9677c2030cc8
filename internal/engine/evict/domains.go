package evict

import (
	"cmp"
	"iter"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/heap"
)

const (
	// maxMoveDomains is in how many domains a gang looks for moves. It takes those with the most room, which need the fewest.
	maxMoveDomains = 4
	// domainBatch is how many domains at a time, in the order of their floors, a gang estimates in full.
	domainBatch = 8
)

// prospect is how promising a domain is, which is the cost of its cheapest node.
type prospect struct {
	domain *fw.NodeSet
	index  int
	cost   cost
	rough  bool
}

func (p prospect) costing(e *estimate) prospect {
	if p.cost, p.rough = (cost{verdict: fw.Forbidden}), false; e != nil {
		p.cost, p.rough = e.cost, e.rough
	}
	return p
}

// Domains implements framework.Search.
func (s *search) Domains() iter.Seq[*fw.NodeSet] {
	domains := s.placer.Attempt(place.Request{Step: s.step}).Domains()
	if !s.policies.Constrained(s.step) {
		return domains
	}
	shape := slices.MinFunc(s.step.Pods, place.LargestFirst).Shape
	all := s.roomy(domains, shape)
	batch := len(all)
	if len(s.step.Pods) > 1 {
		batch = domainBatch
	}
	byFloor := heap.New(all, compareProspects)
	return func(yield func(*fw.NodeSet) bool) {
		for left := heap.New(nil, compareProspects); left.Len()+byFloor.Len() > 0; {
			if left.Len() == 0 {
				for range min(batch, byFloor.Len()) {
					left.Push(byFloor.Pop())
				}
			}
			if next := left.Pop(); next.rough {
				left.Push(next.costing(s.cheapest(s.estimatesFor(shape), shape, next.domain)))
			} else if !yield(next.domain) {
				return
			}
		}
	}
}

func compareProspects(x, y prospect) int {
	return cmp.Or(x.cost.compare(y.cost), fw.TrueFirst(x.rough, y.rough), x.index-y.index)
}

// roomy leaves out the domains that could not take the step's pods of one shape even if all within reach were evicted.
func (s *search) roomy(domains iter.Seq[*fw.NodeSet], shape *fw.Shape) (kept []prospect) {
	sets := plan.PodSets(s.step.Pods)
	count := sets[slices.IndexFunc(sets, func(set plan.PodSet) bool { return set.Shape == shape })].Count
	f, free := s.caches.floorsFor(s.scope, shape), s.placer.Ranker.SlotCounter(shape, s.profile.Unlimited())
	for domain := range domains {
		var least *estimate
		slots := 0
		for _, node := range s.placer.Ranker.Nodes(domain) {
			floor := s.caches.currentFloor(f, node)
			if floor == nil {
				slots += free(node)
				continue
			}
			if slots += floor.slots; least == nil || floor.cost.compare(least.cost) < 0 {
				least = floor
			}
		}
		if slots >= count {
			kept = append(kept, prospect{domain: domain, index: len(kept)}.costing(least))
		}
		if s.moves() && len(s.step.Pods) > 1 && len(kept) == maxMoveDomains {
			break
		}
	}
	return kept
}

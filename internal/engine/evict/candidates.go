package evict

import (
	"cmp"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// candidate is a pod that may be evicted, with the cost of its eviction.
type candidate struct {
	pod  *fw.Pod
	cost cost
	// rate is the weight of that for each GPU that the pod itself frees.
	rate int64
	// with is the group that goes with it, or nil.
	with *fw.Group
}

// candidates finds the pods that a scenario could take next.
type candidates struct {
	scenario *scenario
	holders  *holders
	// unmovable is told of each shape that is found to have no room anywhere.
	unmovable map[*fw.Shape]*policyset.Profile
	// groupCosts remembers whole groups, which each of their pods would ask about, as of groupCostsAt.
	groupCosts   map[*fw.Group]cost
	groupCostsAt fw.Cursor
}

func (f *candidates) of(pod *fw.Pod) (candidate, bool) {
	s := f.scenario
	if !s.reaches(pod) {
		return candidate{}, false
	}
	c := candidate{pod: pod, with: plan.GoesWith(pod)}
	if c.with == nil {
		c.cost = s.assess(new(s.draft.Measure(s.draft.EvictionOf(pod))))
	} else {
		c.cost = f.groupCost(pod.Gang, c.with)
	}
	if !s.draft.Meter.Timeless {
		c.rate = int64(float64(c.cost.weight) / s.draft.Meter.SizeOf(pod) / 1000)
	}
	return c, c.cost.verdict != fw.Forbidden
}

func (f *candidates) groupCost(gang *fw.Gang, group *fw.Group) cost {
	s := f.scenario
	if cursor := s.cluster.Cursor(); f.groupCosts == nil || cursor != f.groupCostsAt || s.disableCaches {
		f.groupCosts, f.groupCostsAt = map[*fw.Group]cost{}, cursor
	}
	c, known := f.groupCosts[group]
	if !known {
		c = s.assess(f.holders.measure(gang, group))
		f.groupCosts[group] = c
	}
	return c
}

// compare puts first those whose loss ranks least, and then follows victim order.
func (f *candidates) compare(a, b candidate) int {
	c := cmp.Or(a.cost.compareRank(b.cost), min(a.cost.pods, 1)-min(b.cost.pods, 1), cmp.Compare(a.rate, b.rate))
	if c != 0 {
		return c
	}
	return f.scenario.policies.CompareVictims(a.pod, b.pod)
}

// on returns those of a node, in order.
func (f *candidates) on(node *fw.Node) []candidate { return f.closing(node, nil) }

// closing is on, but returns none as soon as it is clear that all of them would not close the gaps.
func (f *candidates) closing(node *fw.Node, lacks gaps) (found []candidate) {
	s := f.scenario
	for _, pod := range node.Pods {
		if pod.State.Active() && s.reaches(pod) && (s.disableCaches || s.inScope(pod)) {
			found = append(found, candidate{pod: pod})
		}
	}
	for i, enough := 0, lacks.closedBy(found); i < len(found); {
		if !enough {
			return nil
		}
		c, ok := candidate{}, !s.moves() || f.couldMove(found[i].pod)
		if ok {
			c, ok = f.of(found[i].pod)
		}
		if ok {
			found[i] = c
			i++
			continue
		}
		found = slices.Delete(found, i, i+1)
		enough = lacks.closedBy(found)
	}
	if !lacks.closedBy(found) {
		return nil
	}
	slices.SortFunc(found, f.compare)
	return found
}

// everywhere returns them in no fixed order, and stops at limit.
func (f *candidates) everywhere(limit int) (found []candidate) {
	for id, node := range f.scenario.cluster.Nodes() {
		if !f.scenario.disableCaches && !f.scenario.scope.coversAny(f.holders.byNode[id].all) {
			continue
		}
		for _, pod := range node.Pods {
			if len(found) == limit {
				return found
			}
			if pod.Gang == nil || !f.scenario.disableCaches && !f.scenario.inScope(pod) {
				continue
			}
			if c, ok := f.of(pod); ok {
				found = append(found, c)
			}
		}
	}
	return found
}

func (f *candidates) couldMove(pod *fw.Pod) bool {
	could := f.scenario.hasPlaceToGo(pod)
	if !could {
		f.unmovable[pod.Shape] = f.scenario.policies.ProfileFor(pod).Unlimited()
	}
	return could
}

// hasPlaceToGo rules out a pod for which there is no room elsewhere. A sharer might move to the next GPU.
func (t *tools) hasPlaceToGo(pod *fw.Pod) bool {
	// Asking about a shape that no other pod has would cost a pass over the nodes.
	unique := pod.Shape.Count <= 1 && len(pod.GPUs) == 0
	// Under a limit, its own leaving may make the room.
	return fitsNextGPU(pod) || unique || t.placer.Ranker.FitsElsewhere(pod.Shape, t.policies.ProfileFor(pod).Unlimited(), pod.Node)
}

func fitsNextGPU(pod *fw.Pod) bool {
	node := pod.Node
	if len(pod.GPUs) == 0 || node.IdleGPUs(&node.Soon) > 0 {
		return len(pod.GPUs) > 0
	}
	for gpu, held := range node.Soon.Shares {
		if held > 0 && !slices.Contains(pod.GPUs, gpu) && held+pod.Shape.Slice.ShareOf(node.GPUMemoryMiB) <= fw.WholeGPU {
			return true
		}
	}
	return false
}

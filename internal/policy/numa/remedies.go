package numa

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// maxRemedies is the most sets of one size that 8 zones have.
const maxRemedies = 70

// remedies lists, for each set of zones that the refused unit may pick, what that set lacks.
func (p *Policy) remedies(shape *fw.Shape, node *fw.Node) (ways [][]fw.Gap) {
	s, a := p.stateOf(node), &p.admission
	a.run(s.topology, s.soon, shape, s.policy)
	k := a.zoneCount(s.policy)
	if k == 0 {
		return nil
	}
	if s.countSets(k) > maxRemedies {
		return [][]fw.Gap{nil}
	}
	for zones := range s.sets(k) {
		if zones&a.required != a.required {
			continue
		}
		var gaps []fw.Gap
		for r, want := range a.want {
			if lacks := want - zones.sum(s.row(a.available, r)); lacks > 0 {
				gaps = append(gaps, s.gap(node, zones, s.resources[r], lacks))
			}
		}
		ways = append(ways, gaps)
	}
	// An eviction may also send an earlier container to another zone.
	if len(a.affinities) > 0 {
		ways = append(ways, nil)
	}
	return ways
}

// gap counts GPUs in parts, as several sharers hold one.
func (s *nodeState) gap(node *fw.Node, zones zoneMask, resource string, lacks int64) fw.Gap {
	gap := fw.Gap{Amount: lacks, Held: s.holders(node, zones, resource)}
	if resource == fw.GPU && node.Soon.SharedGPUs > 0 {
		gap.Amount = fw.MulCapped(lacks, fw.WholeGPU)
		for pod, gpus := range gap.Held {
			gap.Held[pod] = fw.MulCapped(gpus, fw.WholeGPU)
		}
		passToSharers(gap.Held, node)
	}
	return gap
}

// holders returns what each pod would give back of a resource in some zones.
func (s *nodeState) holders(node *fw.Node, zones zoneMask, resource string) map[*fw.Pod]int64 {
	held := map[*fw.Pod]int64{}
	for _, pod := range node.Pods {
		draws := pod.Zones
		if isBound(pod.State) {
			draws = s.allocations[pod].draws
		}
		for i := range draws {
			if zone, known := slices.BinarySearch(s.ids, draws[i].Zone); known && zones&(1<<zone) != 0 {
				held[pod] = fw.AddCapped(held[pod], draws[i].Amount.Get(resource))
			}
		}
	}
	return held
}

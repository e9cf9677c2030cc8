package evict

import (
	"cmp"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster/fit"
)

// gap is so much of a resource that a node lacks for a pod. With no resource, it is one that a filter names.
type gap struct {
	fw.Gap
	resource string
}

type gaps []gap

// gapsOn returns what a node lacks. GPUs are counted as Share, whole or not, so
// closing the gaps is necessary and need not be enough.
func (t *tools) gapsOn(node *fw.Node, shape *fw.Shape) (lacks gaps) {
	t.placer.Ranker.Demand(shape).Shortfalls(node, &node.Soon, func(s fit.Shortfall) {
		amount := s.Want - s.Free
		if s.Resource == fw.GPU || s.Resource == fit.SharedGPU {
			s.Resource, amount = fit.SharedGPU, max(1, shape.GPUShare(node.GPUMemoryMiB)-node.FreeGPU(&node.Soon))
		}
		lacks = append(lacks, gap{fw.Gap{Amount: amount}, s.Resource})
	})
	return lacks
}

func remediesOf(refusal *fw.Refusal) [][]fw.Gap {
	if refusal == nil || refusal.Remedies == nil {
		return [][]fw.Gap{nil}
	}
	return refusal.Remedies()
}

func (gs gaps) with(remedy []fw.Gap) gaps {
	gs = slices.Clip(gs)
	for _, g := range remedy {
		gs = append(gs, gap{Gap: g})
	}
	return gs
}

func (g *gap) heldBy(pod *fw.Pod) int64 {
	switch g.resource {
	case "":
		return g.Held[pod]
	case fit.OwnDevices:
		return pod.Shape.OwnDevices
	case fit.SharedGPU:
		return pod.Shape.GPUShare(pod.Node.GPUMemoryMiB)
	}
	return pod.Shape.Requests.Get(g.resource)
}

// narrowedBy reports whether evicting the pod could help. With no gaps, any pod could.
func (gs gaps) narrowedBy(pod *fw.Pod) bool {
	return len(gs) == 0 || slices.ContainsFunc(gs, func(g gap) bool { return g.heldBy(pod) > 0 })
}

// closedBy reports whether the candidates hold enough to close every gap.
func (gs gaps) closedBy(some []candidate) bool {
	for _, g := range gs {
		for _, c := range some {
			if g.Amount > 0 && c.pod.State.Active() {
				g.Amount -= g.heldBy(c.pod)
			}
		}
		if g.Amount > 0 {
			return false
		}
	}
	return true
}

// cheapest guesses at the cheapest of the candidates that close the gaps. It returns nil if all of them do not.
func (gs gaps) cheapest(all []candidate) (chosen []candidate, least cost) {
	if len(all) == 0 || !gs.closedBy(all) {
		return nil, least
	}
	chosen, least = gs.takeInOrder(all)
	for i, c := range all {
		if c.cost.compare(least) < 0 && gs.closedBy(all[i:i+1]) {
			chosen, least = all[i:i+1], c.cost
		}
	}
	if len(chosen) <= 2 || gs[len(gs)-1].resource != "" {
		return chosen, least
	}
	largestFirst := slices.SortedStableFunc(slices.Values(all), func(a, b candidate) int {
		return cmp.Or(
			cmp.Compare(max(a.cost.verdict, least.verdict), max(b.cost.verdict, least.verdict)),
			cmp.Compare(max(a.cost.priority, least.priority), max(b.cost.priority, least.priority)),
			fw.TrueFirst(least.disruptive || !a.cost.disruptive, least.disruptive || !b.cost.disruptive),
			cmp.Compare(gs.partClosedBy(b.pod), gs.partClosedBy(a.pod)))
	})
	if fewer, total := gs.takeInOrder(largestFirst); total.compare(least) < 0 {
		return fewer, total
	}
	return chosen, least
}

func (gs gaps) partClosedBy(pod *fw.Pod) (part float64) {
	for _, g := range gs {
		part += float64(min(g.heldBy(pod), g.Amount)) / float64(g.Amount)
	}
	return part
}

// takeInOrder takes candidates until they close the gaps, and lets off those that the later ones made spare.
func (gs gaps) takeInOrder(all []candidate) ([]candidate, cost) {
	n := 1
	for !gs.closedBy(all[:n]) {
		n++
	}
	chosen := slices.Clone(all[:n])
	for i := n - 2; i >= 0; i-- {
		c := chosen[i]
		chosen = slices.Delete(chosen, i, i+1)
		if !gs.closedBy(chosen) {
			chosen = slices.Insert(chosen, i, c)
		}
	}
	total := noCost
	for i, c := range chosen {
		if c.with == nil || !slices.ContainsFunc(chosen[:i], func(earlier candidate) bool { return earlier.with == c.with }) {
			total = total.plus(c.cost)
		}
	}
	return chosen, total
}

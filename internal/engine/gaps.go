package engine

import (
	"cmp"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// gap is so much of a resource that a node lacks for a pod, or else one that a filter names.
type gap struct {
	fw.Gap
	resource string
}

type gaps []gap

// gaps returns what a node lacks. GPUs are counted as Share, whole or not, so
// closing the gaps is necessary and need not be enough.
func (e *Engine) gaps(shape *fw.Shape, node *fw.Node) (lacks gaps) {
	for s := range e.shortfalls(shape, node) {
		amount := s.want - s.free
		if s.resource == fw.GPU || s.resource == sharedGPU {
			s.resource, amount = sharedGPU, max(1, shape.GPUShare(node.GPUMemoryMiB)-node.FreeGPU(&node.Soon))
		}
		lacks = append(lacks, gap{fw.Gap{Amount: amount}, s.resource})
	}
	return lacks
}

var anyRemedy = [][]fw.Gap{nil}

func remediesOf(refusal *fw.Refusal) [][]fw.Gap {
	if refusal == nil || refusal.Remedies == nil {
		return anyRemedy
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
	case sharedGPU:
		return pod.Shape.GPUShare(pod.Node.GPUMemoryMiB)
	}
	return pod.Shape.Requests.Get(g.resource)
}

// narrowedBy reports whether evicting the pod could help. With no gaps, any pod could.
func (gs gaps) narrowedBy(pod *fw.Pod) bool {
	return len(gs) == 0 || slices.ContainsFunc(gs, func(g gap) bool { return g.heldBy(pod) > 0 })
}

// closedBy reports whether the victims hold enough to close every gap.
func (gs gaps) closedBy(victims []victim) bool {
	for _, g := range gs {
		for _, v := range victims {
			if g.Amount > 0 && v.pod.State.Active() {
				g.Amount -= g.heldBy(v.pod)
			}
		}
		if g.Amount > 0 {
			return false
		}
	}
	return true
}

// cheapest guesses at the least harmful of the victims that close the gaps. It returns nil if all of them do not.
func (gs gaps) cheapest(victims []victim) (chosen []victim, least harm) {
	if len(victims) == 0 || !gs.closedBy(victims) {
		return nil, least
	}
	chosen, least = gs.takeInOrder(victims)
	for i, v := range victims {
		if v.harm.compare(least) < 0 && gs.closedBy(victims[i:i+1]) {
			chosen, least = victims[i:i+1], v.harm
		}
	}
	if len(chosen) > 2 && gs[len(gs)-1].resource == "" {
		largestFirst := slices.SortedStableFunc(slices.Values(victims), func(a, b victim) int {
			return cmp.Or(cmp.Compare(max(a.harm.verdict, least.verdict), max(b.harm.verdict, least.verdict)),
				cmp.Compare(max(a.harm.priority, least.priority), max(b.harm.priority, least.priority)), cmp.Compare(gs.partClosedBy(b.pod), gs.partClosedBy(a.pod)))
		})
		if fewer, h := gs.takeInOrder(largestFirst); h.compare(least) < 0 {
			chosen, least = fewer, h
		}
	}
	return chosen, least
}

func (gs gaps) partClosedBy(pod *fw.Pod) (part float64) {
	for _, g := range gs {
		part += float64(min(g.heldBy(pod), g.Amount)) / float64(g.Amount)
	}
	return part
}

// takeInOrder takes victims until they do, and lets off those that the later ones made spare.
func (gs gaps) takeInOrder(victims []victim) ([]victim, harm) {
	n := 1
	for !gs.closedBy(victims[:n]) {
		n++
	}
	chosen := slices.Clone(victims[:n])
	for i := n - 2; i >= 0; i-- {
		v := chosen[i]
		if chosen = slices.Delete(chosen, i, i+1); !gs.closedBy(chosen) {
			chosen = slices.Insert(chosen, i, v)
		}
	}
	total := noHarm
	for i, v := range chosen {
		if v.with == nil || !slices.ContainsFunc(chosen[:i], func(earlier victim) bool { return earlier.with == v.with }) {
			total = total.plus(v.harm)
		}
	}
	return chosen, total
}

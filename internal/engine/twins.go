package engine

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	fw "github.com/berth-scheduler/berth/framework"
)

// Impartial is a policy whose cached answers are the same for twins: nodes that
// differ only in name and labels, and have the same CPU, memory, GPUs and pod slots
// free. It need not hold for a shape that selects by label or asks for more than those.
type Impartial interface {
	// SinglesOut reports whether the policy knows more of this node, which then has no twin.
	SinglesOut(node *fw.Node) bool
}

// allImpartial reports whether every policy that has a part in a node's mark is.
func allImpartial(policies []fw.Policy) bool {
	return !slices.ContainsFunc(policies, func(policy fw.Policy) bool {
		switch policy.(type) {
		case Impartial:
		case fw.Filter, fw.Wisher, fw.Scorer, fw.GPUScorer, fw.TieBreaker:
			return true
		}
		return false
	})
}

// sorts numbers the nodes that differ only in name and labels, from 1.
type sorts struct {
	numbers map[string]int32
	byNode  []sorted
}

type sorted struct {
	object *corev1.Node
	number int32
}

// sortOf returns 0 for a node that is like no other.
func (e *Engine) sortOf(node *fw.Node) int32 {
	if node.Object == nil || slices.ContainsFunc(e.impartial, func(p Impartial) bool { return p.SinglesOut(node) }) {
		return 0
	}
	s := &e.rankings.roster.sorts
	if known := &s.byNode[node.ID]; known.object != node.Object {
		info := node.NodeInfo
		info.Object = nil
		key := fmt.Sprintf("%v %q", info, node.Object.Annotations)
		for _, taint := range node.Object.Spec.Taints {
			key += " " + taint.ToString()
		}
		if s.numbers[key] == 0 {
			s.numbers[key] = int32(len(s.numbers) + 1)
		}
		*known = sorted{node.Object, s.numbers[key]}
	}
	return s.byNode[node.ID].number
}

// plainLoad reports whether a node's room tells all about its ledgers.
func plainLoad(node *fw.Node) bool {
	has, used := &node.Allocatable, &node.Soon.Used
	return node.Unsettled == 0 && node.Soon.SharedGPUs == 0 && node.Placeholder.Pods == 0 &&
		used.CPU <= has.CPU && used.Memory <= has.Memory && used.GPUs <= has.GPUs && used.Pods < has.Pods
}

// seesSorts reports whether nodes of one sort are all the same to a shape, but for their load.
func (e *Engine) seesSorts(shape *fw.Shape, prof *profile) bool {
	return prof.impartial && !e.Forgetful && len(shape.Ports)+len(shape.Requests.Other) == 0 &&
		(shape.Rules == nil || len(shape.Rules.Selector) == 0 && shape.Rules.Affinity == nil)
}

// twinFinder remembers some of the nodes that a pass has seen, by their room.
type twinFinder [128]int32

// earlier returns a twin of node i that the pass has seen, or -1.
func (f *twinFinder) earlier(rooms []room, i int) int {
	r := &rooms[i]
	if !r.plain {
		return -1
	}
	const scatter = 0x9E3779B97F4A7C15
	slot := &f[((uint64(r.sort)*scatter+uint64(r.cpu))*scatter+uint64(r.memory))*scatter>>57]
	if j := int(*slot) - 1; j >= 0 {
		if o := &rooms[j]; o.sort == r.sort && o.cpu == r.cpu && o.memory == r.memory && o.gpus == r.gpus && o.pods == r.pods {
			return j
		}
	}
	*slot = int32(i + 1)
	return -1
}

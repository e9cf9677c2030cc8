package rank

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// noClass is for a node that is like no other.
const noClass = 0

// nodeClasses gives one number, from 1, to the nodes that differ only in name and labels.
type nodeClasses struct {
	numbers map[string]int32
	byNode  []classified
}

type classified struct {
	object *corev1.Node
	class  int32
}

// resize reports whether it has started afresh, as it must when changing annotations have piled up classes.
func (c *nodeClasses) resize(nodes int) (renumbered bool) {
	renumbered = c.numbers == nil || len(c.numbers) > 4*nodes
	if renumbered {
		*c = nodeClasses{numbers: map[string]int32{}}
	}
	c.byNode = append(c.byNode, make([]classified, nodes-len(c.byNode))...)
	return renumbered
}

func (c *nodeClasses) of(node *fw.Node) int32 {
	known := &c.byNode[node.ID]
	if node.Object == nil {
		return noClass
	}
	if known.object != node.Object {
		info := node.NodeInfo
		info.Object = nil
		key := fmt.Sprintf("%v %q", info, node.Object.Annotations)
		for _, taint := range node.Object.Spec.Taints {
			key += " " + taint.ToString()
		}
		if c.numbers[key] == noClass {
			c.numbers[key] = int32(len(c.numbers) + 1)
		}
		*known = classified{node.Object, c.numbers[key]}
	}
	return known.class
}

// hasPlainLoad reports whether the summary of what a node has free tells all about its ledgers.
func hasPlainLoad(node *fw.Node) bool {
	has, used := &node.Allocatable, &node.Soon.Used
	return node.Unsettled == 0 && node.Soon.SharedGPUs == 0 && node.Soon.OtherGPUs == 0 && node.Placeholder.Pods == 0 &&
		used.CPU <= has.CPU && used.Memory <= has.Memory && used.GPUs <= has.GPUs && used.Pods < has.Pods
}

// ratesByClass reports whether the nodes of one class differ only in their load, as far as a shape can tell.
func ratesByClass(shape *fw.Shape, profile *policyset.Profile) bool {
	return profile.Symmetric && len(shape.Ports)+len(shape.Requests.Other) == 0 &&
		(shape.Rules == nil || len(shape.Rules.Selector) == 0 && shape.Rules.Affinity == nil && shape.Rules.Queue == nil)
}

// identicalNodes is a small hash table of the nodes that a pass has seen. It holds their index plus one.
type identicalNodes [128]int32

// earlier returns a node that the pass has seen and that is identical to node i, or -1.
func (seen *identicalNodes) earlier(rows []row, i int) int {
	r := &rows[i]
	if !r.plain {
		return -1
	}
	const scatter = 0x9E3779B97F4A7C15
	slot := &seen[((uint64(r.class)*scatter+uint64(r.free.CPU))*scatter+uint64(r.free.Memory))*scatter>>57]
	if j := int(*slot) - 1; j >= 0 && rows[j].class == r.class && rows[j].free == r.free {
		return j
	}
	*slot = int32(i + 1)
	return -1
}

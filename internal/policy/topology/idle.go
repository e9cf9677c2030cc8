package topology

import (
	"iter"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

func (m *nodeEntry) noteUse(node *fw.Node) {
	busy := 0
	if node.IdleGPUs(&node.Soon) < node.Allocatable.GPUs {
		busy = 1
	}
	for d := m.leaf; d != nil && busy != m.busy; d = d.parent {
		d.busy += busy - m.busy
	}
	m.busy = busy
}

// Sparing implements policyset.Domains.
func (p *Policy) Sparing(hierarchy *fw.Constraint, node *fw.Node) iter.Seq[*fw.Node] {
	return func(yield func(*fw.Node) bool) {
		t := p.tree(hierarchy)
		var broken *domain
		for d := t.at(node, len(hierarchy.Levels)); d != nil && d.depth > 0 && d.busy == 0; d = d.parent {
			broken = d
		}
		if broken == nil || len(broken.Nodes) == 1 {
			return
		}
		// The narrower the domain that is already in use, the less is broken up.
		for depth := len(hierarchy.Levels); depth >= broken.depth; depth-- {
			for _, d := range t.partlyUsed(depth) {
				if slices.ContainsFunc(d.Nodes, func(n *fw.Node) bool { return t.nodes[n.ID].busy == 0 && !yield(n) }) {
					return
				}
			}
		}
	}
}

// partlyUsed returns the domains that have both busy and idle nodes, those with the fewest idle first.
func (t *tree) partlyUsed(depth int) (domains []*domain) {
	for _, d := range t.byDepth[depth] {
		if 0 < d.busy && d.busy < len(d.Nodes) && d.free[fw.DimGPU].Float() > 0 {
			domains = append(domains, d)
		}
	}
	slices.SortStableFunc(domains, func(a, b *domain) int { return len(a.Nodes) - a.busy - (len(b.Nodes) - b.busy) })
	return domains
}

package powerbudget

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster/power"
)

// Withhold implements framework.Withholder. Idle GPUs that no budget could power are nobody's share,
// or the queue that came first would hold all the watts and yet be within its share.
func (p *Policy) Withhold(total []float64) {
	if !p.Limited() {
		return
	}
	m := p.meter.update()
	closures := slices.DeleteFunc(slices.Clone(p.closer.Closures()), func(c *fw.Closure) bool { return !c.InForce(p.now) })
	var open []*fw.Node
	for _, node := range p.cluster.Nodes() {
		if node.Serves() && node.IdleGPUs(&node.Soon) > 0 && !slices.ContainsFunc(closures, func(c *fw.Closure) bool { return c.Covers(node) }) {
			open = append(open, node)
		}
	}
	// wanted is what each group would add with all its idle GPUs busy.
	wanted := map[*group]microwatts{}
	for _, node := range open {
		n, load := &m.nodes[node.ID], power.LoadIn(node, &node.Soon)
		load.BusyGPUs, load.OtherGPUs = power.Full.BusyGPUs, power.Full.OtherGPUs
		for _, g := range n.groups {
			wanted[g] += n.drawAt(load) - n.draws[soon]
		}
	}
	dark := make([]fw.Share, len(total))
	for _, node := range open {
		powered := 1.0
		for _, g := range m.nodes[node.ID].groups {
			if left := max(0, g.budget.most-g.draws[soon]); left < wanted[g] {
				powered = min(powered, float64(left)/float64(wanted[g]))
			}
		}
		for dim, d := range p.cluster.Dimensions() {
			if d.Resource == fw.GPU && d.Covers(node.GPUModel) {
				dark[dim] += fw.Share((1 - powered) * float64(node.IdleGPUs(&node.Soon)*fw.WholeGPU))
			}
		}
	}
	// Whole GPUs, so that shares do not shift with every core.
	for dim, share := range dark {
		total[dim] = max(0, total[dim]-float64((share+fw.WholeGPU/2)/fw.WholeGPU*fw.WholeGPU))
	}
}

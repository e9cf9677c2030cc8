package cluster

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// CanUse implements framework.Cluster.
func (c *Cluster) CanUse(shape *fw.Shape, node *fw.Node) bool {
	resource := shape.GPUResource()
	offers := resource == "" || node.Allocatable.Get(resource) > 0 || node.ClaimableGPUs+c.claimable.unattached > 0
	return offers && node.Serves() && (c.NodeRules == nil || c.NodeRules.Filter(shape, node) == nil)
}

// prospect is what a waiting pod's GPUs will count as, going by the nodes that it can use.
type prospect struct {
	// model is set if they all have that one.
	model string
	// worth is that of the node where its GPUs count least, and varies says that on some they count more.
	worth  fw.Worth
	varies bool
}

// prospects remembers them by reach. An answer stands until the queues are counted afresh, so that a pod leaves them as it came.
type prospects struct {
	nodesWithParts int
	// known is nil while no charge depends on a node's model or worth.
	known     map[fw.Reach]knownProspect
	nodeEpoch uint64
}

type knownProspect struct {
	prospect
	shape *fw.Shape
}

// maxProspects is how many are checked one by one after a node has changed. More are thrown away.
const maxProspects = 256

func (p *prospects) needed(c *Cluster) bool {
	return p.nodesWithParts > 0 || slices.ContainsFunc(c.dimensions, func(d fw.Dimension) bool { return d.PerModel })
}

func (p *prospects) reset(c *Cluster) {
	p.known, p.nodeEpoch = nil, c.nodeEpoch
	if p.needed(c) {
		p.known = map[fw.Reach]knownProspect{}
	}
}

// settle reports whether the queues must be counted afresh.
func (p *prospects) settle(c *Cluster) (outdated bool) {
	if p.nodeEpoch == c.nodeEpoch {
		return false
	}
	p.nodeEpoch = c.nodeEpoch
	if p.needed(c) != (p.known != nil) || len(p.known) > maxProspects {
		return true
	}
	for _, old := range p.known {
		if now := prospectOf(c, old.shape); now.model != old.model || now.varies != old.varies || !slices.Equal(now.worth, old.worth) {
			return true
		}
	}
	return false
}

func (p *prospects) of(c *Cluster, shape *fw.Shape) prospect {
	if p.known == nil || shape.GPUResource() == "" {
		return prospect{}
	}
	known, ok := p.known[shape.Reach()]
	if !ok {
		known = knownProspect{prospectOf(c, shape), shape}
		p.known[shape.Reach()] = known
	}
	return known.prospect
}

func prospectOf(c *Cluster, shape *fw.Shape) (ahead prospect) {
	resource, nominal := shape.GPUResource(), fw.WholeGPU
	if resource != fw.GPU && len(shape.Devices) > 0 {
		nominal = shape.Devices[0].Nominal
	}
	var least fw.Share
	for _, node := range c.nodes {
		if !c.CanUse(shape, node) {
			continue
		}
		worth := node.Worth.Of(resource, nominal)
		if least == 0 {
			ahead.model, least = node.GPUModel, worth
		}
		if node.GPUModel != ahead.model {
			ahead.model = ""
		}
		ahead.varies, least = ahead.varies || worth != least, min(least, worth)
	}
	if least != 0 && least != nominal {
		ahead.worth = fw.Worth{{Name: resource, Value: least}}
	}
	return ahead
}

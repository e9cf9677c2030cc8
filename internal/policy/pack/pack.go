// Package pack places pods so as to strand the least GPU and draw the least power.
//
// Each node has a potential: how much of what is free on it will be hard to
// use, given the pods that this cluster sees. A pod goes where the potential
// rises least. docs/placement.md has the formula.
package pack

import (
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster/power"
)

// The weights of the terms. The optimum is flat around them.
const (
	remainderWeight     = 40
	strandedWeight      = 1.2
	fragmentationWeight = 300
	hostWattWeight      = 0.7
	gpuWattWeight       = 4
	pressureWeight      = 550
	imbalanceWeight     = 30
	// pressureOnset has a model count as scarce a little before it is sure to run out.
	pressureOnset = 1.05
	// usualOtherCPU is the part of the CPU that pods with no GPU may take before stranded GPU counts for more.
	usualOtherCPU = 0.3
)

const (
	// pressureSteps rounds the price of a scarce model, so that cached scores outlive most placements.
	pressureSteps = 32
	// enoughSharers is how many sharing pods it takes for their sizes to predict the next ones.
	enoughSharers = 32
	// openingCost is what an idle GPU costs a sharer until then. One in use costs less than 1.
	openingCost = 4
)

// Args are the policy's arguments.
type Args struct {
	// GPUs is Pack, or Spread to give a sharing pod the emptiest GPU of the node that it is packed onto.
	GPUs string `json:"gpus"`
}

// DefaultArgs pack both nodes and their GPUs.
func DefaultArgs() Args { return Args{GPUs: "Pack"} }

// Policy is a Scorer, a GPUScorer, a TieBreaker and a Tuner.
type Policy struct {
	cluster    fw.Cluster
	spreadGPUs bool
	mix        *workloadMix
	// These are the cluster's turnover when mix was made.
	gpuTurnover, otherTurnover int
	// headroom falls from 1 to 0 as the GPUs fill up. It lowers the power terms and raises those for room.
	headroom                            float64
	strandedFactor, fragmentationFactor float64
	noGPUs                              bool
	scarcity                            map[string]float64
	epoch                               uint64
	nodes                               []nodeState // by NodeID
}

// nodeState is what Pack knows of a node before the pod arrives.
type nodeState struct {
	version, epoch   uint64
	potential, price float64
	freeGPU          fw.Share
	object           *corev1.Node
	power            power.Model
}

// New returns the policy.
func New(cluster fw.Cluster, args Args) (*Policy, error) {
	if args.GPUs != "Pack" && args.GPUs != "Spread" {
		return nil, fmt.Errorf("gpus: %q is neither Pack nor Spread", args.GPUs)
	}
	return &Policy{cluster: cluster, spreadGPUs: args.GPUs == "Spread", scarcity: map[string]float64{}}, nil
}

// Name implements framework.Policy.
func (*Policy) Name() string { return "Pack" }

// Tune implements framework.Tuner.
func (p *Policy) Tune() (changed bool) {
	gpu, other := p.cluster.Turnover()
	if p.mix == nil || 10*(gpu-p.gpuTurnover) > p.mix.gpuPods || 10*(other-p.otherTurnover) > max(p.mix.otherPods, p.mix.gpuPods) {
		p.mix, p.gpuTurnover, p.otherTurnover, changed = learnMix(p.cluster), gpu, other, true
		clear(p.scarcity)
	}
	var capacity, used float64
	for _, pool := range p.cluster.Pools() {
		capacity += pool.Capacity[fw.DimGPU].Float()
		used += pool.Used[fw.DimGPU].Float()
	}
	if headroom := math.Round(4*min(1, max(0, (0.9-used/max(capacity, 1))/0.1))) / 4; headroom != p.headroom || p.noGPUs != (capacity == 0) {
		p.headroom, p.noGPUs, changed = headroom, capacity == 0, true
	}
	p.strandedFactor = strandedWeight * (4 - 3*p.headroom) * (1 + 10*min(0.2, max(0, p.mix.otherCPU-usualOtherCPU)))
	p.fragmentationFactor = fragmentationWeight * (3 - 2*p.headroom) / 3
	repriced := p.priceModels(capacity - used)
	changed = changed || repriced
	if changed {
		p.epoch++
	}
	return changed
}

// priceModels makes dearer the models that will run out first for the pods bound to them.
func (p *Policy) priceModels(free float64) (changed bool) {
	if len(p.mix.modelSets) == 0 {
		return false
	}
	pools := p.cluster.Pools()
	pressure := make([]float64, len(pools))
	for _, set := range p.mix.modelSets {
		room := float64(milli)
		for _, pool := range pools {
			if slices.Contains(set.models, pool.Model) {
				room += max(0, pool.Capacity[fw.DimGPU].Float()-pool.Used[fw.DimGPU].Float())
			}
		}
		for i, pool := range pools {
			if slices.Contains(set.models, pool.Model) {
				pressure[i] += set.share * free / room
			}
		}
	}
	for i, pool := range pools {
		if scarcity := math.Round(pressureSteps*(1-1/max(1, pressureOnset*pressure[i]))) / pressureSteps; scarcity != p.scarcity[pool.Model] {
			p.scarcity[pool.Model], changed = scarcity, true
		}
	}
	return changed
}

// Score implements framework.Scorer.
func (p *Policy) Score(shape *fw.Shape, node *fw.Node, gpus []int) float64 {
	before := p.state(node)
	idle := node.IdleGPUs(&node.Soon)
	whole := min(shape.Requests.GPUs, idle)
	remainders := float64(whole) * (p.mix.remainderCosts[0] - p.mix.remainderCosts[100])
	demand := whole * fw.WholeGPU
	idle -= whole
	for _, gpu := range gpus {
		share, free := shape.Slice.ShareOf(node.GPUMemoryMiB), fw.WholeGPU-node.Soon.Held(gpu)
		if !p.spreadGPUs {
			remainders += p.mix.sharingCost(share, free)
		}
		demand += share
		if free == fw.WholeGPU {
			idle--
		}
	}
	if free := node.FreeOtherGPUs(&node.Soon); free > 0 {
		other := min(free, shape.OtherGPUsOn(node))
		demand, idle = demand+other, min(fw.MaxGPUs, idle+(free-other)/fw.WholeGPU)
	}
	after := p.potential(node, before.freeGPU-demand, idle, shape.Requests.CPU, shape.Requests.Memory)
	cost := remainderWeight*remainders + after - before.potential + before.price*float64(demand)/float64(fw.WholeGPU)
	// Costs that differ by rounding error alone are a tie.
	cost = math.RoundToEven(cost*0x1p20) / 0x1p20
	return 50 - 50*cost/(math.Abs(cost)+1000)
}

// potential leaves out the remainders of shared GPUs, whose change is cheaper to find than their sum.
func (p *Policy) potential(node *fw.Node, freeGPU fw.Share, idle, moreCPU, moreMemory int64) float64 {
	has, used := &node.Allocatable, &node.Soon.Used
	cpu, memory := max(0, max(0, has.CPU-used.CPU)-moreCPU), max(0, max(0, has.Memory-used.Memory)-moreMemory)
	watts := hostWattWeight * p.headroom * p.nodes[node.ID].power.Host(has.CPU-cpu)
	if p.noGPUs {
		return watts + imbalanceWeight*p.mix.imbalance(float64(cpu), float64(memory))
	}
	return watts + p.strandedFactor*p.mix.cachedStranded(freeGPU, cpu, memory) + p.fragmentationFactor*p.mix.fragmentation(idle)
}

func (p *Policy) state(node *fw.Node) *nodeState {
	if p.mix == nil {
		p.Tune()
	}
	if int(node.ID) >= len(p.nodes) {
		p.nodes = append(p.nodes, make([]nodeState, len(p.cluster.Nodes())-len(p.nodes))...)
	}
	s := &p.nodes[node.ID]
	if s.version == node.Version && s.epoch == p.epoch {
		return s
	}
	if s.object != node.Object {
		s.object = node.Object
		s.power, _ = power.Of(&node.NodeInfo)
	}
	other := node.FreeOtherGPUs(&node.Soon)
	s.version, s.epoch, s.freeGPU = node.Version, p.epoch, node.FreeGPU(&node.Soon)+other
	s.potential = p.potential(node, s.freeGPU, min(fw.MaxGPUs, node.IdleGPUs(&node.Soon)+other/fw.WholeGPU), 0, 0)
	s.price = gpuWattWeight*p.headroom*(s.power.GPU.Busy-s.power.GPU.Idle) + pressureWeight*p.scarcity[node.GPUModel]
	return s
}

// ScoreGPU implements framework.GPUScorer.
func (p *Policy) ScoreGPU(shape *fw.Shape, node *fw.Node, free fw.Share) float64 {
	switch {
	case p.spreadGPUs:
		return float64(free) / float64(milli)
	case p.mix == nil || p.mix.sharers < enoughSharers:
		return -float64(free) / float64(milli)
	}
	cost := remainderWeight * p.mix.sharingCost(shape.Slice.ShareOf(node.GPUMemoryMiB), free)
	if free == fw.WholeGPU {
		idle := node.IdleGPUs(&node.Soon)
		cost += p.fragmentationFactor * (p.mix.fragmentation(idle-1) - p.mix.fragmentation(idle))
	}
	return -cost
}

// TieBreak implements framework.TieBreaker: the node with the least free GPU,
// and then the one that the pod fills best.
func (p *Policy) TieBreak(shape *fw.Shape, node *fw.Node) float64 {
	has, used := &node.Allocatable, &node.Soon.Used
	fill := (float64(used.CPU)+float64(shape.Requests.CPU))/float64(max(has.CPU, 1)) +
		(float64(used.Memory)+float64(shape.Requests.Memory))/float64(max(has.Memory, 1))
	return min(fill, 2)/4 - float64(p.state(node).freeGPU/milli)
}

// SinglesOut implements policyset.Symmetric.
func (*Policy) SinglesOut(*fw.Node) bool { return false }

// Package pack places pods so as to strand the least GPU and draw the least power.
//
// Each node has a potential: how much of what is free on it will be hard to
// use, given the pods that this cluster sees. A pod goes where the potential
// rises least. docs/placement.md has the formula.
package pack

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster/power"
)

// The weights of the terms. The optimum is flat around them.
const (
	holeWeight     = 40
	starvedWeight  = 1.2
	blockWeight    = 300
	hostWattWeight = 0.7
	gpuWattWeight  = 4
	pressureWeight = 550
	lopsidedWeight = 30
	// pressureOnset has a model count as scarce a little before it is sure to run out.
	pressureOnset = 1.05
	// usualOtherCPU is the part of the CPU that pods with no GPU may take before starving counts for more.
	usualOtherCPU = 0.3
)

const (
	// pressureSteps rounds the price of a scarce model, so that cached scores outlive most placements.
	pressureSteps = 32
	// enoughSharers is how many sharing pods it takes for their sizes to foretell the next ones.
	enoughSharers = 32
)

// Policy is a Scorer, a GPUScorer, a TieBreaker and a Tuner.
type Policy struct {
	cluster fw.Cluster
	mix     *mix
	// These are the cluster's turnover when mix was made.
	gpuTurnover, otherTurnover int
	// fade turns the power terms off as the cluster fills up, and those for room up.
	fade             float64
	starving, blocks float64
	noGPUs           bool
	scarcity         map[string]float64
	epoch            uint64
	nodes            []nodeState // by NodeID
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
func New(cluster fw.Cluster) *Policy {
	return &Policy{cluster: cluster, scarcity: map[string]float64{}}
}

// Name implements framework.Policy.
func (*Policy) Name() string { return "Pack" }

// Tune implements framework.Tuner.
func (p *Policy) Tune() (changed bool) {
	gpu, other := p.cluster.Turnover()
	if p.mix == nil || 10*(gpu-p.gpuTurnover) > p.mix.gpuPods || 10*(other-p.otherTurnover) > max(p.mix.otherPods, p.mix.gpuPods) {
		p.mix, p.gpuTurnover, p.otherTurnover, changed = learn(p.cluster), gpu, other, true
		clear(p.scarcity)
	}
	var capacity, used float64
	for _, pool := range p.cluster.Pools() {
		capacity += pool.Capacity[fw.DimGPU].Float()
		used += pool.Used[fw.DimGPU].Float()
	}
	if fade := math.Round(4*min(1, max(0, (0.9-used/max(capacity, 1))/0.1))) / 4; fade != p.fade || p.noGPUs != (capacity == 0) {
		p.fade, p.noGPUs, changed = fade, capacity == 0, true
	}
	p.starving = starvedWeight * (4 - 3*p.fade) * (1 + 10*min(0.2, max(0, p.mix.otherCPU-usualOtherCPU)))
	p.blocks = blockWeight * (3 - 2*p.fade) / 3
	if changed = p.priceModels(capacity-used) || changed; changed {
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
	holes := float64(whole) * (p.mix.holes[0] - p.mix.holes[100])
	demand := whole * fw.WholeGPU
	idle -= whole
	for _, gpu := range gpus {
		share, free := shape.Slice.ShareOf(node.GPUMemoryMiB), fw.WholeGPU-node.Soon.Held(gpu)
		holes += p.mix.hole(free-share) - p.mix.hole(free)
		if demand += share; free == fw.WholeGPU {
			idle--
		}
	}
	after := p.potential(node, before.freeGPU-demand, idle, shape.Requests.CPU, shape.Requests.Memory)
	cost := holeWeight*holes + after - before.potential + before.price*float64(demand)/float64(fw.WholeGPU)
	// Costs that differ by rounding error alone are a tie.
	cost = math.RoundToEven(cost*0x1p20) / 0x1p20
	return 50 - 50*cost/(math.Abs(cost)+1000)
}

// potential leaves out the holes, whose change is cheaper to find than their sum.
func (p *Policy) potential(node *fw.Node, freeGPU fw.Share, idle, moreCPU, moreMemory int64) float64 {
	has, used := &node.Allocatable, &node.Soon.Used
	cpu, memory := max(0, max(0, has.CPU-used.CPU)-moreCPU), max(0, max(0, has.Memory-used.Memory)-moreMemory)
	watts := hostWattWeight * p.fade * p.nodes[node.ID].power.Host(has.CPU-cpu)
	if p.noGPUs {
		return watts + lopsidedWeight*p.mix.lopsided(float64(cpu), float64(memory))
	}
	return watts + p.starving*p.mix.starvedAt(freeGPU, cpu, memory) + p.blocks*p.mix.broken(idle)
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
	s.version, s.epoch, s.freeGPU = node.Version, p.epoch, node.FreeGPU(&node.Soon)
	s.potential = p.potential(node, s.freeGPU, node.IdleGPUs(&node.Soon), 0, 0)
	s.price = gpuWattWeight*p.fade*(s.power.GPU.Busy-s.power.GPU.Idle) + pressureWeight*p.scarcity[node.GPUModel]
	return s
}

// ScoreGPU implements framework.GPUScorer. Until the mix is worth trusting it
// takes the fullest GPU that fits.
func (p *Policy) ScoreGPU(shape *fw.Shape, node *fw.Node, free fw.Share) float64 {
	if p.mix == nil || p.mix.sharers < enoughSharers {
		return -float64(free) / float64(milli)
	}
	cost := holeWeight * (p.mix.hole(free-shape.Slice.ShareOf(node.GPUMemoryMiB)) - p.mix.hole(free))
	if free == fw.WholeGPU {
		idle := node.IdleGPUs(&node.Soon)
		cost += p.blocks * (p.mix.broken(idle-1) - p.mix.broken(idle))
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

// SinglesOut implements engine.Impartial.
func (*Policy) SinglesOut(*fw.Node) bool { return false }

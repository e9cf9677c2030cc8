package poweraware

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster/power"
)

// Policy is a FieldScorer, a GPUScorer and a Planner.
type Policy struct {
	Args
	cluster fw.Cluster
	nodes   []nodeState // by NodeID
	// These are scratch space, reused between calls.
	table  table
	unused [2][]float64
}

// nodeState is a node as the criteria see it.
type nodeState struct {
	version uint64
	// used and allocatable are millicores, bytes and pods. unused is the share left of the first two.
	used, allocatable [3]float64
	unused            [2]float64
	watts             float64
	// gain is remembered for the last shape, as most nodes do not change between two pods.
	gain    float64
	gainFor *fw.Shape

	load    power.Load
	model   power.Model
	outlook power.Outlook
	object  *corev1.Node
}

// New returns the policy, or says which argument is unusable.
func New(cluster fw.Cluster, args Args) (*Policy, error) {
	return &Policy{Args: args, cluster: cluster}, args.validate()
}

// Name implements framework.Policy.
func (*Policy) Name() string { return "PowerAware" }

func amounts(r *fw.Resources) [3]float64 {
	return [3]float64{float64(r.CPU), float64(r.Memory), float64(r.Pods)}
}

// podRequests is what the node's pods request. It leaves out the room held for backups, which is idle.
func podRequests(node *fw.Node) fw.Resources {
	used := node.Soon.Used
	used.Sub(&node.Placeholder)
	return used
}

func (p *Policy) stateOf(node *fw.Node) *nodeState {
	if int(node.ID) >= len(p.nodes) {
		p.nodes = append(p.nodes, make([]nodeState, len(p.cluster.Nodes())-len(p.nodes))...)
	}
	s := &p.nodes[node.ID]
	if s.version == node.Version {
		return s
	}
	if s.object != node.Object {
		s.object = node.Object
		s.model, _ = power.Of(&node.NodeInfo)
	}
	s.version, s.load, s.gainFor = node.Version, power.LoadOf(node), nil
	s.watts, s.used, s.allocatable = s.model.Watts(s.load, p.EmptyNodesSleep), amounts(new(podRequests(node))), amounts(&node.Allocatable)
	s.unused = [2]float64{unused(s.used[0], s.allocatable[0]), unused(s.used[1], s.allocatable[1])}
	s.outlook = s.model.Outlook(s.load, p.EmptyNodesSleep, p.LookAhead && p.Scaling == byRange)
	return s
}

// ScoreField implements framework.FieldScorer. Row k describes all the nodes
// with the pod on k. From sums taken once, each row costs the same however many nodes there are.
func (p *Policy) ScoreField(pod *fw.Pod, nodes []*fw.Node) []float64 {
	size, vector := amounts(&pod.Shape.Requests), p.Scaling == byVector
	if vector {
		size[0], size[1] = float64(pod.Size.CPU), float64(pod.Size.Memory)
	}
	var watts float64
	var spread [3]moments
	var free [2]float64
	t, n := p.table.resize(len(nodes)), float64(len(nodes))
	p.unused = [2][]float64{resized(p.unused[0], len(nodes)), resized(p.unused[1], len(nodes))}
	for k, node := range nodes {
		s := p.stateOf(node)
		watts, t[colPower][k] = watts+s.watts, p.gain(s, pod, node, vector)
		for i := range spread {
			t[colCPUBalance+i][k] = s.used[i]
			spread[i].add(s.used[i])
		}
		for i := range free {
			p.unused[i][k], t[colCPUFragmentation+i][k] = s.unused[i], unused(s.used[i]+size[i], s.allocatable[i])
			free[i] += s.unused[i]
		}
	}
	// So far each cell describes one node. These make it describe them all.
	for k := 0; vector && k < len(nodes); k++ {
		t[colPower][k] = (watts + t[colPower][k]) / n
	}
	for i, m := range spread {
		column := t[colCPUBalance+i]
		for k, used := range column {
			column[k] = m.variation(n, used, size[i])
		}
	}
	for i, sum := range free {
		column := t[colCPUFragmentation+i]
		for k, before := range p.unused[i] {
			column[k] = (sum - before + column[k]) / n
		}
	}
	scores := p.closeness(t)
	for k := range scores {
		scores[k] *= 100
	}
	return scores
}

func (p *Policy) gain(s *nodeState, pod *fw.Pod, node *fw.Node, vector bool) float64 {
	shape, millicores := pod.Shape, pod.Size.CPU
	if !vector {
		millicores = shape.Requests.CPU
		if s.gainFor == shape {
			return s.gain
		}
	}
	// A sharer wakes no GPU as long as busy ones have room.
	woken := int64(shape.Slice.Devices)
	for gpu := 0; woken > 0 && gpu < len(node.Soon.Shares); gpu++ {
		if held := node.Soon.Shares[gpu]; held > 0 && held+shape.Slice.ShareOf(node.GPUMemoryMiB) <= fw.WholeGPU {
			woken--
		}
	}
	after := power.Load{Millicores: fw.AddCapped(s.load.Millicores, millicores), BusyGPUs: s.load.BusyGPUs + min(shape.Requests.GPUs, fw.MaxGPUs) + woken, Awake: true}
	after.OtherGPUs = s.load.OtherGPUs + shape.OtherGPUsOn(node)
	s.gain, s.gainFor = s.outlook.Gain(&s.model, after), shape
	return s.gain
}

// ScoreGPU takes the fullest GPU that fits.
func (*Policy) ScoreGPU(_ *fw.Shape, _ *fw.Node, free fw.Share) float64 {
	return -1000 * float64(free) / float64(fw.WholeGPU)
}

// Window implements framework.Planner.
func (p *Policy) Window() time.Duration {
	if p.Optimizer == topsis {
		return 0
	}
	return p.BatchWindow.Duration
}

// MaxMoves implements framework.Planner.
func (p *Policy) MaxMoves() int { return p.Moves }

package poweraware

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/power"
)

// Policy is a FieldScorer, a GPUScorer and a Planner.
type Policy struct {
	Args
	cluster fw.Cluster
	nodes   []host // by NodeID
	rows    []row
}

// host is a node as the criteria see it.
type host struct {
	version uint64
	object  *corev1.Node
	model   power.Model
	load    power.Load
	watts   float64
	// used and has are millicores, bytes and pods.
	used, has [3]float64
	// gain is remembered for the last shape, as most nodes do not change between two pods.
	gain    float64
	gainFor *fw.Shape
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

func (p *Policy) host(node *fw.Node) *host {
	if int(node.ID) >= len(p.nodes) {
		p.nodes = append(p.nodes, make([]host, len(p.cluster.Nodes())-len(p.nodes))...)
	}
	h := &p.nodes[node.ID]
	if h.version == node.Version {
		return h
	}
	if h.object != node.Object {
		h.object = node.Object
		h.model, _ = power.Of(&node.NodeInfo)
	}
	h.version, h.load, h.gainFor = node.Version, power.LoadOf(node), nil
	h.watts, h.used, h.has = h.model.Watts(h.load, p.EmptyNodesSleep), amounts(&node.Soon.Used), amounts(&node.Allocatable)
	return h
}

// ScoreField implements framework.FieldScorer. Row k describes all the nodes
// with the pod on k. From sums taken once, each row costs the same however many nodes there are.
func (p *Policy) ScoreField(pod *fw.Pod, nodes []*fw.Node) []float64 {
	size := amounts(&pod.Shape.Requests)
	if p.Scaling == byVector {
		size[0], size[1] = float64(pod.Size.CPU), float64(pod.Size.Memory)
	}
	var watts float64
	var spread [3]moments
	var free [2]float64
	for _, node := range nodes {
		h := p.host(node)
		watts += h.watts
		for i, used := range h.used {
			spread[i].add(used)
		}
		free[0], free[1] = free[0]+unused(h.used[0], h.has[0]), free[1]+unused(h.used[1], h.has[1])
	}
	n := float64(len(nodes))
	p.rows = p.rows[:0]
	for _, node := range nodes {
		h := p.host(node)
		var r row
		if r[colPower] = p.gain(h, pod, node); p.Scaling == byVector {
			r[colPower] = (watts + r[colPower]) / n
		}
		for i, used := range h.used {
			r[colCPUBalance+i] = spread[i].variation(n, used, size[i])
		}
		for i := range free {
			r[colCPUFragmentation+i] = (free[i] - unused(h.used[i], h.has[i]) + unused(h.used[i]+size[i], h.has[i])) / n
		}
		p.rows = append(p.rows, r)
	}
	scores := p.closeness(p.rows)
	for i := range scores {
		scores[i] *= 100
	}
	return scores
}

func (p *Policy) gain(h *host, pod *fw.Pod, node *fw.Node) float64 {
	shape, millicores := pod.Shape, pod.Size.CPU
	if p.Scaling == byRange {
		if millicores = shape.Requests.CPU; h.gainFor == shape {
			return h.gain
		}
	}
	// A sharer wakes no GPU as long as busy ones have room.
	woken := int64(shape.Slice.Devices)
	for _, held := range node.Soon.Shares {
		if woken > 0 && held > 0 && held+shape.Slice.ShareOf(node.GPUMemoryMiB) <= fw.WholeGPU {
			woken--
		}
	}
	after := power.Load{Millicores: fw.AddCapped(h.load.Millicores, millicores), BusyGPUs: h.load.BusyGPUs + min(shape.Requests.GPUs, fw.MaxGPUs) + woken, Awake: true}
	h.gain, h.gainFor = h.model.Gain(h.load, after, p.EmptyNodesSleep, p.LookAhead && p.Scaling == byRange), shape
	return h.gain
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

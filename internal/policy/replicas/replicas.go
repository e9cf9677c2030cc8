// Package replicas keeps packing from putting all of a service on one node, whose loss would end it.
package replicas

import (
	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
)

// wish outranks every score, and none of the pod's own preferences.
const wish = 1.0 / 1024

// Policy sends a replica to a second node, if that takes no further GPU. Once there are two, it has no say.
type Policy struct {
	// packs reports whether a profile packs. A gang's is "" if it names none.
	packs func(profile string) bool
	// hosts counts each controller's active replicas by node, and seats has where each is counted.
	hosts map[types.UID]map[*fw.Node]int
	seats map[*fw.Pod]seat
}

type seat struct {
	controller types.UID
	node       *fw.Node
}

// New returns the policy for a cluster that is still empty.
func New(packs func(profile string) bool) *Policy {
	return &Policy{packs: packs, hosts: map[types.UID]map[*fw.Node]int{}, seats: map[*fw.Pod]seat{}}
}

// Name implements framework.Policy.
func (*Policy) Name() string { return "Replicas" }

func isReplica(pod *fw.Pod) bool { return pod.Owner != nil && pod.Owner.Service }

// PodMoved implements framework.PodObserver.
func (p *Policy) PodMoved(pod *fw.Pod, _ fw.Position) {
	if old, counted := p.seats[pod]; counted {
		delete(p.seats, pod)
		hosts := p.hosts[old.controller]
		if hosts[old.node]--; hosts[old.node] == 0 {
			delete(hosts, old.node)
		}
		if len(hosts) == 0 {
			delete(p.hosts, old.controller)
		}
	}
	if !isReplica(pod) || !pod.State.Active() {
		return
	}
	if p.hosts[pod.Controller] == nil {
		p.hosts[pod.Controller] = map[*fw.Node]int{}
	}
	p.hosts[pod.Controller][pod.Node]++
	p.seats[pod] = seat{pod.Controller, pod.Node}
}

// Touches implements framework.Examiner. It leaves out a gang, which ends with any of its nodes, and a pod that has a backup.
func (p *Policy) Touches(pod *fw.Pod) bool {
	return isReplica(pod) && len(p.hosts[pod.Controller]) == 1 && pod.Bounds == nil && pod.Gang != nil && pod.Gang.Root.Minimum() <= 1 && p.packs(pod.Gang.Profile)
}

// Examine implements framework.Examiner.
func (p *Policy) Examine(pod *fw.Pod) (fw.Examination, *fw.Wait) {
	e := examination{shape: pod.Shape}
	for node := range p.hosts[pod.Controller] {
		e.host = node
	}
	return e, nil
}

// examination is that of a replica whose siblings are all on one host.
type examination struct {
	shape *fw.Shape
	host  *fw.Node
}

// Judge implements framework.Examination.
func (examination) Judge(*fw.Node) (bool, *fw.Refusal) { return true, nil }

// Wishes implements framework.WishfulExamination.
func (e examination) Wishes(nodes []*fw.Node) []float64 {
	wishes, least := make([]float64, len(nodes)), int64(fw.MaxGPUs)
	for _, node := range nodes {
		least = min(least, e.gpusSpent(node))
	}
	for i, node := range nodes {
		if node != e.host && e.gpusSpent(node) == least {
			wishes[i] = wish
		}
	}
	return wishes
}

// gpusSpent counts the idle GPUs that the pod would start to share on a node, and those that it would leave without a core or a GiB each.
func (e examination) gpusSpent(node *fw.Node) int64 {
	opened, share := int64(e.shape.Slice.Devices), e.shape.Slice.ShareOf(node.GPUMemoryMiB)
	for _, held := range node.Soon.Shares {
		if held > 0 && held+share <= fw.WholeGPU {
			opened = max(0, opened-1)
		}
	}
	asks, idle := &e.shape.Requests, node.IdleGPUs(&node.Soon)
	cpu, memory := node.Free(&node.Soon, fw.CPU), node.Free(&node.Soon, fw.Memory)
	usable := func(gpus, cpu, memory int64) int64 { return max(0, min(gpus, cpu/1000, memory>>30)) }
	taken := opened + asks.GPUs
	return opened + max(0, usable(idle-taken, cpu, memory)-usable(idle-taken, cpu-asks.CPU, memory-asks.Memory))
}

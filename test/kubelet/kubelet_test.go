// Package kubelet checks berth's NUMA predictions against the kubelet's own
// Topology Manager, CPU manager and memory manager. It is a module of its own
// to keep their dependencies out of berth's.
package kubelet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"

	cadvisor "github.com/google/cadvisor/lib/model"
	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/kubelet/cm/cpumanager"
	cpustate "k8s.io/kubernetes/pkg/kubelet/cm/cpumanager/state"
	cputopology "k8s.io/kubernetes/pkg/kubelet/cm/cpumanager/topology"
	"k8s.io/kubernetes/pkg/kubelet/cm/memorymanager"
	memorystate "k8s.io/kubernetes/pkg/kubelet/cm/memorymanager/state"
	"k8s.io/kubernetes/pkg/kubelet/cm/topologymanager"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
	"k8s.io/utils/cpuset"

	"github.com/berth-scheduler/berth/internal/testkit"
)

const gi = 1 << 30

var quiet klog.Logger

// zone is the hardware of one NUMA node. Memory and huge pages are in Gi.
type zone struct {
	id, cpus, memory, hugePages int
	devices                     map[corev1.ResourceName]int
}

// kubelet is the part of one that admits pods to zones.
type kubelet struct {
	policy, scope string
	zones         []zone
	manager       topologymanager.Manager
	cpu           *cpuProvider
	memory        *memoryProvider
	devices       *deviceProvider
}

// newKubelet reserves a CPU and 1Gi of the first zone for the system.
func newKubelet(t *testing.T, policy, scope string, zones []zone) *kubelet {
	must := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	machine := &cadvisor.MachineInfo{NumSockets: len(zones)}
	for i, z := range zones {
		node := cadvisor.Node{Id: z.id, Memory: uint64(z.memory+z.hugePages) * gi, HugePages: []cadvisor.HugePagesInfo{{PageSize: gi / 1024, NumPages: uint64(z.hugePages)}}}
		for range z.cpus {
			node.Cores = append(node.Cores, cadvisor.Core{Id: machine.NumCores, Threads: []int{machine.NumCores}, SocketID: i})
			machine.NumCores++
		}
		machine.Topology = append(machine.Topology, node)
	}
	manager, err := topologymanager.NewManager(quiet, machine.Topology, policy, scope, nil)
	must(err)
	layout, err := cputopology.Discover(quiet, machine)
	must(err)
	cpu, err := cpumanager.NewStaticPolicy(quiet, layout, 1, cpuset.New(0), manager, nil)
	must(err)
	memory, err := memorymanager.NewPolicyStatic(quiet, machine, map[int]map[corev1.ResourceName]uint64{zones[0].id: {corev1.ResourceMemory: gi}}, manager)
	must(err)
	k := &kubelet{policy, scope, zones, manager,
		&cpuProvider{Policy: cpu, state: cpustate.NewMemoryState(quiet), layout: layout},
		&memoryProvider{memory, memorystate.NewMemoryState(quiet)}, newDeviceProvider(zones, manager)}
	must(cpu.Start(quiet, k.cpu.state))
	must(memory.Start(quiet, k.memory.state))
	for _, provider := range []topologymanager.HintProvider{k.devices, k.cpu, k.memory} {
		manager.AddHintProvider(quiet, provider)
	}
	return k
}

// admit leaves no trace of a pod that it refuses.
func (k *kubelet) admit(pod *corev1.Pod) lifecycle.PodAdmitResult {
	cpus, memory, devices := k.cpu.state.GetDefaultCPUSet(), k.memory.state.GetMachineState(), maps.Clone(k.devices.free)
	k.cpu.spare, k.cpu.chose, k.devices.spare = cpuset.New(), false, stock{}
	result := k.manager.Admit(klog.NewContext(context.Background(), quiet), &lifecycle.PodAdmitAttributes{Pod: pod, Operation: lifecycle.AddOperation})
	if !result.Admit {
		k.cpu.state.SetDefaultCPUSet(cpus)
		k.memory.state.SetMachineState(memory)
		k.devices.free = devices
	}
	return result
}

// zonesOf returns the ids that the pod's containers were given.
func (k *kubelet) zonesOf(pod *corev1.Pod) (ids []int) {
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		blocks := k.memory.state.GetMemoryBlocks(string(pod.UID), c.Name)
		if len(blocks) > 0 {
			ids = append(ids, blocks[0].NUMAAffinity...)
		}
		ids = append(ids, k.devices.given[string(pod.UID)+c.Name]...)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// forgetMemoryGroups erases which zones the memory manager has tied together for earlier pods, as no exporter shows that.
func (k *kubelet) forgetMemoryGroups() {
	machine := k.memory.state.GetMachineState()
	for id, node := range machine {
		node.NumberOfAssignments, node.Cells = 0, []int{id}
	}
	k.memory.state.SetMachineState(machine)
}

// export does what an exporter does.
func (k *kubelet) export() *nrt.NodeResourceTopology {
	object := testkit.NewZones("n1", "policy="+k.policy+" scope="+k.scope)
	allocatable := k.cpu.GetAllocatableCPUs(k.cpu.state)
	for _, z := range k.zones {
		exported := nrt.Zone{Name: fmt.Sprint("node-", z.id), Type: "Node"}
		add := func(name corev1.ResourceName, capacity, allocatable, available int) {
			quantity := func(n int) resource.Quantity { return *resource.NewQuantity(int64(n), resource.DecimalSI) }
			exported.Resources = append(exported.Resources,
				nrt.ResourceInfo{Name: string(name), Capacity: quantity(capacity), Allocatable: quantity(allocatable), Available: quantity(available)})
		}
		cpus := allocatable.Intersection(k.cpu.layout.CPUDetails.CPUsInNUMANodes(z.id))
		add(corev1.ResourceCPU, z.cpus, cpus.Size(), cpus.Intersection(k.cpu.state.GetDefaultCPUSet()).Size())
		for name, table := range k.memory.state.GetMachineState()[z.id].MemoryMap {
			add(name, int(table.TotalMemSize), int(table.Allocatable), int(table.Free))
		}
		for name, count := range z.devices {
			add(name, count, count, k.devices.free[slot{name, z.id}])
		}
		object.Zones = append(object.Zones, exported)
	}
	return object
}

func endsEarly(pod *corev1.Pod, c *corev1.Container) bool {
	return c.RestartPolicy == nil && slices.ContainsFunc(pod.Spec.InitContainers, func(init corev1.Container) bool { return init.Name == c.Name })
}

type hints = map[string][]topologymanager.TopologyHint

// cpuProvider is the CPU manager's static policy.
type cpuProvider struct {
	cpumanager.Policy
	state  cpustate.State
	layout *cputopology.CPUTopology
	// chose says that the policy has used a freedom that berth cannot foresee: it
	// passed over an init container's spare CPUs, or did not fill the lowest zone first.
	chose bool
	spare cpuset.CPUSet
}

func (p *cpuProvider) GetTopologyHints(log klog.Logger, pod *corev1.Pod, c *corev1.Container, op lifecycle.Operation) hints {
	return p.Policy.GetTopologyHints(log, p.state, pod, c, op)
}

func (p *cpuProvider) GetPodTopologyHints(log klog.Logger, pod *corev1.Pod, op lifecycle.Operation) hints {
	return p.Policy.GetPodTopologyHints(log, p.state, pod, op)
}

func (p *cpuProvider) AllocatePod(log klog.Logger, pod *corev1.Pod, op lifecycle.Operation) error {
	return p.Policy.AllocatePod(log, p.state, pod, op)
}

func (p *cpuProvider) Allocate(_ context.Context, pod *corev1.Pod, c *corev1.Container, op lifecycle.Operation) error {
	err := p.Policy.Allocate(quiet, p.state, pod, c, op)
	got, _ := p.state.GetCPUSet(string(pod.UID), c.Name)
	ids := p.layout.CPUDetails.KeepOnly(got).NUMANodes().List()
	leftLower := p.layout.CPUDetails.CPUsInNUMANodes(ids[:max(0, len(ids)-1)]...).Intersection(p.state.GetDefaultCPUSet()).Difference(cpuset.New(0))
	spareZones := p.layout.CPUDetails.KeepOnly(p.spare).NUMANodes()
	p.chose = p.chose || !leftLower.IsEmpty() || !p.spare.IsSubsetOf(got) && (!got.IsSubsetOf(p.spare) || spareZones.Size() > 1 && !got.IsEmpty())
	if endsEarly(pod, c) {
		p.spare = p.spare.Union(got)
	} else {
		p.spare = p.spare.Difference(got)
	}
	return err
}

// memoryProvider is the memory manager's static policy.
type memoryProvider struct {
	policy memorymanager.Policy
	state  memorystate.State
}

func (p *memoryProvider) GetTopologyHints(log klog.Logger, pod *corev1.Pod, c *corev1.Container, op lifecycle.Operation) hints {
	return p.policy.GetTopologyHints(log, p.state, pod, c, op)
}

func (p *memoryProvider) GetPodTopologyHints(log klog.Logger, pod *corev1.Pod, op lifecycle.Operation) hints {
	return p.policy.GetPodTopologyHints(log, p.state, pod, op)
}

func (p *memoryProvider) AllocatePod(log klog.Logger, pod *corev1.Pod, op lifecycle.Operation) error {
	return p.policy.AllocatePod(log, p.state, pod, op)
}

func (p *memoryProvider) Allocate(ctx context.Context, pod *corev1.Pod, c *corev1.Container, op lifecycle.Operation) error {
	return p.policy.Allocate(ctx, p.state, pod, c, op)
}

package mixed

import (
	"fmt"
	"strings"

	"github.com/berth-scheduler/berth/internal/input/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

const (
	hostname = "kubernetes.io/hostname"
	// Driver provides the GPUs of the nodes that have a ResourceSlice.
	Driver = "gpu.example.com"
	// nic is an extended resource that is no GPU.
	nic = "example.com/nic"
	// attachLimit is how many CSI volumes a node takes.
	attachLimit = 2
)

// origins are the places that latency bounds are measured from.
var origins = []string{"mast-0", "mast-1"}

type node struct {
	name string
	// domains has the value of each topology label.
	domains      map[string]string
	cpus, gib    int
	gpus, gpuMiB int
	model        string
	devices      int
	// On an amd node the GPUs are AMD's. On a sliced one each is half a board.
	amd, sliced               bool
	nics                      int
	numaPolicy, numaScope     string
	tainted, cordoned, failed bool
	cloud                     bool
	idleWatts                 int
	freeVolumes               int
	// roundTripMs is by origin.
	roundTripMs map[string]int
	// tenants take room here: pods that run, pods whose backup this is, and moved pods that are to restart here.
	tenants []*seat
}

// fastDevices is how many of a node's devices, counted from the first, have the attribute fast.
func (n *node) fastDevices() int { return n.devices / 2 }

func (g *generator) drawNodes() {
	count := pick(g, 2, 3, 3, 4, 4, 5, 6, 6, 8, 8, 10, 12, 16, 34, 40)
	if g.MaxDRANodes > 0 {
		g.draNodes = min(g.draNodes, 100*g.MaxDRANodes/count)
	}
	perRack := pick(g, 2, 2, 4)
	alike := g.chance(30)
	for i := range count {
		n := &node{name: fmt.Sprint("n", i), cpus: pick(g, 16, 32), gib: 128, model: pick(g, "T4", "A100"), idleWatts: pick(g, 80, 150)}
		size := pick(g, 2, 4, 4, 8, 0)
		if alike {
			n.cpus, n.model, n.idleWatts, size = 32, "A100", 150, 4
		}
		n.domains = map[string]string{hostname: n.name, "rack": fmt.Sprint("r", i/perRack), "zone": fmt.Sprint("z", i/perRack/2)}
		n.gpuMiB = map[string]int{"T4": 16000, "A100": 40000}[n.model]
		if g.chance(g.draNodes) {
			n.devices = min(size, 4)
		} else {
			n.gpus = size
		}
		if g.chance(g.numaNodes) {
			n.numaPolicy = pick(g, "single-numa-node", "single-numa-node", "restricted", "best-effort")
			n.numaScope = pick(g, "pod", "container")
		}
		n.tainted = g.chance(g.taints)
		n.cordoned = g.chance(g.taints / 3)
		n.cloud = g.bound > 0 && g.chance(10)
		if g.volumes > 0 {
			n.freeVolumes = pick(g, 0, 1, 2)
		}
		n.roundTripMs = map[string]int{}
		for _, origin := range origins {
			n.roundTripMs[origin] = pick(g, 2, 4, 8, 15, 40)
		}
		if g.rarely(g.amdNodes) {
			n.amd, n.model, n.numaPolicy = true, "MI300X", ""
		}
		n.sliced = g.rarely(g.slicedNodes)
		if g.rarely(3 * g.nics) {
			n.nics = 2
		}
		g.nodes = append(g.nodes, n)
	}
}

func (n *node) manifest() Manifest {
	labels := fmt.Sprintf("zone=%s rack=%s", n.domains["zone"], n.domains["rack"])
	size := fmt.Sprintf("cpu=%d memory=%dGi", n.cpus, n.gib)
	if n.nics > 0 {
		size += fmt.Sprint(" ", nic, "=", n.nics)
	}
	if n.sliced {
		labels += " nvidia.com/gpu.replicas=2 amd.com/compute-memory-partition=dpx_nps2"
	}
	if n.gpus > 0 && n.amd {
		labels += " amd.com/gpu.product-name=" + n.model
		size += fmt.Sprint(" amd.com/gpu=", n.gpus)
	} else if n.gpus > 0 {
		labels += fmt.Sprintf(" nvidia.com/gpu.product=%s nvidia.com/gpu.memory=%d", n.model, n.gpuMiB)
		size += fmt.Sprint(" gpu=", n.gpus)
	}
	if n.cloud {
		labels += " kubernetes.io/role=cloud"
	}
	spec := []string{fmt.Sprint("unschedulable: ", n.cordoned)}
	if n.tainted {
		spec = append(spec, "taints: [{key: special, effect: NoSchedule}]")
	}
	object := Drawing(Node(n.name, size, labels, spec...), n.idleWatts, 400)
	if n.failed {
		object = Manifest(strings.Replace(string(object), `"status":"True"`, `"status":"False"`, 1))
	}

	all := []Manifest{object, Objectf(objects.CSINode, n.name, "spec: {drivers: [{name: disk.example.com, nodeID: %s, allocatable: {count: %d}}]}", n.name, attachLimit)}
	for i := range n.freeVolumes {
		all = append(all, LocalVolume(fmt.Sprint(n.name, "-disk-", i), n.name))
	}
	if n.devices > 0 {
		all = append(all, n.resourceSlice())
	}
	if n.numaPolicy != "" {
		all = append(all, n.zones())
	}
	return Join(all...)
}

func (n *node) resourceSlice() Manifest {
	var devices []string
	for i := range n.devices {
		devices = append(devices, fmt.Sprintf("{name: gpu-%d, attributes: {fast: {bool: %t}}}", i, i < n.fastDevices()))
	}
	return Objectf(objects.ResourceSlice, n.name, "spec: {driver: %s, nodeName: %s, pool: {name: %[2]s, generation: 1, resourceSliceCount: 1}, devices: [%s]}",
		Driver, n.name, strings.Join(devices, ", "))
}

// zones is the report of an exporter that has seen every pod.
func (n *node) zones() Manifest {
	var seen, zones []string
	for _, s := range n.tenants {
		if s.runs {
			seen = append(seen, s.pod.Name)
		}
	}
	for zone := range 2 {
		cpus, gib, gpus := n.freeInZone(zone)
		text := fmt.Sprintf("cpu=%d/%d memory=%dGi/%dGi", cpus, n.cpus/2, gib, n.gib/2)
		if n.gpus > 0 {
			text += fmt.Sprintf(" gpu=%d/%d", gpus, n.gpus/2)
		}
		zones = append(zones, text)
	}
	return Zones(n.name, fmt.Sprintf("policy=%s scope=%s saw=%s", n.numaPolicy, n.numaScope, strings.Join(seen, ",")), zones...)
}

func (g *generator) latencies() Manifest {
	var all []Manifest
	for _, origin := range origins {
		var times []string
		for _, n := range g.nodes {
			times = append(times, fmt.Sprintf("%s: %d", n.name, n.roundTripMs[origin]))
		}
		all = append(all, Objectf(objects.NodeLatency, origin, "rttMs: {%s}", strings.Join(times, ", ")))
	}
	return Join(all...)
}

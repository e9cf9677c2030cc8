package check

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	json "github.com/go-json-experiment/json"
	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/input/objects"
)

const (
	singleNUMANode = "single-numa-node"
	restricted     = "restricted"
)

// amounts are by resource, in the units of Quantity.AsApproximateFloat64. Aligned amounts are whole numbers, so sums are exact.
type amounts map[corev1.ResourceName]float64

// numaNode is what a NodeResourceTopology says of a node. The maps are by zone id.
type numaNode struct {
	name, policy                 string
	podScope                     bool
	size, allocatable, available map[int]amounts
	// listed are the resources that some zone has, and that the configuration does not ignore.
	listed map[corev1.ResourceName]bool
}

// checkZones covers the nodes whose kubelets refuse a pod that they cannot align.
func checkZones(a *audit) {
	ignored := a.ignoredResources()
	for name := range a.settled.entered {
		object, known := a.get("", name, objects.NodeTopology).(*nrt.NodeResourceTopology)
		if !known {
			continue
		}
		n := readNUMANode(object, ignored)
		if n.policy != singleNUMANode && n.policy != restricted {
			continue
		}
		for _, t := range a.settled.byNode[name] {
			if t.placed {
				checkWidth(a, n, t)
			}
		}
		bound := slices.DeleteFunc(slices.Clone(a.atOnce.byNode[name]), func(t tenant) bool { return t.comes })
		// A pause pod gives way to any pod, and a reservation goes with its sharers.
		for _, p := range a.pods {
			if p.isPlaceholder() && p.Spec.NodeName == name && !p.finished() {
				bound = append(bound, tenant{pod: p})
			}
		}
		leaves := func(p *pod) bool {
			return !p.stays() || p.reservesGPU() && !slices.ContainsFunc(a.settled.byNode[name], p.guards)
		}
		if !n.holds(n.free(bound, (*pod).isPlaceholder), a.atOnce.byNode[name]) || !n.holds(n.free(bound, leaves), a.settled.byNode[name]) {
			a.fault("the NUMA zones of %s do not hold the pods that come there", name)
		}
	}
}

func (c *Checker) ignoredResources() (ignored []string) {
	if c.Config == nil {
		return nil
	}
	policies := slices.Clone(c.Config.Policies)
	for _, profile := range c.Config.Profiles {
		for _, weighted := range profile.Policies {
			policies = append(policies, weighted.Policy)
		}
	}
	for _, policy := range policies {
		var args struct {
			IgnoreResources []string `json:"ignoreResources"`
		}
		if policy.Name == "LeastNUMANodes" && json.Unmarshal(policy.Args.Raw, &args) == nil {
			ignored = append(ignored, args.IgnoreResources...)
		}
	}
	return ignored
}

func zoneID(name string) (int, bool) {
	digits, named := strings.CutPrefix(name, "node-")
	id, err := strconv.Atoi(digits)
	return id, named && err == nil && id >= 0
}

func isMemory(name corev1.ResourceName) bool {
	return name == corev1.ResourceMemory || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

func readNUMANode(object *nrt.NodeResourceTopology, ignored []string) *numaNode {
	n := &numaNode{name: object.Name, size: map[int]amounts{}, allocatable: map[int]amounts{}, available: map[int]amounts{}, listed: map[corev1.ResourceName]bool{}}
	if len(object.TopologyPolicies) > 0 {
		policy, podScope := strings.CutSuffix(object.TopologyPolicies[0], "PodLevel")
		n.policy = map[string]string{"SingleNUMANode": singleNUMANode, "Restricted": restricted}[strings.TrimSuffix(policy, "ContainerLevel")]
		n.podScope = podScope
	}
	for _, attribute := range object.Attributes {
		switch attribute.Name {
		case "topologyManagerPolicy":
			n.policy = attribute.Value
		case "topologyManagerScope":
			n.podScope = attribute.Value == "pod"
		}
	}
	for _, zone := range object.Zones {
		id, named := zoneID(zone.Name)
		if !named || zone.Type != "Node" || n.size[id] != nil {
			continue
		}
		n.size[id], n.allocatable[id], n.available[id] = amounts{}, amounts{}, amounts{}
		for _, r := range zone.Resources {
			name := corev1.ResourceName(r.Name)
			noCPUs := name == corev1.ResourceCPU && r.Allocatable.IsZero() && r.Available.IsZero()
			n.listed[name] = n.listed[name] || !noCPUs && !slices.Contains(ignored, r.Name)
			n.available[id][name] = r.Available.AsApproximateFloat64()
			n.allocatable[id][name] = max(n.available[id][name], r.Allocatable.AsApproximateFloat64())
			n.size[id][name] = max(n.allocatable[id][name], r.Capacity.AsApproximateFloat64())
		}
	}
	// berth skips an object that is past its limit on zones.
	if len(n.size) > 64 {
		n.policy = ""
	}
	return n
}

func isGuaranteed(p *pod) bool {
	for _, c := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			if limit := c.Resources.Limits[name]; limit.IsZero() || !limit.Equal(c.Resources.Requests[name]) {
				return false
			}
		}
	}
	// The kubelet gives a pod with requests of its own no exclusive CPUs or memory.
	return p.Spec.Resources == nil || len(p.Spec.Resources.Requests)+len(p.Spec.Resources.Limits) == 0
}

// aligned returns what some of a pod's containers must get from zones.
func (n *numaNode) aligned(p *pod, containers []corev1.Container) amounts {
	total, guaranteed := amounts{}, isGuaranteed(p)
	for _, c := range containers {
		for name, amount := range c.Resources.Requests {
			wholeCPUs := name == corev1.ResourceCPU && amount.MilliValue()%1000 == 0
			isDevice := strings.Contains(string(name), "/")
			if n.listed[name] && !amount.IsZero() && (isDevice || guaranteed && (wholeCPUs || isMemory(name))) {
				total[name] += float64(amount.Value())
			}
		}
	}
	return total
}

// picksOnce reports whether the kubelet picks one set of zones for the whole pod.
func (n *numaNode) picksOnce(p *pod) bool {
	return n.podScope || len(p.Spec.InitContainers)+len(p.Spec.Containers) == 1
}

// checkWidth verifies that a placed pod gets as many zones as the node's policy allows.
func checkWidth(a *audit, n *numaNode, t tenant) {
	wanted := n.aligned(t.pod, lastingContainers(t.pod))
	if len(wanted) == 0 {
		return
	}
	wrong := len(t.zones) == 0 || n.policy == singleNUMANode && n.picksOnce(t.pod) && len(t.zones) > 1
	// An init container can widen the set.
	if n.policy == restricted && n.picksOnce(t.pod) && len(t.Spec.InitContainers) == 0 {
		for name, amount := range wanted {
			wrong = wrong || !isMemory(name) && n.fewestZones(name, amount) != len(t.zones)
		}
	}
	if wrong {
		a.fault("%s gets the NUMA zones %v of %s, whose policy is %s", t.key, t.zones, n.name, n.policy)
	}
}

// fewestZones returns how many zones an amount takes on the empty node.
func (n *numaNode) fewestZones(name corev1.ResourceName, amount float64) (zones int) {
	largestFirst := slices.SortedFunc(maps.Values(n.size), func(x, y amounts) int { return cmp.Compare(y[name], x[name]) })
	for ; zones < len(largestFirst) && amount > 0; zones++ {
		amount -= largestFirst[zones][name]
	}
	return zones
}

// recordOf returns what a bound pod's annotations say that it holds of each zone, or nil.
func recordOf(p *pod) map[int]amounts {
	for _, key := range []string{"kai.scheduler/numa-placement-observed", "berth.scheduler/numa", "kai.scheduler/numa-placement-predicted"} {
		var entries []struct {
			Zone   string              `json:"zone"`
			Amount corev1.ResourceList `json:"amount"`
		}
		if objects.Unmarshal([]byte(p.Annotations[key]), &entries) != nil {
			continue
		}
		record := map[int]amounts{}
		for _, entry := range entries {
			id, named := zoneID(entry.Zone)
			if !named {
				continue
			}
			record[id] = amounts{}
			for name, amount := range entry.Amount {
				record[id][name] = amount.AsApproximateFloat64()
			}
		}
		return record
	}
	return nil
}

// free returns the most that each zone can have free once some of the bound pods are gone.
// The exporter may not have seen them all, so their records bound it too.
func (n *numaNode) free(bound []tenant, gone func(*pod) bool) map[int]amounts {
	free := map[int]amounts{}
	records := map[*pod]map[int]amounts{}
	for _, t := range bound {
		records[t.pod] = recordOf(t.pod)
	}
	for id := range n.size {
		free[id] = amounts{}
		for name := range n.listed {
			reported, unrecorded := n.available[id][name], n.allocatable[id][name]
			for p, record := range records {
				switch request := p.requests()[name]; {
				case !gone(p):
					unrecorded -= record[id][name]
				case record != nil:
					reported += record[id][name]
				case p.reservesGPU() && name == gpu:
					reported++
				default:
					reported += request.AsApproximateFloat64()
				}
			}
			free[id][name] = max(0, min(reported, unrecorded))
		}
	}
	return free
}

// zoneDemand is what a pod needs of some zones together.
type zoneDemand struct {
	zones  []int
	wanted amounts
}

// maxZoneTrials bounds the search for the zones of moved pods, which a plan does not name.
const maxZoneTrials = 10_000

// holds reports whether the tenants that come can have what they need of the free amounts.
func (n *numaNode) holds(free map[int]amounts, tenants []tenant) bool {
	everyZone := slices.Sorted(maps.Keys(free))
	// An empty demand on all the zones has the total checked.
	demands := []zoneDemand{{zones: everyZone}}
	var undecided []amounts
	for _, t := range tenants {
		wanted := n.aligned(t.pod, lastingContainers(t.pod))
		switch {
		case !t.comes || len(wanted) == 0:
		case t.placed:
			demands = append(demands, zoneDemand{t.zones, wanted})
		case n.policy == singleNUMANode && n.picksOnce(t.pod):
			undecided = append(undecided, wanted)
		default:
			demands = append(demands, zoneDemand{everyZone, wanted})
		}
	}
	trials := 0
	var search func(demands []zoneDemand, undecided []amounts) bool
	search = func(demands []zoneDemand, undecided []amounts) bool {
		trials++
		if !covers(free, demands) {
			return false
		}
		return len(undecided) == 0 || trials > maxZoneTrials || slices.ContainsFunc(everyZone, func(id int) bool {
			return search(append(slices.Clip(demands), zoneDemand{[]int{id}, undecided[0]}), undecided[1:])
		})
	}
	return search(demands, undecided)
}

// covers reports whether the zones of each demand have enough for all the demands that lie within them.
func covers(free map[int]amounts, demands []zoneDemand) bool {
	for _, outer := range demands {
		lacking := amounts{}
		for _, inner := range demands {
			if slices.ContainsFunc(inner.zones, func(id int) bool { return !slices.Contains(outer.zones, id) }) {
				continue
			}
			for name, amount := range inner.wanted {
				lacking[name] += amount
			}
		}
		for name, amount := range lacking {
			for _, id := range outer.zones {
				amount -= free[id][name]
			}
			if amount > 0 {
				return false
			}
		}
	}
	return true
}

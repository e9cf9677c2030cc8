package numa

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	corev1 "k8s.io/api/core/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

const (
	// maxZones is also the kubelet's own limit.
	maxZones = 64
	// maxAmount and maxCost are beyond any machine, and keep sums over zones from wrapping.
	maxAmount = 1 << 54
	maxCost   = 1 << 32
	// unknownCost stands for a distance that the object does not give.
	unknownCost = 255
)

// managerPolicy is the policy of a kubelet's Topology Manager.
type managerPolicy string

const (
	none           managerPolicy = "none"
	bestEffort     managerPolicy = "best-effort"
	restricted     managerPolicy = "restricted"
	singleNUMANode managerPolicy = "single-numa-node"
)

// enforced reports whether the kubelet fails a pod that it cannot align.
func (r managerPolicy) enforced() bool { return r == restricted || r == singleNUMANode }

// topology is what a NodeResourceTopology says.
type topology struct {
	policy   managerPolicy
	podScope bool
	// ids are the zones in order. Everywhere else a zone is its index here.
	ids []int
	// resources are those that are aligned on the node, sorted.
	resources                        []string
	capacity, allocatable, available table
	// costs has a row for each zone.
	costs []int64
	// closest is the least distance of any set, by its size, or -1 until it is asked for.
	closest []int64

	fingerprint string
	// exclusiveOnly says that the fingerprint leaves out pods that hold nothing aligned.
	exclusiveOnly bool
	problems      []string
}

// table is an amount for each zone, in a row for each resource.
type table []int64

func (t *topology) row(amounts table, resource int) []int64 {
	return amounts[resource*len(t.ids):][:len(t.ids)]
}

// add enters draws in a table, or with sign -1 takes them out.
func (t *topology) add(amounts table, draws []fw.ZoneDraw, sign int64) {
	for i := range draws {
		if zone, known := slices.BinarySearch(t.ids, draws[i].Zone); known {
			for r, name := range t.resources {
				amount := &t.row(amounts, r)[zone]
				*amount = min(max(*amount+sign*draws[i].Amount.Get(name), -4*maxAmount), 4*maxAmount)
			}
		}
	}
}

func isMemory(resource string) bool {
	return resource == fw.Memory || strings.HasPrefix(resource, corev1.ResourceHugePagesPrefix)
}

func zoneName(id int) string { return "node-" + strconv.Itoa(id) }

func zoneID(name string) (int, bool) {
	id, err := strconv.ParseUint(strings.TrimPrefix(name, "node-"), 10, 16)
	return int(id), err == nil && strings.HasPrefix(name, "node-")
}

// readTopology skips what it cannot use, and lists that in problems.
func readTopology(object *nrt.NodeResourceTopology, ignored []string) *topology {
	t := &topology{policy: none, fingerprint: object.Annotations[podfingerprint.Annotation]}
	t.readLegacyPolicies(object.TopologyPolicies)
	t.readAttributes(object.Attributes)
	zones := t.readZones(object.Zones)
	t.readAmounts(zones, ignored)
	t.readCosts(zones)
	return t
}

func (t *topology) skipf(format string, args ...any) {
	t.problems = append(t.problems, fmt.Sprintf(format, args...))
}

var legacyPolicies = map[string]managerPolicy{"None": none, "BestEffort": bestEffort, "Restricted": restricted, "SingleNUMANode": singleNUMANode}

func (t *topology) readLegacyPolicies(values []string) {
	for i, value := range values {
		name, podScope := strings.CutSuffix(value, "PodLevel")
		if r, known := legacyPolicies[strings.TrimSuffix(name, "ContainerLevel")]; known {
			t.policy, t.podScope = r, podScope
			return
		}
		t.skipf("topologyPolicies[%d] is skipped: %.40q is not a policy such as SingleNUMANodePodLevel", i, value)
	}
}

func (t *topology) readAttributes(attributes nrt.AttributeList) {
	for _, a := range attributes {
		among := func(values ...string) bool {
			known := slices.Contains(values, a.Value)
			if !known {
				t.skipf("attribute %s is skipped: %.40q is not one of %s", a.Name, a.Value, strings.Join(values, ", "))
			}
			return known
		}
		switch {
		case a.Name == "topologyManagerPolicy" && among(string(none), string(bestEffort), string(restricted), string(singleNUMANode)):
			t.policy = managerPolicy(a.Value)
		case a.Name == "topologyManagerScope" && among("container", "pod"):
			t.podScope = a.Value == "pod"
		case a.Name == podfingerprint.AttributeMethod && among(podfingerprint.MethodAll, podfingerprint.MethodWithExclusiveResources):
			t.exclusiveOnly = a.Value == podfingerprint.MethodWithExclusiveResources
		case a.Name == podfingerprint.Attribute:
			t.fingerprint = cmp.Or(a.Value, t.fingerprint)
		}
	}
}

// readZones sets the ids, and returns the zones in their order.
func (t *topology) readZones(all nrt.ZoneList) (zones []*nrt.Zone) {
	byID := map[int]*nrt.Zone{}
	for i := range all {
		switch id, ok := zoneID(all[i].Name); {
		case all[i].Type != "Node":
		case !ok:
			t.skipf("zones[%d] is skipped: %.40q is not a name such as node-0", i, all[i].Name)
		case byID[id] != nil:
			t.skipf("zones[%d] is skipped: %s is given twice", i, zoneName(id))
		default:
			byID[id] = &all[i]
		}
	}
	if len(byID) > maxZones {
		t.skipf("its %d zones are skipped: the limit is %d", len(byID), maxZones)
		return nil
	}
	t.ids = slices.Sorted(maps.Keys(byID))
	for _, id := range t.ids {
		zones = append(zones, byID[id])
	}
	return zones
}

func (t *topology) readAmounts(zones []*nrt.Zone, ignored []string) {
	for _, zone := range zones {
		for i := range zone.Resources {
			// An exporter writes no CPUs for a zone that has nothing else, whether or not the kubelet aligns CPUs.
			info := &zone.Resources[i]
			if name := info.Name; !slices.Contains(ignored, name) && (name != fw.CPU || !info.Allocatable.IsZero() || !info.Available.IsZero()) {
				t.resources = append(t.resources, name)
			}
		}
	}
	slices.Sort(t.resources)
	t.resources = slices.Clone(slices.Compact(t.resources))
	cells := len(t.resources) * len(zones)
	t.capacity, t.allocatable, t.available = make(table, cells), make(table, cells), make(table, cells)
	for z, zone := range zones {
		for _, info := range zone.Resources {
			r, aligned := slices.BinarySearch(t.resources, info.Name)
			if !aligned {
				continue
			}
			if min(info.Capacity.Sign(), info.Allocatable.Sign(), info.Available.Sign()) < 0 {
				t.skipf("zone %s: a negative amount of %.60q counts as 0", zone.Name, info.Name)
			}
			name := corev1.ResourceName(info.Name)
			available := min(objects.Amount(name, info.Available), maxAmount)
			// What is available is allocatable, and what is allocatable exists, even if the object omits it.
			allocatable := min(max(objects.Amount(name, info.Allocatable), available), maxAmount)
			size := allocatable
			if !isMemory(info.Name) {
				size = min(max(objects.Amount(name, info.Capacity), allocatable), maxAmount)
			}
			t.row(t.capacity, r)[z], t.row(t.allocatable, r)[z], t.row(t.available, r)[z] = size, allocatable, available
		}
	}
}

func (t *topology) readCosts(zones []*nrt.Zone) {
	t.costs, t.closest = slices.Repeat([]int64{unknownCost}, len(zones)*len(zones)), slices.Repeat([]int64{-1}, len(zones)+1)
	for from, zone := range zones {
		for _, cost := range zone.Costs {
			id, named := zoneID(cost.Name)
			switch to, known := slices.BinarySearch(t.ids, id); {
			case !named || !known:
			case cost.Value < 0:
				t.skipf("zone %s: its cost to %s is skipped: %d is negative", zone.Name, cost.Name, cost.Value)
			default:
				t.costs[from*len(zones)+to] = min(cost.Value, maxCost)
			}
		}
	}
}

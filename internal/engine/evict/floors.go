package evict

import (
	"cmp"
	"maps"
	"math"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster/fit"
)

// floors has each node's rough estimate: the least that room for one resource could cost there, whatever
// the filters say. Many kinds of claimant share them, and estimate in full only the nodes whose floor could win.
type floors struct {
	floorsKey
	// shape is one of those that they are for.
	shape *fw.Shape
	// byNode has nil where no eviction can help, and sorted has the rest. Neither is changed once it is made.
	byNode, sorted []*estimate
	// asOf is how many of the holders' changes they include.
	asOf int
}

type floorsKey struct {
	scope
	rules string
	// The main thing that the shape asks for is so much of this resource.
	resource string
	amount   int64
	slice    fw.Slice
}

func floorsKeyOf(in scope, shape *fw.Shape) floorsKey {
	key := floorsKey{scope: in, rules: shape.Rules.ID()}
	switch {
	case shape.Requests.GPUs > 0 || shape.Slice.Devices > 0:
		key.resource, key.amount, key.slice = fit.SharedGPU, shape.Requests.GPUs, shape.Slice
	case shape.OwnDevices > 0:
		key.resource, key.amount = fit.OwnDevices, shape.OwnDevices
	case len(shape.Devices) > 0:
		key.resource, key.amount = shape.Devices[0].Resource, shape.Devices[0].Count
	default:
		key.resource, key.amount = fw.CPU, shape.Requests.CPU
	}
	return key
}

const maxFloors = 128

// floorsFor returns floors that few enough changes have passed by.
func (c *caches) floorsFor(in scope, shape *fw.Shape) *floors {
	key, nodes, changes := floorsKeyOf(in, shape), c.cluster.Nodes(), c.holders.changes
	old := c.floors[key]
	if old != nil && len(changes)-old.asOf <= len(nodes)/32 {
		return old
	}
	f := &floors{floorsKey: key, shape: shape, asOf: len(changes), byNode: make([]*estimate, len(nodes))}
	var fresh []*estimate
	add := func(node *fw.Node) {
		if f.byNode[node.ID] = c.floorOn(f, node); f.byNode[node.ID] != nil {
			fresh = append(fresh, f.byNode[node.ID])
		}
	}
	if old == nil {
		old = &floors{}
		for _, node := range nodes {
			add(node)
		}
	} else {
		copy(f.byNode, old.byNode)
		for _, id := range changes[old.asOf:] {
			add(nodes[id])
		}
	}
	slices.SortFunc(fresh, compareRough)
	f.sorted = slices.DeleteFunc(merge(old.sorted, fresh), func(e *estimate) bool { return f.byNode[e.node.ID] != e })
	if len(c.floors) == maxFloors {
		maps.DeleteFunc(c.floors, func(key floorsKey, _ *floors) bool { return key.below != math.MaxInt64 })
	}
	if len(c.floors) == maxFloors {
		clear(c.floors)
	}
	c.floors[key] = f
	return f
}

func compareRough(a, b *estimate) int {
	return cmp.Or(a.cost.compare(b.cost), int(a.node.ID-b.node.ID))
}

func merge(many, few []*estimate) []*estimate {
	all := make([]*estimate, 0, len(many)+len(few))
	for _, e := range few {
		i, _ := slices.BinarySearchFunc(many, e, compareRough)
		all, many = append(append(all, many[:i]...), e), many[i:]
	}
	return append(all, many...)
}

// currentFloor is floorOn, with no work for a node that has not changed.
func (c *caches) currentFloor(f *floors, node *fw.Node) *estimate {
	if c.holders.byNode[node.ID].change < f.asOf {
		return f.byNode[node.ID]
	}
	return c.floorOn(f, node)
}

// floorOn returns nil if no eviction on the node can help. The node must be as its holders know it.
func (c *caches) floorOn(f *floors, node *fw.Node) *estimate {
	all := c.holders.byNode[node.ID].all
	if !f.coversAny(all) || node.Object == nil || c.cluster.NodeRules != nil && c.cluster.NodeRules.Filter(f.shape, node) != nil {
		return nil
	}
	lack := c.lackOn(f, node)
	held, total, spare := make([]int64, len(all)), int64(0), -lack.Amount
	// Some victim costs as much as the one with which the cheapest close the gap.
	var dearest *cost
	for i := range all {
		if !f.covers(&all[i]) {
			continue
		}
		for _, pod := range all[i].pods {
			held[i] = fw.AddCapped(held[i], lack.heldBy(pod))
		}
		total = fw.AddCapped(total, held[i])
		if spare += min(held[i], lack.Amount); spare >= 0 && dearest == nil {
			dearest = &all[i].cost
		}
	}
	if dearest == nil {
		return nil
	}
	needed := noCost
	for i := range all {
		if min(held[i], lack.Amount) > spare {
			needed = needed.plus(all[i].cost)
		}
	}
	if needed.compare(*dearest) < 0 {
		needed = *dearest
	}
	return &estimate{node: node, cost: needed, rough: true, slots: f.slotsOn(node, total), version: node.Version}
}

// lackOn returns a node's gap in the main resource, whose Amount is 0 if there is none.
func (t *tools) lackOn(f *floors, node *fw.Node) gap {
	for _, g := range t.gapsOn(node, f.shape) {
		if g.resource == f.resource {
			return g
		}
	}
	return gap{resource: f.resource}
}

// slotsOn returns how many pods would fit at most, if so much were freed.
func (f *floors) slotsOn(node *fw.Node, freed int64) int {
	want, room := f.amount, node.Free(&node.Soon, f.resource)
	switch f.resource {
	case fit.SharedGPU:
		want, room = f.shape.GPUShare(node.GPUMemoryMiB), node.FreeGPU(&node.Soon)
	case fit.OwnDevices:
		room = max(0, node.ClaimableDevices-node.Soon.OwnDevices)
	}
	// A resource that the node does not list may be provided by a policy.
	if want == 0 || f.resource != fit.OwnDevices && node.ClaimableDevices > 0 {
		return math.MaxInt32
	}
	return int(min(fw.AddCapped(room, freed)/want, math.MaxInt32))
}

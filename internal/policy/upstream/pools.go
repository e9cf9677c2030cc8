package upstream

import (
	"cmp"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// poolID names a pool of devices.
type poolID struct{ driver, name string }

// pools indexes the slices, so that allocating on one node reads only what that node can reach.
type pools struct {
	// slices are sorted by name, and have the taint rules applied.
	slices map[poolID][]*resourcev1.ResourceSlice
	// byNode has under "" the pools that are not tied to one node.
	byNode map[string][]poolID
}

func indexPools(all []*resourcev1.ResourceSlice, rules []*resourcev1.DeviceTaintRule) *pools {
	x := &pools{slices: map[poolID][]*resourcev1.ResourceSlice{}, byNode: map[string][]poolID{}}
	for _, slice := range all {
		id, node := poolID{slice.Spec.Driver, slice.Spec.Pool.Name}, ptr.Deref(slice.Spec.NodeName, "")
		if len(x.slices[id]) == 0 || !slices.Contains(x.byNode[node], id) {
			x.byNode[node] = append(x.byNode[node], id)
		}
		x.slices[id] = append(x.slices[id], withTaints(slice, rules))
	}
	return x
}

// reachable returns the pools that may have devices for a node. With no node there are none.
func (x *pools) reachable(node string) []poolID {
	if node == "" {
		return nil
	}
	own, shared := x.byNode[node], x.byNode[""]
	if len(shared) == 0 {
		return own
	}
	return append(slices.DeleteFunc(slices.Clone(shared), func(id poolID) bool { return slices.Contains(own, id) }), own...)
}

// slicesFor returns whole pools, as the allocator passes over one that is incomplete.
func (x *pools) slicesFor(node string) (found []*resourcev1.ResourceSlice) {
	for _, id := range x.reachable(node) {
		found = append(found, x.slices[id]...)
	}
	slices.SortFunc(found, func(a, b *resourcev1.ResourceSlice) int { return cmp.Compare(a.Name, b.Name) })
	return found
}

// holders has, for each pool, the keys of the claims that hold some of its devices.
type holders[K comparable] map[poolID]sets.Set[K]

// replace follows a change to a claim. Either may be nil.
func (h holders[K]) replace(key K, before, after *resourcev1.ResourceClaim) {
	for _, result := range resultsOf(before) {
		id := poolID{result.Driver, result.Pool}
		if h[id].Delete(key).Len() == 0 {
			delete(h, id)
		}
	}
	for _, result := range resultsOf(after) {
		id := poolID{result.Driver, result.Pool}
		if h[id] == nil {
			h[id] = sets.New[K]()
		}
		h[id].Insert(key)
	}
}

func resultsOf(claim *resourcev1.ResourceClaim) []resourcev1.DeviceRequestAllocationResult {
	if claim == nil || claim.Status.Allocation == nil {
		return nil
	}
	return claim.Status.Allocation.Devices.Results
}

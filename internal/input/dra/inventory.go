// Package dra works out how many GPUs resource slices offer, and how many a claim holds or would get.
// A class's name proves nothing, so it goes by the drivers of the devices that a request selects.
package dra

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/gpuvendor"
)

// Inventory is the devices in the latest generation of each pool.
type Inventory struct {
	vendors gpuvendor.Table
	gpus    map[deviceID]*device
	stocks  map[string]Stock
	// samples has the devices of one node for each stock, and unattached those that belong to no one node.
	samples    map[string][]*device
	unattached []*device
}

// Stock is what one node's slices offer.
type Stock struct {
	GPUs fw.Share
	// Devices is how many devices those are listed as.
	Devices int64
	Model   string
	// Key is equal for nodes with as many devices of each kind.
	Key string
}

type deviceID struct{ driver, pool, name string }

type device struct {
	*resourcev1.Device
	kind
	attached bool
}

// kind is what a device counts as. One that is no GPU has no worth.
type kind struct {
	driver, model, profile string
	worth                  fw.Share
	shareable              bool
}

// Read takes stock of the slices.
func Read(vendors gpuvendor.Table, all iter.Seq[*resourcev1.ResourceSlice]) *Inventory {
	latest := map[deviceID]int64{}
	for slice := range all {
		pool := deviceID{driver: slice.Spec.Driver, pool: slice.Spec.Pool.Name}
		latest[pool] = max(latest[pool], slice.Spec.Pool.Generation)
	}
	inv := &Inventory{vendors: vendors, gpus: map[deviceID]*device{}, stocks: map[string]Stock{}, samples: map[string][]*device{}}
	byNode := map[string][]*device{}
	for slice := range all {
		spec := &slice.Spec
		if spec.Pool.Generation < latest[deviceID{driver: spec.Driver, pool: spec.Pool.Name}] {
			continue
		}
		for i := range spec.Devices {
			d := &device{Device: &spec.Devices[i], kind: kind{driver: spec.Driver, shareable: ptr.Deref(spec.Devices[i].AllowMultipleAllocations, false)}}
			d.model, d.worth = vendors.Describe(d.driver, d.attribute)
			if d.worth > 0 {
				d.profile = d.attribute("profile")
				inv.gpus[deviceID{spec.Driver, spec.Pool.Name, d.Name}] = d
			}
			node := cmp.Or(ptr.Deref(spec.NodeName, ""), ptr.Deref(d.NodeName, ""))
			d.attached = node != ""
			byNode[node] = append(byNode[node], d)
		}
	}
	for _, node := range slices.Sorted(maps.Keys(byNode)) {
		stock := stockOf(byNode[node])
		inv.stocks[node] = stock
		if node == "" {
			inv.unattached = byNode[node]
		} else if inv.samples[stock.Key] == nil {
			inv.samples[stock.Key] = byNode[node]
		}
	}
	return inv
}

func (d *device) attribute(name string) string {
	value := cmp.Or(d.Attributes[resourcev1.QualifiedName(name)].StringValue, d.Attributes[resourcev1.QualifiedName(d.driver+"/"+name)].StringValue)
	return ptr.Deref(value, "")
}

func stockOf(devices []*device) (stock Stock) {
	// A driver may list a board both whole and in each way that it could be cut.
	boards, kinds := map[string]fw.Share{}, map[kind]int{}
	for _, d := range devices {
		kinds[d.kind]++
		if d.worth > 0 {
			board := d.driver + " " + cmp.Or(d.attribute("parentUUID"), d.attribute("uuid"), d.Name)
			boards[board] = min(fw.WholeGPU, boards[board]+d.worth)
			stock.Devices++
			stock.Model = max(stock.Model, d.model)
		}
	}
	for _, worth := range boards {
		stock.GPUs += worth
	}
	var counts []string
	for k, count := range kinds {
		counts = append(counts, fmt.Sprint(count, k))
	}
	slices.Sort(counts)
	stock.Key = strings.Join(counts, ",")
	return stock
}

// Stock returns what a node's slices offer. With no name it is what belongs to no one node.
func (inv *Inventory) Stock(node string) Stock { return inv.stocks[node] }

// SameStocks reports whether every node offers what it does in another inventory.
func (inv *Inventory) SameStocks(other *Inventory) bool { return maps.Equal(inv.stocks, other.stocks) }

// Held returns the GPUs of a claim's allocation.
func (inv *Inventory) Held(allocation *resourcev1.AllocationResult) (gpus fw.Share) {
	for _, result := range allocation.Devices.Results {
		switch d := inv.gpus[deviceID{result.Driver, result.Pool, result.Device}]; {
		case ptr.Deref(result.AdminAccess, false):
		case d != nil:
			gpus += d.part(result.ConsumedCapacity)
		case inv.vendors.IsDriver(result.Driver):
			gpus += fw.WholeGPU
		}
	}
	return gpus
}

// Own returns how many devices of a node's Stock an allocation keeps to itself.
func (inv *Inventory) Own(allocation *resourcev1.AllocationResult) (devices int64) {
	for _, result := range allocation.Devices.Results {
		if d := inv.gpus[deviceID{result.Driver, result.Pool, result.Device}]; d != nil && d.exclusive() && !ptr.Deref(result.AdminAccess, false) {
			devices++
		}
	}
	return devices
}

// exclusive reports whether a device is in a node's Stock, and serves one request at a time.
func (d *device) exclusive() bool { return d.worth > 0 && d.attached && !d.shareable }

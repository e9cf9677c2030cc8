// Package fit compares what a pod asks for with what a node has free. It is the
// only place that does: every answer below is read from Demand.compare.
package fit

import (
	"math"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// Demand is the room that is asked of a node.
type Demand struct {
	Requests   *fw.Resources
	Slice      fw.Slice
	OwnDevices int64
	// Provided are resources that a policy hands out on nodes whose allocatable lacks them.
	Provided []string
}

// Of returns the demand of one pod.
func Of(shape *fw.Shape, provided []string) Demand {
	return Demand{&shape.Requests, shape.Slice, shape.OwnDevices, provided}
}

// Only returns the demand for one resource alone, and false if the ledgers count none of that for it.
func (d Demand) Only(resource string) (Demand, bool) {
	only, amount := Demand{Requests: &fw.Resources{}}, d.Requests.Get(resource)
	switch resource {
	case fw.GPU:
		only.Requests.GPUs, only.Slice = amount, d.Slice
	case fw.CPU:
		only.Requests.CPU = amount
	case fw.Memory:
		only.Requests.Memory = amount
	case fw.Pods:
		only.Requests.Pods = amount
	default:
		only.Requests.Other = []fw.Amount{{Name: resource, Value: amount}}
	}
	return only, (amount > 0 || only.Slice.Devices > 0) && !slices.Contains(d.Provided, resource)
}

// SharedGPU names room on single devices, counted as framework.Share.
const SharedGPU = "GPU share"

// OwnDevices names the devices that claims take whole. Having enough of them is necessary, and the allocator has the last word.
const OwnDevices = "claimed devices"

// compare visits each resource that is asked for, until visit returns false. free is
// negative where the node is over its allocatable, which refuses only those who ask for it.
func (d *Demand) compare(node *fw.Node, l *fw.Ledger, visit func(resource string, want, free int64) bool) bool {
	want, has, used := d.Requests, &node.Allocatable, &l.Used
	one := func(resource string, want, has, used int64) bool {
		return want == 0 || has == 0 && slices.Contains(d.Provided, resource) || visit(resource, want, has-used)
	}
	if !one(fw.GPU, want.GPUs, has.GPUs, fw.AddCapped(used.GPUs, l.SharedGPUs)) || !one(fw.CPU, want.CPU, has.CPU, used.CPU) ||
		!one(fw.Memory, want.Memory, has.Memory, used.Memory) || !one(fw.Pods, d.slots(node, l), has.Pods, fw.AddCapped(used.Pods, l.SharedGPUs)) {
		return false
	}
	if !one(OwnDevices, d.OwnDevices, node.ClaimableDevices, l.OwnDevices) {
		return false
	}
	for _, a := range want.Other {
		if !one(a.Name, a.Value, has.Get(a.Name), used.Get(a.Name)) {
			return false
		}
	}
	return d.Slice.Devices == 0 || visit(SharedGPU, d.Slice.ShareOf(node.GPUMemoryMiB), freeOnNthEmptiest(node, l, d.Slice.Devices-int(node.IdleGPUs(l))))
}

// slots returns the pod slots that are asked for. Where they are scarce, it counts those of the reservations that a sharer must have made.
func (d *Demand) slots(node *fw.Node, l *fw.Ledger) int64 {
	opened := int64(d.Slice.Devices)
	if opened == 0 || d.Requests.Pods == 0 || node.Free(l, fw.Pods) >= d.Requests.Pods+opened {
		return d.Requests.Pods
	}
	share := d.Slice.ShareOf(node.GPUMemoryMiB)
	for _, held := range l.Shares {
		if held > 0 && held+share <= fw.WholeGPU {
			opened--
		}
	}
	return d.Requests.Pods + max(0, opened)
}

// Fits reports whether a ledger leaves room.
func (d Demand) Fits(node *fw.Node, l *fw.Ledger) bool {
	return d.compare(node, l, func(_ string, want, free int64) bool { return want <= free })
}

// Shortfalls reports each resource of which a ledger leaves too little.
func (d Demand) Shortfalls(node *fw.Node, l *fw.Ledger, report func(Shortfall)) {
	d.compare(node, l, func(resource string, want, free int64) bool {
		if want > free {
			report(Shortfall{resource, want, max(0, free)})
		}
		return true
	})
}

// Slots returns how many times over a ledger leaves room, at most.
func (d Demand) Slots(node *fw.Node, l *fw.Ledger) int {
	slots := int64(math.MaxInt32)
	d.compare(node, l, func(resource string, want, free int64) bool {
		if resource == SharedGPU && want <= free {
			slots = min(slots, sharesOfSize(node, l, want)/int64(d.Slice.Devices))
		} else {
			slots = min(slots, max(0, free)/want)
		}
		return slots > 0
	})
	return int(slots)
}

// Overfull reports whether a pod that its node's Now ledger counts has lost its room there.
func Overfull(pod *fw.Pod) bool {
	node, requests := pod.Node, pod.Shape.Requests
	if slices.ContainsFunc(pod.GPUs, func(gpu int) bool { return node.Now.Held(gpu) > fw.WholeGPU }) {
		return true
	}
	requests.GPUs = fw.AddCapped(requests.GPUs, int64(len(pod.GPUs)))
	d := Demand{Requests: &requests}
	return !d.compare(node, &node.Now, func(resource string, _, free int64) bool {
		return free >= 0 || node.Allocatable.Get(resource) == 0
	})
}

// freeOnNthEmptiest returns the room on one of the GPUs that have sharers. With n below 1, an idle GPU will do.
func freeOnNthEmptiest(node *fw.Node, l *fw.Ledger, n int) fw.Share {
	if n <= 0 {
		return fw.WholeGPU
	}
	free := make([]fw.Share, 0, 16)
	for gpu, held := range l.Shares {
		if held > 0 && int64(gpu) < node.Allocatable.GPUs {
			free = append(free, max(0, fw.WholeGPU-held))
		}
	}
	switch {
	case n > len(free):
		return 0
	case n == 1:
		return slices.Max(free)
	}
	slices.Sort(free)
	return free[len(free)-n]
}

// sharesOfSize counts the shares that the node's GPUs could still give.
func sharesOfSize(node *fw.Node, l *fw.Ledger, size fw.Share) int64 {
	count := node.IdleGPUs(l) * (fw.WholeGPU / size)
	for _, held := range l.Shares {
		if held > 0 {
			count += max(0, fw.WholeGPU-held) / size
		}
	}
	return count
}

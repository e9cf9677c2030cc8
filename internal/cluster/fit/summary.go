package fit

import (
	"math"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// Summary is the commonest resources in a few bytes, so that a pass over all nodes can
// rule out most of them without reading them. Only a Demand can rule a node in.
type Summary struct {
	CPU, Memory int64
	// Share is room on a single GPU.
	Share, Pods, GPUs, OwnDevices int32
}

// Free summarises what a ledger leaves.
func Free(node *fw.Node, l *fw.Ledger) Summary {
	return Summary{
		CPU: node.Free(l, fw.CPU), Memory: node.Free(l, fw.Memory), Share: int32(freeOnNthEmptiest(node, l, 1-int(node.OpenableGPUs(l)))),
		Pods: narrow(node.Free(l, fw.Pods)), GPUs: narrow(node.IdleGPUs(l)), OwnDevices: narrow(max(0, node.ClaimableDevices-l.OwnDevices)),
	}
}

// Least summarises what any node must have free. exact says that the summary leaves nothing out.
func (d Demand) Least() (least Summary, exact bool) {
	r := d.Requests
	least = Summary{CPU: r.CPU, Memory: r.Memory, Share: int32(d.Slice.Share), Pods: narrow(r.Pods), OwnDevices: narrow(d.OwnDevices)}
	if !slices.Contains(d.Provided, fw.GPU) {
		least.GPUs = narrow(r.GPUs)
	}
	return least, int64(least.GPUs) == r.GPUs && len(r.Other) == 0 && d.Slice.MiB == 0 && d.Slice.Devices <= 1
}

func narrow(amount int64) int32 { return int32(min(amount, math.MaxInt32)) }

// Covers reports whether s has at least as much of everything as least.
func (s *Summary) Covers(least *Summary) bool {
	return s.Share >= least.Share && s.GPUs >= least.GPUs && s.CPU >= least.CPU && s.Memory >= least.Memory && s.Pods >= least.Pods && s.OwnDevices >= least.OwnDevices
}

// Shortfalls reports where s does not cover least.
func (s *Summary) Shortfalls(least *Summary, report func(Shortfall)) {
	one := func(resource string, want, free int64) {
		if want > free {
			report(Shortfall{resource, want, free})
		}
	}
	one(fw.GPU, int64(least.GPUs), int64(s.GPUs))
	one(fw.CPU, least.CPU, s.CPU)
	one(fw.Memory, least.Memory, s.Memory)
	one(fw.Pods, int64(least.Pods), int64(s.Pods))
	one(OwnDevices, int64(least.OwnDevices), int64(s.OwnDevices))
	one(SharedGPU, int64(least.Share), int64(s.Share))
}

// Widen raises s to at least o in everything.
func (s *Summary) Widen(o Summary) {
	*s = Summary{max(s.CPU, o.CPU), max(s.Memory, o.Memory), max(s.Share, o.Share), max(s.Pods, o.Pods), max(s.GPUs, o.GPUs), max(s.OwnDevices, o.OwnDevices)}
}

package framework

import "slices"

// Device is so many GPUs, or parts of GPUs, under a resource name other than GPU.
type Device struct {
	Resource string
	Count    int64
	// Nominal is what one counts as on a node that says nothing else.
	Nominal Share
	// Slices is the compute slices of a MIG device, each of which KAI Scheduler counts as a GPU.
	Slices int64
}

// Worth is what one unit of each of a node's resources counts as, where that is not its nominal share.
type Worth []Amount

// Of returns what one unit of a resource counts as.
func (w Worth) Of(resource string, nominal Share) Share {
	for _, a := range w {
		if a.Name == resource {
			return a.Value
		}
	}
	return nominal
}

// Total returns what the devices count as. With bySlices, each compute slice of a MIG device is a GPU.
func (w Worth) Total(devices []Device, bySlices bool) (total Share) {
	for _, d := range devices {
		each := w.Of(d.Resource, d.Nominal)
		if bySlices && d.Slices > 0 {
			each = d.Slices * WholeGPU
		}
		total = AddCapped(total, MulCapped(each, d.Count))
	}
	return total
}

// GPUCharge returns what a shape costs its queue, but for its claims, on GPUs with so much memory.
func (s *Shape) GPUCharge(gpuMiB int64, worth Worth, bySlices bool) Share {
	charge := s.GPUShare(gpuMiB)
	if len(worth)+len(s.Devices) == 0 {
		return charge
	}
	return AddCapped(worth.Scale(charge), worth.Total(s.Devices, bySlices))
}

// Scale converts an amount of the resource GPU, whose units may be parts of a board, to boards.
func (w Worth) Scale(amount Share) Share {
	part := w.Of(GPU, WholeGPU)
	return AddCapped(MulCapped(amount/WholeGPU, part), amount%WholeGPU*part/WholeGPU)
}

// OtherGPUsOn returns what a shape takes of a node's GPUs that have no slots: those of other resources and of claims.
func (s *Shape) OtherGPUsOn(node *Node) Share {
	if len(s.Devices) == 0 {
		return min(s.ClaimedGPUs, MaxGPUs*WholeGPU)
	}
	return min(AddCapped(node.Worth.Total(s.Devices, false), s.ClaimedGPUs), MaxGPUs*WholeGPU)
}

// ByClaim stands for the resource of GPUs that come by resource claim.
const ByClaim = "(claim)"

// GPUResource returns the resource by which a shape asks for GPUs, or "".
func (s *Shape) GPUResource() string {
	switch {
	case s.Requests.GPUs > 0 || s.Slice.Devices > 0:
		return GPU
	case len(s.Devices) > 0:
		return s.Devices[0].Resource
	case s.ClaimedGPUs > 0:
		return ByClaim
	}
	return ""
}

// GPUs returns all that a node offers, in boards.
func (n *NodeInfo) GPUs() Share {
	return AddCapped(n.Worth.Scale(n.Allocatable.GPUs*WholeGPU), AddCapped(n.OtherGPUs, n.ClaimableGPUs))
}

// FreeOtherGPUs returns what a ledger leaves of the GPUs that have no slots.
func (n *Node) FreeOtherGPUs(l *Ledger) Share {
	return max(0, min(AddCapped(n.OtherGPUs, n.ClaimableGPUs), MaxGPUs*WholeGPU)-l.OtherGPUs)
}

// GPUClaim is a resource claim, which several pods may share.
type GPUClaim struct {
	Name string
	// Share is what it holds, or the least that it may get.
	Share Share
	// Own is how many devices it surely takes from one node, for one pod alone.
	Own int64
	// ByStock is set if what it would get depends on the node.
	ByStock *ClaimSizes
}

// ClaimSizes is the most that a claim may get, by NodeInfo.DeviceStock.
type ClaimSizes map[string]Share

// On returns what the claim counts as on a node, which may be nil.
func (c *GPUClaim) On(node *Node) Share {
	if c.ByStock == nil || node == nil {
		return c.Share
	}
	return max(c.Share, (*c.ByStock)[node.DeviceStock])
}

// HeldGPUs returns what a pod on a node holds, in boards.
func (p *Pod) HeldGPUs() Share {
	return AddCapped(p.Shape.GPUCharge(p.Node.GPUMemoryMiB, p.Node.Worth, false), p.Shape.ClaimedGPUs)
}

// Hoards reports whether a pod holds a larger part of a GPU node's CPU or memory than of its GPUs.
func (p *Pod) Hoards(resource string) bool { return p.hoardsBy(1, resource) }

func (p *Pod) hoardsBy(factor float64, resource string) bool {
	return float64(p.Shape.Requests.Get(resource))*float64(p.Node.GPUs()) > factor*float64(p.HeldGPUs())*float64(p.Node.Allocatable.Get(resource))
}

// SoleUser returns the queue whose sharers alone are active on a GPU, or nil, and what its non-preemptible ones hold of it.
func (n *Node) SoleUser(gpu int) (queue *Queue, nonPreemptible Share) {
	for _, pod := range n.Pods {
		if !pod.State.Active() || !slices.Contains(pod.GPUs, gpu) {
			continue
		}
		if pod.Gang == nil || queue != nil && pod.Gang.Queue != queue {
			return nil, 0
		}
		queue = pod.Gang.Queue
		if !pod.Gang.Preemptible {
			nonPreemptible += min(pod.Shape.Slice.ShareOf(n.GPUMemoryMiB), WholeGPU)
		}
	}
	return queue, nonPreemptible
}

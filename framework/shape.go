package framework

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Shape is what a pod asks of a node. Pods that ask for the same share one
// Shape, so whatever is learnt about one of them holds for all.
type Shape struct {
	// Key is equal for equal shapes.
	Key      string
	Requests Resources
	Slice    Slice
	// Devices are the GPUs in Requests.Other, and OtherGPUs their nominal share.
	Devices   []Device
	OtherGPUs Share
	// ClaimedGPUs is the least that the pod's resource claims hold.
	ClaimedGPUs Share
	// OwnDevices is how many of its node's ClaimableDevices the pod takes for itself alone, at least.
	OwnDevices int64
	Ports      []corev1.ContainerPort
	// Rules is nil for a pod with no selector, node affinity or toleration.
	Rules *NodeRules
	// Models are the only GPU models that Rules allow; nil means any.
	Models []string
	// Bounded marks a pod with a latency bound.
	Bounded bool
	// Guaranteed is set for a pod of that QoS class.
	Guaranteed bool
	// Aligned are the containers that a kubelet may tie to NUMA zones, in the order in which they start.
	Aligned []Container
	// Count is the number of unfinished pods of this shape.
	Count int
}

// Container is the part of a container's requests that can be its alone: devices
// and, in a Guaranteed pod, whole CPUs, memory and huge pages.
type Container struct {
	Requests Resources
	// Ends marks an init container that finishes before the next container starts.
	Ends bool
}

// Slice is a request for part of each of some GPUs, as a share or as memory.
type Slice struct {
	Devices int
	Share   Share
	MiB     int64
}

// ShareOf returns how much the slice takes of a GPU with so much memory. It is
// above WholeGPU if the slice cannot fit, or the GPU's memory is unknown.
func (s Slice) ShareOf(gpuMiB int64) Share {
	switch {
	case s.MiB == 0:
		return s.Share
	case s.MiB > gpuMiB:
		return WholeGPU + 1
	}
	return max(1, MulCapped(s.MiB, WholeGPU)/gpuMiB)
}

// WantsGPU reports whether the shape asks for a GPU or any part of one.
func (s *Shape) WantsGPU() bool { return s.Requests.GPUs > 0 || s.Slice.Devices > 0 || s.OtherGPUs > 0 }

// GPUShare returns the whole and shared GPU that the shape takes on devices with so much memory.
func (s *Shape) GPUShare(gpuMiB int64) Share {
	if s.Slice.Devices > 0 {
		return min(s.Slice.ShareOf(gpuMiB), WholeGPU) * Share(s.Slice.Devices)
	}
	return MulCapped(s.Requests.GPUs, WholeGPU)
}

// NodeRules are a pod's wishes and demands that depend on the node object alone.
type NodeRules struct {
	Key         string               `json:"-"`
	Selector    map[string]string    `json:",omitempty"`
	Affinity    *corev1.NodeAffinity `json:",omitempty"`
	Tolerations []corev1.Toleration  `json:",omitempty"`
	// Queue is the nodeSelector of the pod's queue and of those above it, or nil.
	Queue labels.Selector `json:"-"`
}

// ID is equal for equal rules.
func (r *NodeRules) ID() string {
	if r == nil {
		return ""
	}
	return r.Key
}

// Reach is equal for shapes that can use the same nodes, room aside.
type Reach struct{ Rules, GPUResource string }

// Reach returns the shape's.
func (s *Shape) Reach() Reach { return Reach{s.Rules.ID(), s.GPUResource()} }

package framework

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// MaxGPUs is the most GPUs that a node may have.
const MaxGPUs = 256

// NodeID indexes Cluster.Nodes.
type NodeID int32

// NodeInfo is what the Node object says.
type NodeInfo struct {
	Allocatable Resources
	// GPUMemoryMiB is the memory of one GPU, or 0 if it is unknown.
	GPUMemoryMiB int64
	// Devices are the GPUs in Allocatable.Other, and OtherGPUs what they count as.
	Devices   []Device
	OtherGPUs Share
	// Worth says which of the node's resources are parts of a board.
	Worth Worth
	// ClaimableGPUs are those that resource slices offer on the node, beside its allocatable.
	ClaimableGPUs Share
	// ClaimableDevices is how many devices those are listed as.
	ClaimableDevices int64
	// DeviceStock is equal for nodes whose slices offer as many devices of each kind.
	DeviceStock string
	GPUModel    string
	// MIGStrategy is "single" or "mixed" where MIG is on, else empty.
	MIGStrategy string
	// Object has the labels, taints and allocatable. It is nil for a node that
	// pods name but that is not known, and is replaced, not modified, on a change.
	Object *corev1.Node
	// Ready and Cordoned say whether the node's capacity counts towards fair shares.
	Ready, Cordoned bool
	// NotReadySince is zero if that is not known. Unreachable says that its kubelet is silent, which may be only a cut link.
	NotReadySince time.Time
	Unreachable   bool
	// Cloud marks a node that pods with no latency bound prefer.
	Cloud bool
	// Problem, if set, says why berth leaves this node alone.
	Problem string
}

// Node is a node with the pods on it.
//
// It keeps two ledgers. A pod can be bound at once if it fits in both, and can
// be promised the node if it fits in Soon.
type Node struct {
	// Soon counts the pods that stay and those that are promised the node.
	Soon Ledger
	NodeInfo
	// Now counts the pods that are there, terminating ones too.
	Now Ledger
	// Placeholder is the room held for pods whose backup the node is. Both ledgers count it as used.
	Placeholder Resources
	// Unsettled is the number of pods that are in one ledger only.
	Unsettled int
	// Version changes with anything above, and changes back when that is undone.
	Version uint64

	ID   NodeID
	Name string
	Pods []*Pod
}

// Ledger is what a set of pods takes from a node.
type Ledger struct {
	// Used counts only whole-GPU pods in GPUs.
	Used Resources
	// OtherGPUs is what they take of the GPUs that have no slots.
	OtherGPUs Share
	// OwnDevices adds up that of their shapes.
	OwnDevices int64
	// Shares is what sharing pods hold of each GPU. Missing entries are 0.
	Shares []Share
	// SharedGPUs is the number of GPUs with a sharer. Each also takes a pod slot.
	SharedGPUs int64
}

// Held returns what sharers hold of one GPU.
func (l *Ledger) Held(gpu int) Share {
	if gpu < len(l.Shares) {
		return l.Shares[gpu]
	}
	return 0
}

// IdleGPUs returns how many of the node's GPUs no pod of the ledger touches.
func (n *Node) IdleGPUs(l *Ledger) int64 {
	return max(0, max(0, n.Allocatable.GPUs-l.Used.GPUs)-l.SharedGPUs)
}

// OpenableGPUs returns how many idle GPUs one more sharer could be the first on. Each takes a pod slot, for its reservation.
func (n *Node) OpenableGPUs(l *Ledger) int64 { return min(n.IdleGPUs(l), max(0, n.Free(l, Pods)-1)) }

// FreeGPU returns the idle GPUs plus what is left of the shared ones.
func (n *Node) FreeGPU(l *Ledger) Share {
	free := n.IdleGPUs(l) * WholeGPU
	for _, held := range l.Shares {
		if held > 0 {
			free += max(0, WholeGPU-held)
		}
	}
	return free
}

// Free returns how much of the named resource the ledger leaves.
func (n *Node) Free(l *Ledger, name string) int64 {
	switch name {
	case GPU:
		return n.IdleGPUs(l)
	case Pods:
		return max(0, max(0, n.Allocatable.Pods-l.Used.Pods)-l.SharedGPUs)
	}
	return max(0, n.Allocatable.Get(name)-l.Used.Get(name))
}

// Serves reports whether the node's capacity is on offer to ordinary pods.
func (n *Node) Serves() bool { return n.Object != nil && n.Ready && !n.Cordoned && n.Problem == "" }

// Failed reports whether the node is not ready, or gone.
func (n *Node) Failed() bool { return n.Object == nil || !n.Ready }

// NodeSet is some nodes that a gang is kept to. A nil *NodeSet is every node.
type NodeSet struct {
	// Level and Name say what they are, such as "rack" and "r3".
	Level, Name string
	Nodes       []*Node
}

// Pool is the serving nodes of one GPU model, or those with no model.
type Pool struct {
	Model string
	// Capacity is what they can hold, Used what their Soon ledgers hold, and
	// Foreign the part of Used that belongs to other schedulers' pods. Each is by dimension.
	Capacity, Used, Foreign []Sum
}

package framework

import "iter"

// Cluster is a policy's view of the model.
type Cluster interface {
	// Nodes is indexed by NodeID. It includes those whose Object is nil.
	Nodes() []*Node
	// Node returns the known node of that name, or nil.
	Node(name string) *Node
	// Outdate says that what a policy knows of a node has changed, so that cached
	// answers about it are void. It is for use between cycles and in StartCycle.
	Outdate(node *Node)
	// Changed yields, once each, the nodes that may have changed since it was
	// last called with this cursor. A zero cursor yields all of them.
	Changed(cursor *Cursor) iter.Seq[*Node]
	// NodeEpoch changes when a node is added or removed, or its object changes.
	NodeEpoch() uint64
	// Pools are sorted by model.
	Pools() []*Pool
	// SmallestGPU returns the least memory, in MiB, of any GPU that states it.
	SmallestGPU() int64

	// Pods yields those that are on a node or wait, in no fixed order.
	Pods() iter.Seq[*Pod]
	// Shapes yields those with unfinished pods, in no fixed order.
	Shapes() iter.Seq[*Shape]
	// Turnover counts the pods that have ever come or gone, with a GPU and without.
	Turnover() (gpu, other int)

	// Queues are sorted by name, and replaced when a queue's terms change.
	Queues() []*Queue
	// Dimensions is the table of what queues count. It is replaced with the queues.
	Dimensions() Dimensions
	// ChargeIn returns what a pod costs its queue on a node, in one dimension. With
	// a nil node it is an estimate. It leaves out claims, which pods may share.
	ChargeIn(dim int, pod *Pod, node *Node) int64
	// Charge is ChargeIn for each of the Basic dimensions.
	Charge(pod *Pod, node *Node) [Basic]int64
	// ChargeOn returns what placing some waiting pods of one gang on a node would add to its queue, claims too.
	ChargeOn(pods []*Pod, node *Node) []float64
	// ChargeVaries reports whether a waiting pod's GPUs count for more on some nodes than on others.
	ChargeVaries(pod *Pod) bool
	// CapacityIn returns what queues could be charged on a node, in one dimension.
	CapacityIn(dim int, node *Node) int64
	// CanUse reports whether a node serves, passes a shape's rules and has its kind of GPU.
	CanUse(shape *Shape, node *Node) bool
	// Stranded returns what is left of the GPUs on which only the sharers of one leaf run, for all the leaves at or below a queue.
	Stranded(queue *Queue) Stranded
	// Replaced returns, by dimension, what the older pods of a waiting pod's Deployment hold in its queue, or nil.
	Replaced(pod *Pod) []float64
	// GPUsOf returns how many GPUs a pod would hold on a node, those of its claims too.
	GPUsOf(pod *Pod, node *Node) float64
	// NamespaceLabels returns the labels of a namespace.
	NamespaceLabels(name string) map[string]string

	// Warn reports something unusable about an object, given as Kind/name.
	Warn(object, message string)
}

// Stranded is GPU that a queue keeps from whole-GPU pods, and is not charged for.
type Stranded struct {
	// NonPreemptible is what would stay so if the preemptible sharers left.
	All, NonPreemptible Share
}

// Cursor is a place in the cluster's history of changes.
type Cursor uint64

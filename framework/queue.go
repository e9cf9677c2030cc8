package framework

import (
	"math"
	"time"

	"k8s.io/apimachinery/pkg/labels"
)

// DefaultQueue takes the pods that name no queue.
const DefaultQueue = "default"

// MaxQueueDepth is how deep queues may nest.
const MaxQueueDepth = 32

// Unlimited is a quota or a limit that nothing reaches.
var Unlimited = math.Inf(1)

// Terms are a queue's rights in one dimension.
type Terms struct {
	Quota, Limit, Weight float64
}

// QueueSpec is what the Queue object says.
type QueueSpec struct {
	Name, ParentName string
	Created          time.Time
	Priority         int32
	// Terms has the dimensions that bound the queue. Each becomes a row of Cluster.Dimensions.
	Terms map[Dimension]Terms
	// Usage is past use, as a share of the cluster, by Dimension.Name.
	Usage map[string]float64
	// The minimum runtimes are inherited when nil.
	PreemptMinRuntime, ReclaimMinRuntime *time.Duration
	// Namespaces is nil if every namespace may use the queue.
	Namespaces labels.Selector
	// State covers the queues below too.
	State QueueState
	// IdleReclaimAfter is inherited when nil. 0 is never.
	IdleReclaimAfter *time.Duration
	// Unreclaimable bars other queues from taking its pods' room.
	Unreclaimable bool
	// Implicit marks the default queue when no object declares it.
	Implicit bool
	// Undeclared marks a queue that no object declares, and that only pays for pods whose own
	// queue is gone or has been given children. It has no quota, and starts no pod.
	Undeclared bool
	// Problem, if set, says why no pod can use the queue or those below it.
	Problem string
}

// Queue is a node of the queue tree.
type Queue struct {
	QueueSpec
	// Index is the queue's place in Cluster.Queues.
	Index int
	// Parent is nil at the top, and for a declared queue with a Problem.
	Parent   *Queue
	Children []*Queue
	Depth    int
	// Accounts count the queue and all below it, by dimension.
	Accounts []Account
	// Priorities counts the queue's own active pods by their gang's priority.
	Priorities map[int32]int
}

// Account is a queue's terms and use in one dimension.
type Account struct {
	// Expected is what the later stages of a leaf's gangs will ask for.
	Expected  float64
	Dimension Dimension
	Terms
	// Bounded is false if the queue has no terms for the dimension.
	Bounded bool
	// Allocated counts active pods, and NonPreemptible those of them that cannot be evicted.
	Allocated, NonPreemptible Sum
	// These two are the same for the pods that wait, and that only room or a limit holds back.
	Waiting, WaitingNonPreemptible Sum
}

// Contains reports whether o is q or lies below it.
func (q *Queue) Contains(o *Queue) bool {
	for o != nil && o.Depth > q.Depth {
		o = o.Parent
	}
	return o == q
}

// Branches returns the two siblings just below the lowest common ancestor of
// two different leaves.
func Branches(a, b *Queue) (*Queue, *Queue) {
	for a.Depth > b.Depth {
		a = a.Parent
	}
	for b.Depth > a.Depth {
		b = b.Parent
	}
	for a.Parent != b.Parent {
		a, b = a.Parent, b.Parent
	}
	return a, b
}

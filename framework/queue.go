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
	// Kept is the part of the quota that is not lent, even while it is idle.
	Kept float64
	// QuotaOmitted says that the quota is Unlimited only because none was given.
	QuotaOmitted bool
}

// LendingLimit returns the most of its idle quota that others may use, or Unlimited if that is all.
func (t Terms) LendingLimit() float64 {
	if t.Kept == 0 {
		return Unlimited
	}
	return t.Quota - t.Kept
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
	// Default has the queue take the pods that name none, in the namespaces that it admits.
	Default bool
	// Nodes is nil if the queue's pods may use every node. In a Queue it includes the selectors of those above.
	Nodes labels.Selector
	// MaxGangs, if set, is how many gangs may hold room at once.
	MaxGangs *int
	// StrictFIFO lets no gang pass one that waits for room. In a Queue it is inherited.
	StrictFIFO bool
	// KAI marks a queue of KAI Scheduler's, whose pods keep its default priorities and its charge for MIG devices.
	KAI bool
	// Volcano marks a queue of Volcano's, whose shielded pods keep even what they have borrowed.
	Volcano bool
	// Warnings say how the queue bars pods, although it can be used.
	Warnings []string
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
	// Gangs counts those at or below the queue that hold room.
	Gangs int
	// Demands is what a leaf's active and waiting pods ask for. It is empty while there is only one queue.
	Demands map[Reach]*Demand

	// The rest is for the implicit queue. Contested says that some other queue has a quota of GPUs.
	Contested bool
	// NamedPriorities says that a gang has had a priority other than its own.
	NamedPriorities bool
	// Raised is the most by which a waiting gang's named priority passes its own, by namespace.
	// The whole namespace stands so much further back, so that naming a priority gains nothing on another.
	Raised map[string]int64
}

// Demand is some pods of one queue that have the same Reach.
type Demand struct {
	// Shape is that of one of them.
	Shape *Shape
	Pods  int
	// Amounts are nominal, by dimension.
	Amounts []Sum
}

// OmitsQuota reports whether neither the queue nor one above it states a quota in a dimension.
func (q *Queue) OmitsQuota(dim int) bool {
	for ; q != nil; q = q.Parent {
		if !q.Accounts[dim].QuotaOmitted {
			return false
		}
	}
	return true
}

// Overcommitted reports whether non-preemptible pods hold more than the quota of the queue, or of one above it.
func (q *Queue) Overcommitted() bool {
	for ; q != nil && !q.Implicit; q = q.Parent {
		for dim := range q.Accounts {
			if a := &q.Accounts[dim]; a.Bounded && a.Dimension.Above(a.NonPreemptible.Float(), a.Quota) {
				return true
			}
		}
	}
	return false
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
	// Leaving counts the pods that are terminating or evicted, and Lingering those of them that will be there for long.
	Leaving, Lingering Sum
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

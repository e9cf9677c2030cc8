package framework

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Gang is pods that are scheduled as one. A lone pod is a gang of one.
type Gang struct {
	GangSpec
	// Queue is who pays for its pods. It is never nil.
	Queue *Queue
	// Barred says why no pod of the gang can start, whatever room there is. Its waiting pods are then no demand.
	Barred *Wait
	// Closed is set in place of Barred while the gang runs: it may then replace members, and nothing more.
	Closed *Wait
	Pods   []*Pod
	// Holding counts those that are active.
	Holding int
}

// ShownQueue returns the name of the queue that the gang is in, as its Queue has it or had it.
func (g *Gang) ShownQueue() string {
	if g.Queue.Undeclared && g.Queue.Parent != nil {
		return g.Queue.Parent.Name
	}
	return g.Queue.Name
}

// GangSpec is what the gang's objects say.
type GangSpec struct {
	Namespace, Name string
	// Kind is where the gang comes from, such as "PodGroup" or "Job". Together
	// with the names it is unique.
	Kind string
	// QueueName is empty if the gang names no queue.
	QueueName string
	Profile   string
	Root      *Group
	// Blocked says why none of the gang can be scheduled.
	Blocked *Wait
	// Uncertain says that an object which may protect the gang has not been seen yet.
	Uncertain bool

	Created time.Time
	// Started is when the gang last started, and LastEviction when it last lost pods.
	Started, LastEviction time.Time
	// StaleSince is when the gang was first seen running below its minimum.
	StaleSince time.Time
	// StartedWith is the minimum at which its running pods were bound, or 0 if they do not say.
	StartedWith int
	// HasFailedMember says that a pod that ran beside those has failed.
	HasFailedMember bool
	Stages
	// StaleGrace overrides the configured grace period.
	StaleGrace      *time.Duration
	PreemptionDelay time.Duration

	// Admitted says that its queue, priority and preemptibility are those that its pods were bound with.
	Admitted bool
	// Unadmitted says that it has a bound pod, and no record of how that got its node.
	Unadmitted bool
	// Borrowed says that no quota was found to stand behind it, though it may not be preemptible.
	Borrowed bool
	// Runs says that it needs several pods, and has one running. Orphaned says that its PodGroup is gone.
	Runs, Orphaned bool

	// Priority is the highest of its pods', unless the gang has one of its own.
	Priority int32
	// PodPriority is the highest that Kubernetes gave one of its pods, whatever a label or a PodGroup names.
	PodPriority int32
	// OwnPriorities has its pods' by name, if those differ. With ClaimsByPod each pod claims and yields at its own.
	OwnPriorities map[string]int32
	ClaimsByPod   bool
	// Shielded has the names of the pods that are never victims of another gang.
	Shielded    map[string]bool
	Preemptible bool
	// Protected is set when the gang is marked non-preemptible, whatever its priority.
	Protected bool
	// NeverEvicts is preemptionPolicy: Never.
	NeverEvicts bool
	// These are set by a queue that lets its gangs evict only in some ways. NeverPreempts covers moving others too.
	NeverPreempts, NeverReclaims, ReclaimsLowerOnly bool
	// Indivisible gangs lose all their pods or none.
	Indivisible bool
}

// Key returns namespace/name.
func (g *GangSpec) Key() string { return g.Namespace + "/" + g.Name }

// Group is a gang as a whole, or one of its subgroups. Pods belong to leaves.
type Group struct {
	Name     string
	Parent   *Group
	Children []*Group
	// MinPods and MinChildren must both be reached.
	MinPods, MinChildren int
	Topology             *Constraint

	// The pods below the group: those whose state is Active, those of them that are
	// Promised and Placed, those that wait and are not blocked, and those that have finished, deleted ones too.
	Active, Promised, Placed, Waiting, Succeeded int
}

// Need returns how many pods must be active. Members that succeeded are not
// waited for, or the last pods of a job would never start.
func (g *Group) Need() int {
	if live := g.Active + g.Waiting; live < g.MinPods && live+g.Succeeded >= g.MinPods {
		return live
	}
	return g.MinPods
}

// Satisfied reports whether the group is at or above its minimum, counting every pod that has room.
func (g *Group) Satisfied() bool { return g.SatisfiedBy(CountActive) }

// SatisfiedBy reports whether the counted pods reach the group's minimum.
func (g *Group) SatisfiedBy(count Counter) bool {
	short := g.MinChildren
	for i := 0; short > 0 && i < len(g.Children); i++ {
		if g.Children[i].SatisfiedBy(count) {
			short--
		}
	}
	return short <= 0 && count(g) >= g.Need()
}

// ChildrenShort returns how many more children must reach their minimum. It is
// negative if there are some to spare.
func (g *Group) ChildrenShort(count Counter) int {
	short := g.MinChildren
	for _, child := range g.Children {
		if child.SatisfiedBy(count) {
			short--
		}
	}
	return short
}

// Counter counts some of the pods below a group.
type Counter func(*Group) int

// CountActive counts every pod that has room, now or soon.
func CountActive(g *Group) int { return g.Active }

// CountBinding counts the pods that are bound, or are about to be.
func CountBinding(g *Group) int { return g.Active - g.Promised }

// Minimum returns the fewest pods with which the group can be satisfied, taking
// its children in the order given.
func (g *Group) Minimum() int {
	sum := 0
	for _, child := range g.Children[:min(g.MinChildren, len(g.Children))] {
		sum += child.Minimum()
	}
	return max(sum, g.MinPods)
}

// Contains reports whether o is g or lies below it.
func (g *Group) Contains(o *Group) bool {
	for ; o != nil; o = o.Parent {
		if o == g {
			return true
		}
	}
	return false
}

// Constraint keeps a group's pods near each other.
type Constraint struct {
	// Levels are node labels, widest first.
	Levels []string
	// Required and Preferred are how many of Levels the pods must, and should,
	// agree on. Preferred is never below Required.
	Required, Preferred int
	// Locator, if set, takes the place of the labels. Levels then only name the levels.
	Locator Locator
}

// Locator finds nodes in a hierarchy that labels do not describe. It must be comparable.
type Locator interface {
	// Locate returns a node's domain at each level, widest first, or nil if it is in none.
	Locate(node *corev1.Node) []string
}

// Path returns a node's domain at each level, and false if it is in none.
func (c *Constraint) Path(node *Node) ([]string, bool) {
	if node.Object == nil {
		return nil, false
	}
	if c.Locator != nil {
		path := c.Locator.Locate(node.Object)
		return path, path != nil
	}
	path := make([]string, len(c.Levels))
	for i, label := range c.Levels {
		var has bool
		if path[i], has = node.Object.Labels[label]; !has {
			return nil, false
		}
	}
	return path, true
}

// Step is the pods that a gang places next, all or none: those it lacks for its
// minimum, or after that one more pod or subgroup.
type Step struct {
	Gang *Gang
	Pods []*Pod
	// Charge is what the step adds to its queue, by dimension.
	Charge []float64
}

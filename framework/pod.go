package framework

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// PodInfo is what the Pod object says.
type PodInfo struct {
	Namespace, Name string
	UID             types.UID
	Labels          map[string]string
	// Annotations has only those that berth reads, and all under berth.scheduler/.
	Annotations map[string]string
	Shape       *Shape
	// Reserves is set for a pod that holds a shared GPU.
	Reserves *Reservation
	// Object is kept, trimmed, only for a pod with inter-pod affinity, spread,
	// volumes, claims or a need for node features.
	Object *corev1.Pod
	// Size is the containers' limits, or their requests where they have none, in millicores and bytes.
	Size struct{ CPU, Memory int64 }
	// Container names the first container of a pod that may need devices.
	Container string
	// Controller is the UID of the controller that would recreate the pod.
	Controller     types.UID
	ControllerName string
	// Owner is that controller. It is nil for another scheduler's pod too.
	Owner *Owner
	// Bounds is nil for a pod with no latency bound.
	Bounds *Bounds

	Created, Started time.Time
	// Deleted is the deletionTimestamp.
	Deleted time.Time
	// Estimate is how long the pod is expected to run, or 0 if that is unknown.
	Estimate time.Duration
	// Deadline, if above 0, is how long its kubelet lets it run.
	Deadline time.Duration
	// Grace is how long it may take to stop.
	Grace time.Duration
	// Saved is when the pod last saved its work, and SaveInterval how often it does. Each may be zero.
	Saved        time.Time
	SaveInterval time.Duration
	// Idle is zero unless the pod has the condition that says so.
	Idle Idleness
	// Blocked is set for a gated pod and for one whose request is unusable.
	Blocked *Wait
	// Claims are the pod's resource claims that hold GPUs.
	Claims []GPUClaim

	// TaskPriority orders the pods of a gang, highest first.
	TaskPriority int64
	// Role names the pod's template among its workload's, and Rank orders the pods that talk to their neighbours most. Each may be zero.
	Role string
	Rank int64
	// Leader marks a master, launcher, head or driver.
	Leader bool
	// Daemon marks DaemonSet and mirror pods, which belong to their node.
	Daemon bool
	// Immovable is set by the annotation movable: "false".
	Immovable bool
	// DoNotDisrupt is set by the annotations that keep autoscalers off a pod.
	DoNotDisrupt bool
	// Irreplaceable marks a pod that its controller would not make again.
	Irreplaceable bool
	// Endless marks a pod whose containers are always restarted.
	Endless bool
	// Tracked says that the pod's Job has yet to count how it ended.
	Tracked   bool
	Readiness Readiness
}

// Bounds keep a pod near some origins.
type Bounds struct {
	// Each is sorted by origin.
	Each []Bound
	// NoBackup is set by the annotation backup: "false".
	NoBackup bool
}

// Bound is the longest round trip from an origin at which a pod may run.
type Bound struct {
	Origin       string
	Milliseconds float64
}

// Broken returns the index of the first bound that a node is not within, or -1.
func (b *Bounds) Broken(roundTrip func(bound int, node *Node) float64, node *Node) int {
	for i, bound := range b.Each {
		if roundTrip(i, node) > bound.Milliseconds {
			return i
		}
	}
	return -1
}

// Pod is a pod and where it stands.
type Pod struct {
	PodInfo
	Position

	// Gang and Group are nil for another scheduler's pod. Group alone is nil for
	// a waiting pod that names no leaf of its gang.
	Gang  *Gang
	Group *Group
	// StandIn marks a pod that holds room for one that does not exist yet.
	StandIn bool
	// Later marks a stand-in of a later stage. It counts toward no minimum.
	Later bool
	// Wait is why the pod was last refused.
	Wait *Wait
}

// Key returns namespace/name.
func (p *PodInfo) Key() string { return p.Namespace + "/" + p.Name }

// SlowToStop is the time to stop beyond which a pod's room is not worth waiting for, if other room can be had.
const SlowToStop = 10 * time.Minute

// Eligible reports whether the pod waits and could be placed.
func (p *Pod) Eligible() bool { return p.State == Waiting && p.Blocked == nil && p.Group != nil }

// End returns when the pod is expected to finish, and false if that is unknown or past.
func (p *Pod) End(now time.Time) (time.Time, bool) {
	start := p.Started
	if start.IsZero() {
		start = now
	}
	end := start.Add(p.Estimate)
	return end, p.Estimate > 0 && !end.Before(now)
}

// Position is a pod's state and place.
type Position struct {
	State State
	Node  *Node
	// GPUs are the indexes that a sharing pod holds.
	GPUs []int
	// Zones, sorted by id, are what a ZonePicker predicted when this process placed the pod.
	Zones []ZoneDraw
	// Backup is the node whose placeholder holds room for the pod to restart.
	Backup *Node
}

// In returns the same place in another state.
func (p Position) In(state State) Position {
	p.State = state
	return p
}

// State is a stage in a pod's life.
type State uint8

// The states. Only Waiting, Succeeded and Gone have no node.
const (
	// Gone is a pod that is not, or no longer, in the cluster.
	Gone State = iota
	Waiting
	// Promised has room that evicted or terminating pods must leave first.
	Promised
	// Placed has room from this cycle, and is to be bound at once.
	Placed
	// Binding was handed out by an earlier cycle, and is not yet seen bound.
	Binding
	Running
	// Leaving is terminating, or evicted.
	Leaving
	// Stuck is long overdue to leave, so its room is no longer counted on.
	Stuck
	Succeeded
)

// Active reports whether the pod counts for its gang and queue.
func (s State) Active() bool { return Promised <= s && s <= Running }

// InNow reports whether the pod is in its node's Now ledger.
func (s State) InNow() bool { return Placed <= s && s <= Stuck }

// InSoon reports whether the pod is in its node's Soon ledger.
func (s State) InSoon() bool { return s.Active() || s == Stuck }

// Planned reports whether the pod's place exists only in the plan being made.
func (s State) Planned() bool { return s == Promised || s == Placed }

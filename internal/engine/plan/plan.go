// Package plan owns what a cycle has decided. A Draft takes each decision once,
// and never gives one back. When the cycle ends it becomes a Plan of plain values.
package plan

import (
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
)

// Plan is what one cycle decided. It covers the gangs that had a turn, which in
// an engine's first cycle is all that wait.
type Plan struct {
	// Decisions are in the order in which they were made.
	Decisions []Decision
	// Pending has the pods whose reason is new, or was worked out anew. It has no fixed order.
	Pending      []Pending
	Reservations []Reservation
	// Stale has the gangs that cannot become whole, and since when.
	Stale map[*fw.Gang]time.Time
	// Touched are the gangs that events have changed since the last cycle.
	Touched []*fw.Gang
	// Replaced has, for each placed replacement, the lost pod whose room it takes.
	Replaced map[*fw.Pod]*fw.Pod
	// NextCycle is when a cycle is due even if no event comes. It is zero for never.
	NextCycle time.Time
	// MissedWakeUps counts the steps that had their turn only because of the periodic sweep, and were placed.
	MissedWakeUps int
}

// Decision is one step with the evictions that it needs.
type Decision struct {
	Gang *fw.Gang
	// Placements are in the order in which to bind them. There are none when
	// a stale gang is stopped, or a pod is moved for its own sake.
	Placements []Placement
	// AfterEvictions says that all the placements wait for pods to leave. Otherwise all are to be bound at once.
	AfterEvictions bool
	// Starts says that the placements are to be bound, and are the first of their gang to be.
	Starts bool
	// Completes says that they are to be bound, and that without them the gang is below its minimum.
	Completes bool
	Evictions []Eviction
	// Claimant names who gains from the evictions: a lone pod, or else its gang. If none does, it names the object that asked for them.
	Claimant string
	// Moves is all the room that is held for the successors of the claimant's victims.
	Moves []cluster.Hold
}

// Placement is a pod and where it goes.
type Placement struct {
	Pod *fw.Pod
	fw.Position
}

// Eviction is a running pod that must go.
type Eviction struct {
	Pod    *fw.Pod
	Action fw.Action
	Cause  Cause
	From   *fw.Node
	// LostGPUSeconds is the work that ends with the pod.
	LostGPUSeconds float64
	// To, if set, is where room is held for the pod to restart, and GPUs are a sharer's there.
	To   *fw.Node
	GPUs []int
}

// Cause says, more finely than an action does, why a pod is evicted.
type Cause uint8

// The causes.
const (
	LowerPriority Cause = iota + 1
	// Overstayed is for a pod that has outrun its estimate on a reserved node.
	Overstayed
	Borrowed
	Fragmentation
	BelowMinimum
	HostFailed
	OutsideRadius
	SavesPower
	SavesBackupRoom
	// Shed is for a pod that a Shedder wants gone.
	Shed
	// Forfeited is for a pod that a Forfeiter has named.
	Forfeited
	// Surplus is for a pod above its subgroup's minimum, whose own gang lacks another subgroup.
	Surplus
)

// Pending is a pod that waits.
type Pending struct {
	Pod  *fw.Pod
	Wait *fw.Wait
}

// Reservation is nodes that are kept for a gang.
type Reservation struct {
	Gang  *fw.Gang
	Nodes []string
	// Start is when the gang is expected to start, or zero if that is unknown.
	Start time.Time
}

// Earliest returns the first of some times, leaving out those that are zero.
func Earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

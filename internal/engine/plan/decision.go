package plan

import (
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
)

// Decision is one step with the evictions that it needs. Each pod's Position
// says where it goes: at once if it is Placed, later if it is Promised.
type Decision struct {
	Gang *fw.Gang
	// Pods is empty when a stale gang is stopped, or a pod is moved for its own sake.
	Pods      []*fw.Pod
	Evictions []Eviction
}

// Claimant names who gains from the evictions: a lone pod, or else its gang.
func (d *Decision) Claimant() string {
	if len(d.Pods) == 0 && d.Evictions[0].Action != fw.StaleGang {
		return d.Evictions[0].Pod.Key()
	}
	if len(d.Pods) == 1 && d.Gang.Root.Minimum() <= 1 {
		return d.Pods[0].Key()
	}
	return d.Gang.Key()
}

// Eviction is a running pod that must go.
type Eviction struct {
	Pod    *fw.Pod
	Action fw.Action
	// StandIn, if set, holds the place where the pod is to restart.
	StandIn *fw.Pod
	// Backup, if set, is the node in whose placeholder a lost pod is to restart.
	Backup *fw.Node
	// Victim is shared by pods that can only restart together.
	Victim *Victim
}

// Destination returns the node where the pod is to restart, or nil.
func (ev Eviction) Destination() *fw.Node {
	if ev.StandIn != nil {
		return ev.StandIn.Node
	}
	return ev.Backup
}

// Moves returns the room to hold for the successors of the decision's victims.
func (d *Decision) Moves(now time.Time) (moves []cluster.Move) {
	for _, ev := range d.Evictions {
		if ev.StandIn != nil {
			moves = append(moves, cluster.Move{Pod: ev.Pod.Key(), Controller: ev.Pod.Controller, Node: ev.StandIn.Node.Name,
				At: now.Truncate(time.Second), Requests: ev.Pod.Shape.Requests, Slice: ev.Pod.Shape.Slice})
		}
	}
	return moves
}

package plan

import (
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
)

// Close returns the plan, and records the holds that must outlast the cycle.
func (d *Draft) Close() *Plan {
	p := &Plan{Decisions: d.decisions, Pending: make([]Pending, len(d.Refused()))}
	for i, pod := range d.pending {
		p.Pending[i] = Pending{pod, pod.Wait}
	}
	for i := range p.Decisions {
		decision := &p.Decisions[i]
		for j := range decision.Placements {
			// A backup is held room, which a later joint plan may have moved.
			placement := &decision.Placements[j]
			placement.Backup = placement.Pod.Backup
		}
		if len(d.victims) > 0 {
			d.addEvictions(decision, d.victims[i])
		}
	}
	d.recordNominations()
	return p
}

func (d *Draft) addEvictions(decision *Decision, victims []*Victim) {
	var moves []cluster.Hold
	for _, victim := range victims {
		for i, pod := range victim.Pods {
			if victim.From[i].State != fw.Running {
				continue
			}
			eviction := Eviction{Pod: pod, Action: victim.Action, Cause: victim.Cause, From: victim.From[i].Node, To: victim.Backup, LostGPUSeconds: victim.lost[i]}
			if standIn := victim.Successors[pod]; standIn != nil {
				eviction.To, eviction.GPUs = standIn.Node, standIn.GPUs
				moves = append(moves, cluster.Hold{Node: standIn.Node.Name, GPUs: standIn.GPUs, Gang: pod.Gang, Queue: pod.Gang.Queue.Name,
					Predecessor: new(pod.PodInfo), Since: d.Now.Truncate(time.Second)})
			}
			decision.Evictions = append(decision.Evictions, eviction)
		}
	}
	if moves != nil {
		holds, owner := d.cluster.Holds(cluster.Move), decision.MovesOwner()
		decision.Moves = slices.Concat(holds.Of(owner), moves)
		holds.Set(owner, slices.Clone(decision.Moves))
	}
}

// MovesOwner returns whose the Moves are: the first placed pod's, or else the victim's.
func (d *Decision) MovesOwner() cluster.HoldOwner {
	if len(d.Placements) > 0 {
		return cluster.HoldOwner{Pod: d.Placements[0].Pod.UID}
	}
	return cluster.HoldOwner{Pod: d.Evictions[0].Pod.UID}
}

func (d *Draft) recordNominations() {
	for _, holds := range d.cluster.Holds(cluster.Nomination).All() {
		if pod := holds[0].Pod; pod.State != fw.Promised && (pod.Gang != nil || pod.State != fw.Waiting) {
			d.cluster.Nominate(pod, "")
		}
	}
	for _, decision := range d.decisions {
		for _, placement := range decision.Placements {
			if decision.AfterEvictions {
				d.cluster.Nominate(placement.Pod, placement.Node.Name)
			}
		}
	}
}

// HandOut follows Close. Placed pods become Binding, until an event or the caller says otherwise.
// Promises leave the ledgers, for the next cycle to enter again against whatever has happened meanwhile.
func (d *Draft) HandOut() {
	for _, standIn := range d.StandIns {
		d.cluster.Move(standIn, fw.Position{})
	}
	for pod := range d.revocable {
		if pod.State.Planned() {
			d.cluster.Move(pod, fw.Position{State: fw.Waiting})
		}
	}
	for _, decision := range d.decisions {
		for _, eviction := range decision.Evictions {
			d.cluster.History.Add(eviction.Pod.Controller, +1, d.Now)
			d.notePause(eviction)
		}
		for _, placement := range decision.Placements {
			if pod := placement.Pod; decision.AfterEvictions {
				d.cluster.Move(pod, fw.Position{State: fw.Waiting})
			} else {
				d.cluster.Move(pod, pod.In(fw.Binding))
			}
		}
		d.cluster.Commit()
	}
	d.cluster.Commit()
}

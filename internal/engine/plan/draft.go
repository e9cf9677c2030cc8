// Package plan owns what a cycle has decided.
package plan

import (
	"maps"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// Draft is the plan of the present cycle.
type Draft struct {
	cluster  *cluster.Cluster
	policies *policyset.Set
	// Now is the time of the present cycle, or of the last.
	Now time.Time
	// spared has the pods that the API server has lately refused to evict, and until when they are left alone.
	spared map[*fw.Pod]time.Time
	// Claimed are the gangs for which this cycle has evicted.
	Claimed map[*fw.Gang]bool
	// Decisions are in the order in which they were made.
	Decisions []Decision
	// StandIns hold room for the successors of moved pods.
	StandIns []*fw.Pod
	// Barred returns why no pod of a gang can be scheduled, whatever room there is.
	Barred func(*fw.Gang) *fw.Wait
}

// NewDraft returns a draft for cycle after cycle.
func NewDraft(c *cluster.Cluster, policies *policyset.Set) *Draft {
	return &Draft{cluster: c, policies: policies, spared: map[*fw.Pod]time.Time{}}
}

// Open starts a cycle.
func (d *Draft) Open(now time.Time) {
	d.Now, d.Claimed, d.Decisions, d.StandIns = now, map[*fw.Gang]bool{}, nil, nil
	maps.DeleteFunc(d.spared, func(_ *fw.Pod, until time.Time) bool { return !now.Before(until) })
}

// Spare keeps a pod from being a victim for a while.
func (d *Draft) Spare(pod *fw.Pod, until time.Time) { d.spared[pod] = until }

// IsSpared reports whether Spare holds for a pod.
func (d *Draft) IsSpared(pod *fw.Pod) bool { return d.isSpared(pod) }

func (d *Draft) isSpared(pod *fw.Pod) bool { return len(d.spared) > 0 && !d.spared[pod].IsZero() }

// StepOf returns the step that places the given pods of one gang.
func (d *Draft) StepOf(pods ...*fw.Pod) *fw.Step {
	return &fw.Step{Gang: pods[0].Gang, Pods: pods, Charge: d.cluster.ChargeOf(pods)}
}

// StandInFor returns a pod that can hold room for the successor of one that is evicted.
func StandInFor(pod *fw.Pod) *fw.Pod {
	standIn := &fw.Pod{PodInfo: pod.PodInfo, Gang: pod.Gang, Group: pod.Group, StandIn: true}
	standIn.UID, standIn.Started = "for-"+pod.UID, time.Time{}
	return standIn
}

// Align has all of a step wait if any of it must, or the minimum that it adds to.
func (d *Draft) Align(step *fw.Step, waits bool) {
	root := step.Gang.Root
	waits = waits || root.Promised > 0 && root.Active-root.Promised-len(step.Pods) < root.Minimum() && root.Minimum() > 1
	if waits || slices.ContainsFunc(step.Pods, func(pod *fw.Pod) bool { return pod.State == fw.Promised }) {
		for _, pod := range step.Pods {
			if pod.State == fw.Placed {
				d.cluster.Move(pod, pod.In(fw.Promised))
			}
		}
	}
}

// Move is a pod that is evicted for its own sake, and the stand-in that holds its new place.
type Move struct {
	Victim  *Victim
	StandIn *fw.Pod
}

// CommitMoves makes them part of the plan.
func (d *Draft) CommitMoves(moves ...Move) {
	for _, move := range moves {
		d.Align(d.StepOf(move.StandIn), true)
		d.StandIns = append(d.StandIns, move.StandIn)
		d.Decisions = append(d.Decisions, Decision{Gang: move.Victim.Gang, Evictions: []Eviction{{Pod: move.Victim.Pods[0], Action: move.Victim.Action, StandIn: move.StandIn}}})
	}
	d.cluster.Commit()
}

// OwnClaim returns the claim by which a pod is evicted for its own sake.
func (d *Draft) OwnClaim(action fw.Action, pod *fw.Pod) *fw.Claim {
	return &fw.Claim{Action: action, Step: &fw.Step{Gang: pod.Gang}, Now: d.Now}
}

// MayMoveAlone reports whether a running pod could be moved for its own sake, with no other of its gang.
func (d *Draft) MayMoveAlone(pod *fw.Pod) bool {
	return pod.State == fw.Running && pod.Controller != "" && d.Barred(pod.Gang) == nil && GoesWith(pod) == nil &&
		d.Judge(d.OwnClaim(fw.Reoptimize, pod), d.EvictionOf(pod)) != fw.Forbidden
}

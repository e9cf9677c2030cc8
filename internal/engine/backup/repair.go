package backup

import (
	"math"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/rank"
)

func (k *Keeper) dropInvalidBackups() {
	for _, pod := range k.boundedWhere(func(pod *fw.Pod) bool { return pod.Backup != nil && !cluster.Lost(pod) && !k.backupIsValid(pod) }) {
		k.setBackup(pod, nil)
	}
	k.shrinkOverfull()
}

func (k *Keeper) backupIsValid(pod *fw.Pod) bool {
	if !pod.State.Active() || !wantsBackup(pod) || pod.Backup.Failed() || k.rulesOf(pod)(pod.Backup) != nil {
		return false
	}
	// An origin that has no place may soon be back where it was.
	trip, wait := k.policies.Latency.RoundTrips(pod)
	return wait != nil || pod.Bounds.Broken(trip, pod.Backup) < 0
}

// shrinkOverfull takes pods out of placeholders that their nodes have no room for, the newest first.
func (k *Keeper) shrinkOverfull() {
	for _, p := range k.cluster.Placeholders() {
		if overfull(p.Node, p.Size) == "" {
			continue
		}
		for _, pod := range slices.Backward(slices.SortedFunc(slices.Values(p.Pods()), oldestFirst)) {
			spare := cluster.Spare(pod.Shape)
			if name := overfull(p.Node, p.Load(pod.Node)); name != "" && spare.Get(name) > 0 && !cluster.Lost(pod) {
				k.setBackup(pod, nil)
			}
		}
	}
}

// Repair brings running pods back into their radius, and gives a backup to each that lacks one.
func (k *Keeper) Repair() cluster.Events {
	if !k.review || !k.cluster.HasBounded() {
		return cluster.Events{}
	}
	// A pod that moves may be the origin of others.
	for moved := true; moved; {
		moved = false
		for _, pod := range k.boundedWhere(k.outsideRadius) {
			moved = k.bringBack(pod) || moved
		}
	}
	k.Planner.justCovered = k.coverAll()
	return k.takeChanges()
}

// outsideRadius reports whether a running pod is measured to be.
func (k *Keeper) outsideRadius(pod *fw.Pod) bool {
	if pod.State != fw.Running || pod.Node.Failed() {
		return false
	}
	trip, wait := k.policies.Latency.RoundTrips(pod)
	if wait != nil {
		return false
	}
	for i, bound := range pod.Bounds.Each {
		if ms := trip(i, pod.Node); ms > bound.Milliseconds && !math.IsInf(ms, 1) {
			return true
		}
	}
	return false
}

// bringBack moves a pod to its backup, or else to any place in its radius.
func (k *Keeper) bringBack(pod *fw.Pod) (moved bool) {
	if pod.Controller == "" || pod.Gang.Barred != nil || !k.outsideRadius(pod) {
		return false
	}
	mark, backup, standIn := k.cluster.Mark(), pod.Backup, plan.StandInFor(pod)
	victim := k.draft.Evict(k.draft.OwnClaim(fw.Failover, pod), alone(pod), plan.OutsideRadius)
	if victim == nil {
		return false
	}
	k.excused[standIn] = true
	if backup != nil {
		k.cluster.Lift(backup, true)
		moved = k.placeOn(standIn, backup)
		k.restorePlaceholders(backup)
	}
	if !moved && !k.attempt(standIn).Place() {
		k.cluster.RollBack(mark)
		return false
	}
	victim.Successors = map[*fw.Pod]*fw.Pod{pod: standIn}
	k.changes.Add(k.draft.CommitEvictions(victim))
	return true
}

func uncovered(pod *fw.Pod) bool {
	return pod.State.Active() && pod.Backup == nil && wantsBackup(pod) && !pod.Node.Failed()
}

// coverAll gives each pod that lacks one the cheapest backup that is free now, and returns those that got one.
func (k *Keeper) coverAll() (covered []*fw.Pod) {
	standIns := slices.DeleteFunc(slices.Clone(k.draft.StandIns), func(pod *fw.Pod) bool { return !uncovered(pod) })
	for _, pod := range append(k.boundedWhere(uncovered), standIns...) {
		if second := k.pairing(pod).pick(pod.Node); second != nil && second.Fit == rank.Now {
			k.setBackup(pod, second.Node)
			covered = append(covered, pod)
		}
	}
	k.cluster.Commit()
	return covered
}

// CoverTheRest uses the room that the plan leaves, and warns of the bounded pods that still lack what they asked for.
func (k *Keeper) CoverTheRest() {
	if !k.review || !k.cluster.HasBounded() {
		return
	}
	k.coverAll()
	for pod := range k.cluster.Bounded {
		if !pod.State.Active() {
			continue
		}
		if problem := k.problemOf(pod); problem != "" {
			k.cluster.Warn("Pod/"+pod.Key(), problem)
		}
	}
}

func (k *Keeper) problemOf(pod *fw.Pod) string {
	switch {
	case cluster.Lost(pod) && pod.Controller == "":
		return "its node " + pod.Node.Name + " has failed, and it has no controller to restart it on " + pod.Backup.Name
	case cluster.Lost(pod):
		return ""
	case pod.Node.Failed():
		return "its node " + pod.Node.Name + " has failed, and it has no backup"
	}
	trip, wait := k.policies.Latency.RoundTrips(pod)
	if wait != nil {
		return "its latency bound cannot be checked: " + wait.Detail.String()
	}
	switch i := pod.Bounds.Broken(trip, pod.Node); {
	case k.outsideRadius(pod):
		return "it runs outside its radius, and stays: a move needs a controller, disruption budget and a place in the radius"
	case i >= 0:
		return "no round trip between its node " + pod.Node.Name + " and its origin " + pod.Bounds.Each[i].Origin + " is measured"
	case uncovered(pod):
		return "it has no backup: no other node in its radius can hold room for it"
	}
	return ""
}

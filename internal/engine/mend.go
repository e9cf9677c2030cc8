package engine

import (
	"math"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
)

func (e *Engine) dropInvalidBackups() {
	for _, pod := range e.boundedWhere(func(pod *fw.Pod) bool { return pod.Backup != nil && !cluster.Lost(pod) && !e.backupHolds(pod) }) {
		e.setBackup(pod, nil)
	}
	e.shrinkOverfull()
}

func (e *Engine) backupHolds(pod *fw.Pod) bool {
	if !pod.State.Active() || !wantsBackup(pod) || pod.Backup.Failed() || e.barsBackup(pod, pod.Backup) != nil {
		return false
	}
	// An origin that has no place may soon be back where it was.
	trip, wait := e.radii.RoundTrips(pod)
	return wait != nil || pod.Bounds.Broken(trip, pod.Backup) < 0
}

// shrinkOverfull takes pods out of placeholders that their nodes have no room for, the newest first.
func (e *Engine) shrinkOverfull() {
	for _, p := range e.c.Placeholders() {
		if overfull(p.Node, p.Size) == "" {
			continue
		}
		for _, pod := range slices.Backward(slices.SortedFunc(slices.Values(p.Pods()), oldestFirst)) {
			spare := cluster.Spare(pod.Shape)
			load := p.Load(pod.Node)
			if name := overfull(p.Node, load); name != "" && spare.Get(name) > 0 && !cluster.Lost(pod) {
				e.setBackup(pod, nil)
			}
		}
	}
}

// overfull returns a resource in which a placeholder of the given size would not fit its node.
func overfull(node *fw.Node, size fw.Resources) string {
	for name, amount := range size.All {
		pods := node.Soon.Used.Get(name) - node.Placeholder.Get(name)
		if name == fw.GPU {
			pods += node.Soon.SharedGPUs
		}
		if amount > node.Allocatable.Get(name)-pods {
			return name
		}
	}
	return ""
}

// mendBackups brings running pods back into their radius, and gives a backup to each that lacks one.
func (e *Engine) mendBackups() {
	if !e.reviewBackups || !e.c.HasBounded() {
		return
	}
	// A pod that moves may be the origin of others.
	for moved := true; moved; {
		moved = false
		for _, pod := range e.boundedWhere(e.strays) {
			moved = e.recall(pod) || moved
		}
	}
	e.rebacked = e.coverAll()
}

// strays reports whether a running pod is measured outside its radius.
func (e *Engine) strays(pod *fw.Pod) bool {
	if pod.State != fw.Running || pod.Node.Failed() {
		return false
	}
	trip, wait := e.radii.RoundTrips(pod)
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

// recall moves a stray pod to its backup, or else to any place in its radius.
func (e *Engine) recall(pod *fw.Pod) (moved bool) {
	eviction := fw.Eviction{Gang: pod.Gang, Pods: []*fw.Pod{pod}, Whole: len(pod.Gang.Pods) == 1}
	if pod.Controller == "" || pod.Daemon || e.barred(pod.Gang) != nil || !e.strays(pod) ||
		e.judge(&fw.Claim{Action: fw.Failover, Step: &fw.Step{Gang: pod.Gang}, Now: e.now}, eviction) == fw.Forbidden {
		return false
	}
	mark, backup, standIn := e.c.Mark(), pod.Backup, standInOf(pod)
	e.evict(pod)
	standIn.Nominated, e.replacing[standIn] = "", claim{}
	a := e.attempt(e.newStep(pod.Gang, []*fw.Pod{standIn}))
	a.profile.tune()
	if backup != nil {
		standIn.Nominated, a.pinned = backup.Name, true
		e.inPlaceholders([]*fw.Node{backup}, func() { moved = a.fit() })
	}
	if a.pinned = false; !moved && !a.fit() {
		e.c.RollBack(mark)
		return false
	}
	e.commitMoves(a.step, Eviction{Pod: pod, Action: fw.Failover, StandIn: standIn})
	e.c.Commit()
	return true
}

// commitMoves makes part of the plan a pod's move to where its stand-in has been placed.
func (e *Engine) commitMoves(step *fw.Step, move Eviction) {
	e.align(step, true)
	e.standIns = append(e.standIns, move.StandIn)
	e.result.Decisions = append(e.result.Decisions, Decision{Gang: step.Gang, Evictions: []Eviction{move}})
}

func uncovered(pod *fw.Pod) bool {
	return pod.State.Active() && pod.Backup == nil && wantsBackup(pod) && !pod.Node.Failed()
}

// coverAll gives each pod that lacks one the cheapest backup that is free now, and returns those that got one.
func (e *Engine) coverAll() (covered []*fw.Pod) {
	standIns := slices.DeleteFunc(slices.Clone(e.standIns), func(pod *fw.Pod) bool { return !uncovered(pod) })
	for _, pod := range append(e.boundedWhere(uncovered), standIns...) {
		if b := e.pairing(pod).pick(pod.Node); b != nil && b.fit == fitsNow {
			e.setBackup(pod, b.node)
			covered = append(covered, pod)
		}
	}
	e.c.Commit()
	return covered
}

// warnOfExposed names the bounded pods that the plan leaves without what they asked for.
func (e *Engine) warnOfExposed() {
	if !e.reviewBackups || !e.c.HasBounded() {
		return
	}
	e.coverAll()
	for pod := range e.c.Bounded {
		if !pod.State.Active() {
			continue
		}
		if problem := e.exposure(pod); problem != "" {
			e.c.Warn("Pod/"+pod.Key(), problem)
		}
	}
}

func (e *Engine) exposure(pod *fw.Pod) string {
	switch {
	case cluster.Lost(pod) && pod.Controller == "":
		return "its node " + pod.Node.Name + " has failed, and it has no controller to restart it on " + pod.Backup.Name
	case cluster.Lost(pod):
		return ""
	case pod.Node.Failed():
		return "its node " + pod.Node.Name + " has failed, and it has no backup"
	}
	trip, wait := e.radii.RoundTrips(pod)
	if wait != nil {
		return "its latency bound cannot be checked: " + wait.Detail.String()
	}
	switch i := pod.Bounds.Broken(trip, pod.Node); {
	case e.strays(pod):
		return "it runs outside its radius, and stays: a move needs a controller, disruption budget and a place in the radius"
	case i >= 0:
		return "no round trip between its node " + pod.Node.Name + " and its origin " + pod.Bounds.Each[i].Origin + " is measured"
	case uncovered(pod):
		return "it has no backup: no other node in its radius can hold room for it"
	}
	return ""
}

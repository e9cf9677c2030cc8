package engine

import (
	"fmt"
	"iter"
	"maps"
	"runtime/debug"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

// allocate gives every gang in play the room that is free, or will be.
func (e *Engine) allocate() {
	for e.loosened = true; e.loosened; {
		e.loosened = false
		placed := e.allocateTo(e.contenders(e.inPlay))
		// A pod may have waited for one that came after it in the line.
		for placed && e.wakeDrawn() {
			placed = e.allocateTo(maps.Keys(e.drawn))
		}
	}
	e.blameHolds()
}

func (e *Engine) wakeDrawn() bool {
	maps.Copy(e.inPlay, e.drawn)
	return len(e.drawn) > 0
}

func (e *Engine) allocateTo(gangs iter.Seq[*fw.Gang]) (placed bool) {
	if e.c.HasBounded() && e.backups.Planner.Propose(slices.Collect(gangs), e.admitted) {
		e.placer.ForgetRefusals()
		e.wakeAll()
		e.loosened = true
	}
	for t := range e.inOrder(gangs) {
		e.guard(t, func() {
			e.policies.ProfileOf(t.gang).Tune()
			for _, starter := range e.policies.TurnStarters {
				starter.StartTurn(t.gang)
			}
			for _, step := range t.steps {
				e.placer.Record(step)
			}
			wait := e.placeAny(t.steps)
			if wait == nil {
				placed = true
			} else if t.refuse(wait); wait.ArrivalsHelp {
				e.drawn[t.gang] = struct{}{}
			}
		})
	}
	return placed
}

// InternalError starts the warning about a gang whose turn panicked.
const InternalError = "internal error"

// guard sets a gang aside if its turn panics, so that one bad object cannot stop a cluster.
func (e *Engine) guard(t *turn, try func()) {
	defer func() {
		if cause := recover(); cause != nil {
			e.c.RollBack(0)
			e.c.Warn(t.gang.Kind+"/"+t.gang.Key(), fmt.Sprintf("%s, please report it with a snapshot: %v\n%s", InternalError, cause, debug.Stack()))
			t.refuseAll(fw.Waitf(fw.InvalidRequest, "%s: %v", InternalError, cause))
		}
	}()
	try()
}

// placeAny places the first of the steps that can be, or says why the first cannot.
func (e *Engine) placeAny(steps []*fw.Step) (first *fw.Wait) {
	for _, step := range steps {
		wait := e.policies.Admit(step)
		if wait == nil {
			wait = e.placer.PlaceOrRefuse(step)
		}
		if wait == nil {
			e.commit(step, nil)
			return nil
		}
		if first == nil {
			first = wait
		}
	}
	return first
}

// commit makes a placed step, and the evictions for it, part of the plan.
func (e *Engine) commit(step *fw.Step, evictions []Eviction) {
	pods := inBindingOrder(step.Pods)
	e.draft.Align(step, len(evictions) > 0)
	if e.backups.HandOver(step) {
		e.draft.Claimed[step.Gang], e.again = true, true
	}
	e.callNext(step.Gang)
	e.c.Commit()
	e.draft.Decisions = append(e.draft.Decisions, Decision{Gang: step.Gang, Pods: pods, Evictions: evictions})
	if e.reserver.Release(step.Gang) {
		e.reservationsStale = true
		e.wakeAll()
		e.loosened = true
	}
}

// inBindingOrder puts pods in the order in which they came to their nodes, if
// they have zones: a kubelet picks those for each pod as it arrives.
func inBindingOrder(pods []*fw.Pod) []*fw.Pod {
	if plan.Uniform(pods) || !slices.ContainsFunc(pods, func(pod *fw.Pod) bool { return pod.Zones != nil }) {
		return pods
	}
	return slices.SortedStableFunc(slices.Values(pods), func(a, b *fw.Pod) int { return slices.Index(a.Node.Pods, a) - slices.Index(b.Node.Pods, b) })
}

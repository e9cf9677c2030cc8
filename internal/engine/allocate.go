package engine

import (
	"fmt"
	"iter"
	"maps"
	"runtime/debug"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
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
	e.propose(gangs)
	for t := range e.inOrder(gangs) {
		e.guard(t, func() {
			e.profileOf(t.gang).tune()
			for _, starter := range e.turnStarters {
				starter.StartTurn(t.gang)
			}
			e.noteTurn(t)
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
		wait := e.admit(step)
		if wait == nil {
			wait = e.placeStep(step)
		}
		if wait == nil {
			return nil
		}
		if first == nil {
			first = wait
		}
	}
	return first
}

func (e *Engine) placeStep(step *fw.Step) *fw.Wait {
	if wait := e.knownMisfit(step); wait != nil {
		return wait
	}
	a := e.attempt(step)
	if a.real = true; !a.fit() {
		return e.diagnose(step)
	}
	e.commit(step, nil)
	return nil
}

// commit makes a placed step, and the evictions for it, part of the plan.
func (e *Engine) commit(step *fw.Step, evictions []Eviction) {
	pods := inBindingOrder(step.Pods)
	e.align(step, len(evictions) > 0)
	e.takeClaims(step)
	e.callNext(step.Gang)
	e.c.Commit()
	e.result.Decisions = append(e.result.Decisions, Decision{Gang: step.Gang, Pods: pods, Evictions: evictions})
	if e.reservations.release(step.Gang) {
		e.wakeAll()
		e.loosened = true
	}
}

// inBindingOrder puts pods in the order in which they came to their nodes, if
// they have zones: a kubelet picks those for each pod as it arrives.
func inBindingOrder(pods []*fw.Pod) []*fw.Pod {
	if uniform(pods) || !slices.ContainsFunc(pods, func(pod *fw.Pod) bool { return pod.Zones != nil }) {
		return pods
	}
	return slices.SortedStableFunc(slices.Values(pods), func(a, b *fw.Pod) int { return slices.Index(a.Node.Pods, a) - slices.Index(b.Node.Pods, b) })
}

// align has all of a step wait if any of it must, or the minimum that it adds to.
func (e *Engine) align(step *fw.Step, waits bool) {
	root := step.Gang.Root
	waits = waits || root.Promised > 0 && root.Active-root.Promised-len(step.Pods) < root.Minimum() && root.Minimum() > 1
	if waits || slices.ContainsFunc(step.Pods, func(pod *fw.Pod) bool { return pod.State == fw.Promised }) {
		for _, pod := range step.Pods {
			if pod.State == fw.Placed {
				e.c.Move(pod, pod.In(fw.Promised))
			}
		}
	}
}

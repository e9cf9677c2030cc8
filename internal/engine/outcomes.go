package engine

import (
	"time"

	fw "github.com/berth-scheduler/berth/framework"
)

// The methods in this file are how a caller says, between cycles, that part of a plan was not carried out.

// BindFailed frees the room of a pod that will not be bound.
func (e *Engine) BindFailed(pod *fw.Pod) {
	if pod.State == fw.Binding {
		e.cluster.SetPosition(pod, fw.Position{State: fw.Waiting})
	}
}

// BackOff keeps a gang from being placed for a while, so that others are served.
func (e *Engine) BackOff(gang *fw.Gang, until time.Time, wait *fw.Wait) {
	e.gangs.BackOff(gang, until, wait)
	e.carried.Touch(gang)
}

// EvictionFailed gives its room back to a victim that stays, and ends the room that is held for its successor.
func (e *Engine) EvictionFailed(pod *fw.Pod) {
	e.holds.CancelMove(pod.UID)
	if (pod.State == fw.Leaving || pod.State == fw.Stuck) && pod.Deleted.IsZero() {
		e.cluster.SetPosition(pod, pod.In(fw.Running))
		e.cluster.History.Add(pod.Controller, -1, e.draft.Now)
	}
}

// Spare keeps a pod from being a victim for a while.
func (e *Engine) Spare(pod *fw.Pod, until time.Time) { e.draft.Spare(pod, until) }

package engine

import (
	"time"

	fw "github.com/berth-scheduler/berth/framework"
)

type postponement struct {
	until time.Time
	wait  *fw.Wait
}

// Postpone keeps a gang from being placed for a while, so that others are served.
func (e *Engine) Postpone(gang *fw.Gang, until time.Time, wait *fw.Wait) {
	e.postponed[gang] = postponement{until, wait}
}

// Spare keeps a pod from being a victim for a while.
func (e *Engine) Spare(pod *fw.Pod, until time.Time) { e.draft.Spare(pod, until) }

func (e *Engine) endRespites() {
	for gang, p := range e.postponed {
		if e.now.Before(p.until) {
			continue
		}
		delete(e.postponed, gang)
		e.play(gang)
	}
}

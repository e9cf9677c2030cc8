package plan

import (
	"time"

	fw "github.com/berth-scheduler/berth/framework"
)

// pause is a time in which the successors of a controller's pods, which had forfeited their room, evict nobody.
type pause struct{ from, until time.Time }

func (d *Draft) notePause(eviction Eviction) {
	if pod := eviction.Pod; eviction.Action == fw.Idle && pod.Controller != "" {
		d.pauses[pod.Controller] = pause{d.Now.Truncate(time.Second), d.Now.Add(d.policies.Forfeits[pod.Gang])}
	}
}

// PausedUntil returns until when a step may evict nobody, as it would take back room that was forfeited. That may be zero.
func (d *Draft) PausedUntil(step *fw.Step) (until time.Time) {
	if len(d.pauses) == 0 {
		return until
	}
	for _, pod := range step.Pods {
		if p := d.pauses[pod.Controller]; p.until.After(until) && !pod.Created.Before(p.from) {
			until = p.until
		}
	}
	return until
}

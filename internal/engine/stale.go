package engine

import (
	"maps"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// runsShort reports whether a gang has running pods yet is below its minimum.
// One with a member that succeeded is finishing, not stale.
func runsShort(gang *fw.Gang) bool {
	root := gang.Root
	return len(gang.Pods) > 0 && root.Active > 0 && root.Succeeded == 0 && gang.Blocked == nil && !root.Satisfied()
}

// stopStaleGangs evicts the gangs that have run below their minimum for longer than their grace.
func (e *Engine) stopStaleGangs() {
	e.result.Stale = map[*fw.Gang]time.Time{}
	for _, gang := range slices.SortedFunc(maps.Keys(e.short), policyset.CompareGangNames) {
		if !runsShort(gang) {
			delete(e.short, gang)
			e.result.Touched = append(e.result.Touched, gang)
			continue
		}
		since, grace := gang.StaleSince, e.Batch.StalenessGracePeriod.Duration
		if since.IsZero() {
			since = e.short[gang]
		}
		if gang.StaleGrace != nil {
			grace = *gang.StaleGrace
		}
		if grace < 0 || e.now.Sub(since) < grace || !e.stop(gang) {
			e.result.Stale[gang] = since
		}
	}
}

func (e *Engine) stop(gang *fw.Gang) bool {
	eviction := e.draft.EvictionOfGroup(gang, gang.Root)
	if slices.ContainsFunc(eviction.Pods, func(pod *fw.Pod) bool { return pod.State != fw.Running }) ||
		e.draft.Evict(&fw.Claim{Action: fw.StaleGang, Now: e.now}, eviction) == nil {
		return false
	}
	decision := Decision{Gang: gang}
	for _, pod := range eviction.Pods {
		decision.Evictions = append(decision.Evictions, Eviction{Pod: pod, Action: fw.StaleGang})
	}
	e.c.Commit()
	e.draft.Decisions = append(e.draft.Decisions, decision)
	e.again = true
	return true
}

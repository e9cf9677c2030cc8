package evict

import (
	"math"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

// forfeited reports whether a gang goes as Idle in this scenario, whatever the claim's own grounds.
func (s *scenario) forfeited(gang *fw.Gang) bool { return s.policies.Forfeited(gang) && !s.moves() }

// claimOn returns the claim under which a gang is judged.
func (s *scenario) claimOn(gang *fw.Gang) *fw.Claim {
	if s.claim.Action == fw.Idle || !s.forfeited(gang) {
		return s.claim
	}
	return &fw.Claim{Action: fw.Idle, Step: s.step, Now: s.claim.Now}
}

// costIn is costOf for this scenario. A gang that has forfeited its room ranks before any other, and by its size alone.
func (s *scenario) costIn(eviction *plan.Measured) cost {
	c := costOf(eviction)
	if !s.forfeited(eviction.Gang) {
		return c
	}
	c.priority, c.disruptive, c.weight = noCost.priority, false, 0
	for _, pod := range eviction.Pods {
		c.weight += int64(1000 * s.draft.Meter.SizeOf(pod))
	}
	return c
}

// forfeitedGPU returns the GPU that such gangs still hold.
func (t *tools) forfeitedGPU() (held float64) {
	for gang := range t.policies.Forfeits {
		for _, pod := range gang.Pods {
			if pod.State == fw.Running {
				held += math.Round(t.cluster.GPUsOf(pod, pod.Node) * float64(fw.WholeGPU))
			}
		}
	}
	return held
}

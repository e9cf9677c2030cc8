package engine

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/evict"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
	"github.com/berth-scheduler/berth/internal/engine/rank"
)

// hints implements queue.Hints with the parts that know.
type hints struct {
	policies *policyset.Set
	ranker   *rank.Ranker
	evictor  *evict.Evictor
}

func (h hints) Admitted(step *fw.Step, orRelieved bool) bool {
	wait := h.policies.Admit(step)
	return wait == nil || orRelieved && wait.RelievedBy != nil
}

func (h hints) CouldClaim(step *fw.Step) bool { return h.evictor.CouldClaim(step) }

func (h hints) FitsOn(step *fw.Step, nodes []*fw.Node, empty bool) bool {
	profile := h.policies.ProfileOf(step.Gang)
	fits := func(shape *fw.Shape) bool {
		return slices.ContainsFunc(nodes, func(node *fw.Node) bool {
			return empty && h.ranker.FitsIfEmpty(shape, profile, node) || !empty && h.ranker.Rate(shape, profile, node).Fit != rank.Never
		})
	}
	if len(step.Pods) == 1 {
		return fits(step.Pods[0].Shape)
	}
	return slices.ContainsFunc(plan.PodSets(step.Pods), func(set plan.PodSet) bool { return fits(set.Shape) })
}

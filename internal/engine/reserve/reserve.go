// Package reserve keeps nodes for the gangs that have waited longest, so that small
// pods cannot take each GPU as it frees, and says who may backfill them.
package reserve

import (
	"maps"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// Reserver makes and ends reservations.
type Reserver struct {
	cluster  *cluster.Cluster
	policies *policyset.Set
	draft    *plan.Draft
	placer   *place.Placer
	holds    *cluster.Holds
	// steps are those that the reservations are for.
	steps map[*fw.Gang]*fw.Step
	// tooLarge has the steps that would not fit the emptied cluster of nodeEpoch.
	tooLarge  map[plan.FitKey]bool
	nodeEpoch uint64
}

// New returns a reserver.
func New(c *cluster.Cluster, policies *policyset.Set, draft *plan.Draft, placer *place.Placer) *Reserver {
	return &Reserver{cluster: c, policies: policies, draft: draft, placer: placer, holds: c.Holds(cluster.Reservation),
		steps: map[*fw.Gang]*fw.Step{}, tooLarge: map[plan.FitKey]bool{}}
}

// Holders returns the gangs that have a reservation, by name.
func (r *Reserver) Holders() []*fw.Gang {
	return slices.SortedFunc(maps.Keys(r.steps), policyset.CompareGangNames)
}

// Release ends a gang's reservation, and reports whether it had one.
func (r *Reserver) Release(gang *fw.Gang) bool {
	had := r.steps[gang] != nil
	if had {
		delete(r.steps, gang)
		r.holds.Set(cluster.HoldOwner{Gang: gang}, nil)
	}
	return had
}

// Reserve keeps nodes for a step, if it deserves them.
func (r *Reserver) Reserve(step *fw.Step, since time.Time) bool {
	if r.nodeEpoch != r.cluster.NodeEpoch() {
		r.nodeEpoch, r.tooLarge = r.cluster.NodeEpoch(), map[plan.FitKey]bool{}
	}
	key, keyed := plan.FitKeyOf(r.policies, step)
	if !r.deserves(step) || keyed && r.tooLarge[key] {
		return false
	}
	r.policies.ProfileOf(step.Gang).Tune()
	holds := r.findNodes(step, since)
	if holds == nil {
		r.tooLarge[key] = keyed && len(r.steps) == 0
		return false
	}
	r.steps[step.Gang] = step
	r.holds.Set(cluster.HoldOwner{Gang: step.Gang}, holds)
	return true
}

// deserves reports whether a step is large, is admitted, and is by itself within the share of every queue above it.
func (r *Reserver) deserves(step *fw.Step) bool {
	small := len(step.Pods) < 2 && step.Charge[fw.DimGPU] < 2*float64(fw.WholeGPU)
	if small || r.policies.Admit(step) != nil {
		return false
	}
	for q := step.Gang.Queue; q != nil; q = q.Parent {
		for dim, share := range r.policies.Shares.FairShare(q) {
			if fw.Above(dim, step.Charge[dim], share) {
				return false
			}
		}
	}
	return true
}

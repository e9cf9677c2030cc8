package evict

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

// lacksOf returns framework.Claim's Lacks. The answer costs a pass over the nodes, so it is worked out when it is first needed.
func (t *tools) lacksOf(step *fw.Step) func(dim int) bool {
	var lacks []bool
	return func(dim int) bool {
		if lacks == nil {
			lacks = t.findLacks(step)
		}
		return lacks[dim]
	}
}

func (t *tools) findLacks(step *fw.Step) []bool {
	table := t.cluster.Dimensions()
	lacks := make([]bool, len(table))
	for dim := range table.Resources {
		lacks[dim] = step.Charge[dim] > 0 && (overLimit(step, dim) || t.clusterLacks(step, dim) || t.usableNodesLack(step, dim))
	}
	// Then it is the mix on each node, or a rule, and any of the step's resources may be in the way.
	noOne := !slices.Contains(lacks, true)
	for dim, d := range table {
		if noOne || d.PerModel && lacks[fw.DimGPU] {
			lacks[dim] = step.Charge[dim] > 0
		}
	}
	return lacks
}

func overLimit(step *fw.Step, dim int) bool {
	for q := step.Gang.Queue; q != nil; q = q.Parent {
		if account := &q.Accounts[dim]; account.Dimension.Above(account.Allocated.Float()+step.Charge[dim], account.Limit) {
			return true
		}
	}
	return false
}

// clusterLacks reports whether all that is free of one resource, added up, is too little for the step.
func (t *tools) clusterLacks(step *fw.Step, dim int) bool {
	free := 0.0
	for _, pool := range t.cluster.Pools() {
		free += max(0, pool.Capacity[dim].Float()-pool.Used[dim].Float())
	}
	return t.cluster.Dimensions()[dim].Above(step.Charge[dim], free)
}

// usableNodesLack reports whether one resource alone keeps the step off the nodes that it could use.
func (t *tools) usableNodesLack(step *fw.Step, dim int) bool {
	resource, profile := t.cluster.Dimensions()[dim].Resource, t.policies.ProfileFor(step.Pods...)
	return slices.ContainsFunc(plan.PodSets(step.Pods), func(set plan.PodSet) bool {
		demand, asked := t.placer.Ranker.Demand(set.Shape).Only(resource)
		if !asked {
			// Devices that come by claim or in parts are not in the ledgers' count.
			return resource == fw.GPU && (set.Shape.WantsGPU() || slices.ContainsFunc(step.Pods, func(pod *fw.Pod) bool { return len(pod.Claims) > 0 }))
		}
		for node := range t.placer.Ranker.WithRoomFor(demand) {
			if slots := demand.Slots(node, &node.Soon); slots > 0 && node.Object != nil && t.placer.Ranker.FitsIfEmpty(set.Shape, profile, node) {
				set.Count -= slots
			}
			if set.Count <= 0 {
				return false
			}
		}
		return true
	})
}

package protect

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// shields says whether a mark on one of the pods keeps a claim off. Anybody can add
// that mark, so outside Volcano's queues it keeps no other queue from its quota.
func shields(claim *fw.Claim, eviction fw.Eviction) fw.Verdict {
	gang := eviction.Gang
	switch {
	case gang.Shielded == nil || !slices.ContainsFunc(eviction.Pods, func(pod *fw.Pod) bool { return gang.Shielded[pod.Name] }):
		return fw.Allowed
	case claim.ForQuota && !gang.Queue.Volcano:
		return fw.LastResort
	}
	return fw.Forbidden
}

// podsObject reports whether one of the pods would go along with others, though its own priority is too high for that.
func podsObject(claim *fw.Claim, eviction fw.Eviction) bool {
	gang := eviction.Gang
	if !gang.ClaimsByPod || claim.Step == nil {
		return false
	}
	theirs, ours := eviction.Priority(), claim.Step.Priority()
	return claim.Action == fw.Preempt && theirs >= ours || claim.Action == fw.Consolidate && theirs > ours
}

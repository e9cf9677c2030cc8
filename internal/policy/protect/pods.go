package protect

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// podsObject reports whether one of the pods is shielded, or would go along with others though its own priority is too high for that.
func podsObject(claim *fw.Claim, eviction fw.Eviction) bool {
	gang := eviction.Gang
	if gang.Shielded != nil && slices.ContainsFunc(eviction.Pods, func(pod *fw.Pod) bool { return gang.Shielded[pod.Name] }) {
		return true
	}
	if !gang.ClaimsByPod || claim.Step == nil {
		return false
	}
	theirs, ours := eviction.Priority(), claim.Step.Priority()
	return claim.Action == fw.Preempt && theirs >= ours || claim.Action == fw.Consolidate && theirs > ours
}

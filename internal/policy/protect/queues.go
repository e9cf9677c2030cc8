package protect

import fw "github.com/berth-scheduler/berth/framework"

// queueForbids reports whether the claimant's queue rules out this kind of claim.
func queueForbids(claim *fw.Claim) bool {
	if claim.Action == fw.Reclaim {
		return claim.Step.Gang.NeverReclaims
	}
	return claim.Step.Gang.NeverPreempts
}

func tooHighToReclaim(claim *fw.Claim, eviction fw.Eviction) bool {
	return claim.Action == fw.Reclaim && claim.Step.Gang.ReclaimsLowerOnly && eviction.Priority() >= claim.Step.Priority()
}

package protect

import fw "github.com/berth-scheduler/berth/framework"

// Objection implements framework.Objector.
func (p *Policy) Objection(claim *fw.Claim, eviction *fw.Eviction) fw.Objection {
	switch {
	case eviction == nil && claim.Step.Gang.NeverEvicts:
		return fw.Objection{Kind: "NeverEvicts", Message: "its preemptionPolicy is Never"}
	case eviction == nil:
		return fw.Objection{Kind: "PreemptionDelay", Message: "its own preemption delay runs"}
	case p.yields(*eviction, claim) == fw.Forbidden, shields(claim, *eviction) == fw.Forbidden:
		return fw.Objection{Kind: "NotPreemptible", Message: "not preemptible"}
	case endsClaimant(claim, *eviction):
		return fw.Objection{Kind: "EndsOwner", Message: "of its own job, which their eviction would end"}
	case tooDearForSurge(claim, *eviction):
		return fw.Objection{Kind: "Surge", Message: "too large to be evicted for a rollout's surge pod"}
	}
	return fw.Objection{Kind: "MinRuntime", Message: "protected by a minimum runtime"}
}

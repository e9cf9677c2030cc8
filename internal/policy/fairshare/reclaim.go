package fairshare

import (
	"slices"

	fw "github.com/berth-scheduler/berth/internal/framework"
)

// These rules cannot loop, because a victim's successor leaves demand and
// shares as they were. After a reclaim from a queue above its entitlement, the
// successor has no room within its share. After one for a quota, its queue is
// above quota with it and the claimant's is not.

// MayClaim lets a queue reclaim only up to its fair share.
func (p *Policy) MayClaim(claim *fw.Claim) bool {
	if claim.Action != fw.Reclaim {
		return true
	}
	own, charge := claim.Step.Gang.Queue, claim.Step.Charge
	if above(own, p.share, charge, true) {
		return false
	}
	// Noted now, since later the step may be partly placed.
	p.claim = claim
	for q := own; q != nil; q = q.Parent {
		p.withinQuota[q.Depth] = !above(q, p.quota, charge, true)
	}
	return slices.ContainsFunc(p.cluster.Queues(), func(q *fw.Queue) bool {
		return q != own && len(q.Priorities) > 0 && q.Problem == "" && len(q.Children) == 0 && p.judge(q) != fw.Forbidden
	})
}

// JudgeVictim implements framework.VictimFilter.
func (p *Policy) JudgeVictim(claim *fw.Claim, eviction fw.Eviction) fw.Verdict {
	if claim.Action != fw.Reclaim {
		return fw.Allowed
	}
	return p.judge(eviction.Gang.Queue)
}

func (p *Policy) judge(leaf *fw.Queue) fw.Verdict {
	charge := p.claim.Step.Charge
	ours, theirs := fw.Branches(p.claim.Step.Gang.Queue, leaf)
	verdict := fw.Allowed
	for q := leaf; q != theirs.Parent; q = q.Parent {
		if q.Unreclaimable {
			return fw.Forbidden
		}
		// A leaf within its own entitlement would only reclaim from its siblings in turn.
		if q != theirs && !above(q, p.entitlement, charge, false) {
			verdict = fw.Reluctant
		}
	}
	switch {
	case above(theirs, p.entitlement, charge, false):
		return verdict
	case p.withinQuota[ours.Depth] && above(theirs, p.quota, charge, false):
		return fw.LastResort
	}
	return fw.Forbidden
}

// ValidScenario keeps two parents that are both over their share from swapping which is further over.
func (p *Policy) ValidScenario(claim *fw.Claim, evictions []fw.Eviction) bool {
	if claim.Action != fw.Reclaim {
		return true
	}
	for _, eviction := range evictions {
		ours, theirs := fw.Branches(claim.Step.Gang.Queue, eviction.Gang.Queue)
		for dim, asked := range claim.Step.Charge {
			held, share, theirShare := ours.Accounts[dim].Allocated.Float(), p.share(ours, dim), p.share(theirs, dim)
			if asked > 0 && theirShare > 0 && fw.Above(dim, held, share) &&
				held/share*p.batch.SaturationMultiplier >= theirs.Accounts[dim].Allocated.Float()/theirShare {
				return false
			}
		}
	}
	return true
}

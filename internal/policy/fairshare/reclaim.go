package fairshare

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// These rules come to rest, because a victim's successor leaves demand and
// shares as they were. After a reclaim from a queue above its entitlement, the
// last victim's successor has no room within its share. After one for a quota,
// its queue is above quota with it and the claimant's is not. An earlier,
// smaller victim could still come back, which ValidScenario rules out.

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
	return p.enoughToReclaim(charge)
}

// enoughToReclaim spares a search when the GPUs that are free and those that
// may be taken would not add up to the step.
func (p *Policy) enoughToReclaim(charge []float64) bool {
	lacking := charge[fw.DimGPU]
	for _, pool := range p.cluster.Pools() {
		lacking -= max(0, pool.Capacity[fw.DimGPU].Float()-pool.Used[fw.DimGPU].Float())
	}
	own := p.claim.Step.Gang.Queue
	var lenders []*fw.Queue
	for _, leaf := range p.cluster.Queues() {
		if leaf == own || len(leaf.Priorities) == 0 || p.judge(leaf) == fw.Forbidden {
			continue
		}
		ours, theirs := fw.Branches(own, leaf)
		if slices.Contains(lenders, theirs) {
			continue
		}
		lenders = append(lenders, theirs)
		floor := p.entitlement
		if p.withinQuota[ours.Depth] {
			floor = p.quota
		}
		// A queue that is over in another resource may lose every GPU.
		kept := floor(theirs, fw.DimGPU)
		if above(theirs, func(q *fw.Queue, dim int) float64 { return max(floor(q, dim), unlimitedIf(dim == fw.DimGPU)) }, charge, false) {
			kept = 0
		}
		if lacking -= theirs.Accounts[fw.DimGPU].Allocated.Float() - kept; lacking <= 0 {
			return true
		}
	}
	// The last gang to go may take a queue below its floor, but by less than its own size.
	for _, lender := range lenders {
		lacking -= p.largestGangs()[lender.Index]
	}
	return len(lenders) > 0 && lacking < 0
}

func unlimitedIf(condition bool) float64 {
	if condition {
		return fw.Unlimited
	}
	return 0
}

// largestGangs returns, by queue, the most GPU that any one gang below it holds. It is worked out once a cycle.
func (p *Policy) largestGangs() []float64 {
	if p.largest != nil {
		return p.largest
	}
	p.largest = make([]float64, len(p.queues))
	held := map[*fw.Gang]float64{}
	for _, node := range p.cluster.Nodes() {
		for _, pod := range node.Pods {
			if pod.Gang == nil || !pod.State.InNow() && !pod.State.InSoon() {
				continue
			}
			held[pod.Gang] += float64(p.cluster.ChargeIn(fw.DimGPU, pod, node))
			for _, claim := range pod.Claims {
				held[pod.Gang] += float64(claim.GPUs) * float64(fw.WholeGPU)
			}
			for q := pod.Gang.Queue; q != nil; q = q.Parent {
				p.largest[q.Index] = max(p.largest[q.Index], held[pod.Gang])
			}
		}
	}
	return p.largest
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

// ValidScenario refuses what would be reclaimed straight back: a victim that
// is within its quota against a claimant that is not, and two parents over
// their share that only swap which is further over.
func (p *Policy) ValidScenario(claim *fw.Claim, evictions []fw.Eviction) bool {
	if claim.Action != fw.Reclaim {
		return true
	}
	for _, eviction := range evictions {
		ours, theirs := fw.Branches(claim.Step.Gang.Queue, eviction.Gang.Queue)
		if claim.Step.Gang.Preemptible && above(ours, p.quota, nil, false) && !above(theirs, p.quota, p.chargeOf(eviction), true) {
			return false
		}
		for dim, asked := range claim.Step.Charge {
			held, share, theirShare := ours.Accounts[dim].Allocated.Float(), p.share(ours, dim), p.share(theirs, dim)
			if asked > 0 && theirShare > 0 && ours.Accounts[dim].Dimension.Above(held, share) &&
				held/share*p.batch.SaturationMultiplier >= theirs.Accounts[dim].Allocated.Float()/theirShare {
				return false
			}
		}
	}
	return true
}

func (p *Policy) chargeOf(eviction fw.Eviction) []float64 {
	table := p.cluster.Dimensions()
	total := make([]float64, len(table))
	for _, pod := range eviction.Pods {
		for dim := range table.Resources {
			total[dim] += float64(p.cluster.ChargeIn(dim, pod, pod.Node))
		}
		for _, claim := range pod.Claims {
			total[fw.DimGPU] += float64(claim.GPUs) * float64(fw.WholeGPU)
		}
	}
	return total
}

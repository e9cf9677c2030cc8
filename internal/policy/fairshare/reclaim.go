package fairshare

import (
	"math"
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
	if claimantAbove(own, p.share, claim, charge) {
		return false
	}
	// Noted now, since later the step may be partly placed.
	p.claim = claim
	forShare := false
	for q := own; q != nil; q = q.Parent {
		p.withinQuota[q.Depth] = p.WithinQuota(q, claim)
		p.pinsWithinQuota[q.Depth] = !q.Accounts[fw.DimGPU].Dimension.Above(p.pinned(q)+wholeGPUs(charge[fw.DimGPU]), wholeGPUs(p.quota(q, fw.DimGPU)))
		forShare = forShare || !p.withinQuota[q.Depth]
	}
	// Turnover may slacken before that, which lets it take young work.
	if forShare && p.early() && claim.Brisk() {
		claim.RetryAt(claim.BriskUntil)
		claim.RetryAt(claim.PatienceEnds)
	}
	if !p.enoughToReclaim(charge) {
		return false
	}
	if forShare && p.early() {
		claim.RetryAt(claim.PatienceEnds)
	}
	return true
}

// early reports whether the claimant has yet to wait long enough to take any work for a share.
func (p *Policy) early() bool { return p.claim.Now.Before(p.claim.PatienceEnds) }

// WithinQuota implements policyset.Shares.
func (p *Policy) WithinQuota(q *fw.Queue, claim *fw.Claim) bool {
	return !claimantAbove(q, p.quota, claim, claim.Step.Charge)
}

// bound is a quota, a share or an entitlement.
type bound func(q *fw.Queue, dim int) float64

// judged reports whether a claimant is held to its rights in a dimension: it lacks it, or it is the GPUs that it asks for.
func judged(claim *fw.Claim, account *fw.Account, dim int) bool {
	return claim.Step.Charge[dim] > 0 && (account.Dimension.Resource == fw.GPU || claim.Lacks(dim))
}

// claimantAbove reports whether a queue of the claimant's, with more added, passes a bound in a dimension that is judged.
func claimantAbove(q *fw.Queue, bound bound, claim *fw.Claim, more []float64) bool {
	for dim := range q.Accounts {
		if passes(q, bound, dim, more) && judged(claim, &q.Accounts[dim], dim) {
			return true
		}
	}
	return false
}

// passes adds more, which may be nil, to what the queue holds.
func passes(q *fw.Queue, bound bound, dim int, more []float64) bool {
	account := &q.Accounts[dim]
	held := account.Allocated.Float()
	if more != nil {
		held += more[dim]
	}
	return account.Dimension.Above(held, bound(q, dim))
}

// borrows reports whether a queue passes a bound in something that the victims hold and the
// claimant lacks. nil victims stand for any. GPUs go only for GPUs, if those are lacked.
func (p *Policy) borrows(q *fw.Queue, bound bound, victims []*fw.Pod) bool {
	claim := p.claim
	if claim.Step.Charge[fw.DimGPU] > 0 && (victims == nil || slices.ContainsFunc(victims, isSharer)) && p.pinsAgainstClaim(q, bound) {
		return true
	}
	for dim := range q.Accounts {
		if claim.Step.Charge[dim] == 0 || !passes(q, bound, dim, nil) || victims != nil && !p.hold(victims, dim) {
			continue
		}
		if q.Accounts[dim].Dimension.Resource == fw.GPU {
			if p.gpusAnswerFor(q) {
				return true
			}
		} else if claim.Lacks(dim) && (victims == nil || !claim.Lacks(fw.DimGPU) || !p.hold(victims, fw.DimGPU)) {
			return true
		}
	}
	return false
}

func isSharer(pod *fw.Pod) bool { return len(pod.GPUs) > 0 }

// pins reports whether a queue's sharers keep more whole GPUs to themselves than a bound would give it.
func (p *Policy) pins(q *fw.Queue, bound bound) bool {
	return p.cluster.Stranded(q).All > 0 && q.Accounts[fw.DimGPU].Dimension.Above(p.pinned(q), wholeGPUs(bound(q, fw.DimGPU)))
}

// pinsAgainstClaim is pins for a claimant that stays within its quota by the same count.
// Otherwise two queues that are both just over would take turns evicting each other.
func (p *Policy) pinsAgainstClaim(q *fw.Queue, bound bound) bool {
	ours, _ := fw.Branches(p.claim.Step.Gang.Queue, q)
	return p.pinsWithinQuota[ours.Depth] && p.pins(q, bound)
}

// pinned returns the GPU that a queue holds, with the rest of each one that it alone shares.
func (p *Policy) pinned(q *fw.Queue) float64 {
	return q.Accounts[fw.DimGPU].Allocated.Float() + float64(p.cluster.Stranded(q).All)
}

func wholeGPUs(amount float64) float64 {
	return math.Ceil(amount/float64(fw.WholeGPU)) * float64(fw.WholeGPU)
}

// strands reports whether victims, or with nil any pods of their leaf, may keep the claimant
// from its GPU quota by CPU or memory for which they have no stated quota.
func (p *Policy) strands(leaf *fw.Queue, victims []*fw.Pod) bool {
	claim := p.claim
	if victims != nil {
		return slices.ContainsFunc(victims, claim.Strands)
	}
	return claim.ForQuota && claim.Step.Charge[fw.DimGPU] > 0 &&
		(leaf.OmitsQuota(fw.DimCPU) && claim.Lacks(fw.DimCPU) || leaf.OmitsQuota(fw.DimMemory) && claim.Lacks(fw.DimMemory))
}

// gpusAnswerFor reports whether borrowed GPUs are reason enough to take a queue's pods: the claimant lacks
// GPUs, or something that the queue has no quota of its own for, and so holds by right of its GPUs.
func (p *Policy) gpusAnswerFor(q *fw.Queue) bool {
	all := true
	for dim := range p.cluster.Dimensions().Resources {
		all = all && (dim == fw.DimGPU || q.Accounts[dim].Quota == fw.Unlimited)
	}
	if all {
		return true
	}
	for dim := range p.cluster.Dimensions().Resources {
		if p.claim.Lacks(dim) && (dim == fw.DimGPU || q.Accounts[dim].Quota == fw.Unlimited) {
			return true
		}
	}
	return false
}

func (p *Policy) hold(pods []*fw.Pod, dim int) bool {
	return slices.ContainsFunc(pods, p.cluster.Dimensions()[dim].HeldBy)
}

// enoughToReclaim spares a search when the GPUs that are free and those that
// may be taken would not add up to the step.
func (p *Policy) enoughToReclaim(charge []float64) bool {
	lacking := charge[fw.DimGPU] - p.claim.Forfeited
	for _, pool := range p.cluster.Pools() {
		lacking -= max(0, pool.Capacity[fw.DimGPU].Float()-pool.Used[fw.DimGPU].Float())
	}
	own := p.claim.Step.Gang.Queue
	var lenders []*fw.Queue
	for _, leaf := range p.cluster.Queues() {
		if len(leaf.Priorities) == 0 || !p.MayLend(leaf) {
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
		// A queue that is over in another resource, or in a model, may lose every GPU.
		kept := floor(theirs, fw.DimGPU)
		if above(theirs, func(q *fw.Queue, dim int) float64 { return max(floor(q, dim), unlimitedIf(dim == fw.DimGPU)) }, charge, false) ||
			p.pinsAgainstClaim(theirs, floor) || p.strands(leaf, nil) {
			kept = 0
		}
		if lacking -= max(0, theirs.Accounts[fw.DimGPU].Allocated.Float()-kept); lacking <= 0 {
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
			held[pod.Gang] += p.cluster.GPUsOf(pod, node) * float64(fw.WholeGPU)
			for q := pod.Gang.Queue; q != nil; q = q.Parent {
				p.largest[q.Index] = max(p.largest[q.Index], held[pod.Gang])
			}
		}
	}
	return p.largest
}

// MayLend implements policyset.Shares.
func (p *Policy) MayLend(leaf *fw.Queue) bool {
	return leaf != p.claim.Step.Gang.Queue && p.judge(leaf, nil) != fw.Forbidden
}

// JudgeVictim implements framework.VictimFilter.
func (p *Policy) JudgeVictim(claim *fw.Claim, eviction fw.Eviction) fw.Verdict {
	if claim.Action != fw.Reclaim {
		return fw.Allowed
	}
	verdict := p.judge(eviction.Gang.Queue, eviction.Pods)
	ours, _ := fw.Branches(claim.Step.Gang.Queue, eviction.Gang.Queue)
	// A share above quota is no promise, so it is not worth much work until it has been waited for long.
	if !p.withinQuota[ours.Depth] && eviction.Unsaved > p.batch.ShareReclaimMaxUnsaved.Duration && p.early() {
		return fw.Forbidden
	}
	return verdict
}

func (p *Policy) judge(leaf *fw.Queue, victims []*fw.Pod) fw.Verdict {
	ours, theirs := fw.Branches(p.claim.Step.Gang.Queue, leaf)
	forQuota := p.withinQuota[ours.Depth]
	if !forQuota && (!p.batch.ShareReclaim || p.claim.Brisk() && p.early()) {
		return fw.Forbidden
	}
	verdict := fw.Allowed
	for q := leaf; q != theirs.Parent; q = q.Parent {
		if q.Unreclaimable {
			return fw.Forbidden
		}
		// A leaf within its own entitlement would only reclaim from its siblings in turn.
		if q != theirs && !p.borrows(q, p.entitlement, victims) {
			verdict = fw.Reluctant
		}
	}
	switch {
	case p.borrows(theirs, p.entitlement, victims):
		return verdict
	case !forQuota:
		return fw.Forbidden
	case !p.borrows(theirs, p.quota, victims):
		if p.strands(leaf, victims) {
			return fw.LastResort
		}
		return fw.Forbidden
	case p.claim.Brisk():
		return verdict // Its share will soon be made up, so the work lost decides.
	}
	return fw.LastResort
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
		if claim.Step.Gang.Preemptible && claimantAbove(ours, p.quota, claim, nil) && !above(theirs, p.quota, p.chargeOf(eviction), true) {
			return false
		}
		if p.tradesHoarders(claim, theirs, eviction) {
			return false
		}
		for dim := range ours.Accounts {
			held, share, theirShare := ours.Accounts[dim].Allocated.Float(), p.share(ours, dim), p.share(theirs, dim)
			if theirShare > 0 && ours.Accounts[dim].Dimension.Above(held, share) && judged(claim, &ours.Accounts[dim], dim) &&
				held/share*p.batch.SaturationMultiplier >= theirs.Accounts[dim].Allocated.Float()/theirShare {
				return false
			}
		}
	}
	return true
}

// tradesHoarders reports whether GPUs within their quota would be taken for a claimant that holds more than its own part of its node.
func (p *Policy) tradesHoarders(claim *fw.Claim, theirs *fw.Queue, eviction fw.Eviction) bool {
	hoards := func(pod *fw.Pod) bool { return pod.Node != nil && (pod.Hoards(fw.CPU) || pod.Hoards(fw.Memory)) }
	if !slices.ContainsFunc(eviction.Pods, claim.Crowds) || !slices.ContainsFunc(claim.Step.Pods, hoards) {
		return false
	}
	charge := p.chargeOf(eviction)
	for dim, d := range p.cluster.Dimensions() {
		if d.PerModel && claim.Step.Charge[dim] > 0 {
			charge[dim] = charge[fw.DimGPU]
		}
	}
	return charge[fw.DimGPU] > 0 && !above(theirs, p.quota, charge, true)
}

func (p *Policy) chargeOf(eviction fw.Eviction) []float64 {
	table := p.cluster.Dimensions()
	total := make([]float64, len(table))
	for _, pod := range eviction.Pods {
		for dim := range table.Resources {
			total[dim] += float64(p.cluster.ChargeIn(dim, pod, pod.Node))
		}
		for _, claim := range pod.Claims {
			total[fw.DimGPU] += float64(claim.On(pod.Node))
		}
	}
	return total
}

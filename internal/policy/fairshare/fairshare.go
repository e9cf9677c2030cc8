// Package fairshare divides the cluster among the queues, serves them in that
// light, and says when one may take room back from another.
package fairshare

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
)

// Policy is the engine's source of shares, a QueueOrder and the judge of reclaim.
type Policy struct {
	// Withholders must have started their cycle before this policy does.
	Withholders []fw.Withholder

	cluster  fw.Cluster
	batch    v1alpha1.Batch
	dividers []fw.Divider
	total    []float64
	queues   []state // by Queue.Index

	changed bool
	reaches reaches
	lending lending

	largest []float64
	claim   *fw.Claim
	// withinQuota says, by depth, whether the claimant's queue there stays within quota with the step.
	withinQuota [fw.MaxQueueDepth]bool
	// pinsWithinQuota says the same of the whole GPUs that it would keep to itself.
	pinsWithinQuota [fw.MaxQueueDepth]bool
}

// state is a queue at the start of the cycle, by dimension.
type state struct {
	demand, share []float64
}

// New returns the policy.
func New(cluster fw.Cluster, batch v1alpha1.Batch, dividers ...fw.Divider) *Policy {
	return &Policy{cluster: cluster, batch: batch, dividers: dividers}
}

// Name implements framework.Policy.
func (*Policy) Name() string { return "FairShare" }

// StartCycle works out the shares, which then hold for the cycle.
func (p *Policy) StartCycle(time.Time) (helps bool) {
	queues := p.cluster.Queues()
	p.total = make([]float64, len(p.cluster.Dimensions()))
	for _, pool := range p.cluster.Pools() {
		for dim := range p.total {
			p.total[dim] += max(0, pool.Capacity[dim].Float()-pool.Foreign[dim].Float())
		}
	}
	open := slices.Clone(p.total)
	for _, withholder := range p.Withholders {
		withholder.Withhold(open)
	}
	before := p.queues
	p.queues, p.largest = make([]state, len(queues)), nil
	var top []*fw.Queue
	for _, q := range queues {
		if q.Parent == nil && q.Problem == "" {
			top = append(top, q)
		}
	}
	unusable, beyondReach := p.confine(top)
	for dim := range open {
		p.total[dim] = min(p.total[dim], open[dim]) // A node may be both withheld and of no use.
	}
	p.lending.startCycle(queues, unusable)
	for _, q := range queues {
		if q.Parent == nil || q.Undeclared {
			p.measure(q, beyondReach)
		}
	}
	p.shareOut(p.total, top)
	p.changed = !slices.EqualFunc(before, p.queues, func(a, b state) bool { return slices.Equal(a.share, b.share) })
	return false // New shares can only let a gang reclaim, which the engine learns from Changed.
}

// Changed implements policyset.Shares.
func (p *Policy) Changed() bool { return p.changed }

// Overuse implements policyset.Shares.
func (p *Policy) Overuse(q *fw.Queue) (quota, entitlement int) {
	for dim := range q.Accounts {
		d, held := &q.Accounts[dim].Dimension, q.Accounts[dim].Allocated.Float()
		if d.Above(held, p.quota(q, dim)) {
			quota++
		}
		if d.Above(held, p.entitlement(q, dim)) {
			entitlement++
		}
	}
	if p.pins(q, p.quota) {
		quota++
	}
	if p.pins(q, p.entitlement) {
		entitlement++
	}
	return quota, entitlement
}

// measure works out the demand of a queue and those below it. beyondReach is what a leaf's own nodes could not give it.
func (p *Policy) measure(q *fw.Queue, beyondReach map[leafIn]float64) []float64 {
	dims := len(p.total)
	all := make([]float64, 2*dims)
	s := state{all[:dims], all[dims:]}
	for _, child := range q.Children {
		for dim, demand := range p.measure(child, beyondReach) {
			s.demand[dim] += demand
		}
	}
	for dim := range q.Accounts {
		account := &q.Accounts[dim]
		if len(q.Children) == 0 {
			s.demand[dim] = account.Allocated.Float() + account.Waiting.Float() + account.Expected - beyondReach[leafIn{q, dim}]
		}
		// What a queue does not lend is no surplus, whether it uses it or not.
		s.demand[dim] = min(max(s.demand[dim], account.Kept), account.Limit)
	}
	p.queues[q.Index] = s
	return s.demand
}

func (p *Policy) shareOut(total []float64, siblings []*fw.Queue) {
	if len(siblings) == 0 {
		return
	}
	bids := make([]*bid, len(siblings))
	for dim, d := range p.cluster.Dimensions() {
		unit := d.Unit()
		for i, q := range siblings {
			bids[i] = newBid(q, &d, dim, p.queues[q.Index].demand[dim])
		}
		divide(total[dim]/unit, bids, p.batch.UsageWeight)
		for _, b := range bids {
			p.queues[b.queue.Index].share[dim] = b.share * unit
		}
	}
	for _, divider := range p.dividers {
		shares := make([][]float64, len(siblings))
		for i, q := range siblings {
			shares[i] = p.FairShare(q)
		}
		divider.Divide(siblings, shares, total)
	}
	for _, q := range siblings {
		p.shareOut(p.FairShare(q), q.Children)
	}
}

// FairShare implements policyset.Shares.
func (p *Policy) FairShare(q *fw.Queue) []float64 {
	if q.Undeclared {
		return make([]float64, len(q.Accounts)) // It may be newer than the last cycle.
	}
	return p.queues[q.Index].share
}

func (p *Policy) quota(q *fw.Queue, dim int) float64 { return q.Accounts[dim].Quota }

func (p *Policy) share(q *fw.Queue, dim int) float64 { return p.queues[q.Index].share[dim] }

func (p *Policy) entitlement(q *fw.Queue, dim int) float64 {
	return min(max(p.quota(q, dim), p.share(q, dim)), q.Accounts[dim].Limit)
}

// above reports whether a queue passes a bound in a dimension that matters: the basic
// ones, and the others that the charge has. With add, the charge is counted in.
func above(q *fw.Queue, bound func(*fw.Queue, int) float64, charge []float64, add bool) bool {
	for dim := range q.Accounts {
		account := &q.Accounts[dim]
		if dim >= fw.Basic && (charge == nil || charge[dim] == 0) {
			continue
		}
		held := account.Allocated.Float()
		if add && charge != nil {
			held += charge[dim]
		}
		if account.Dimension.Above(held, bound(q, dim)) {
			return true
		}
	}
	return false
}

// Standing implements policyset.Shares.
func (p *Policy) Standing(q *fw.Queue, charge []float64) int {
	switch {
	case !above(q, p.quota, charge, true):
		return 0
	case !above(q, p.share, charge, true):
		return 1
	}
	return 2
}

// CompareQueues implements framework.QueueOrder.
func (p *Policy) CompareQueues(a, b *fw.Queue, chargeA, chargeB []float64) int {
	if c := cmp.Or(p.Standing(a, chargeA)-p.Standing(b, chargeB), cmp.Compare(b.Priority, a.Priority)); c != 0 {
		return c
	}
	if c := cmp.Compare(p.fullness(a, chargeA), p.fullness(b, chargeB)); c != 0 {
		return c
	}
	c := cmp.Compare(p.fullness(a, nil), p.fullness(b, nil))
	for dim := 0; c == 0 && dim < len(a.Accounts); dim++ {
		if !a.Accounts[dim].Dimension.PerModel {
			c = cmp.Compare(p.entitlement(a, dim), p.entitlement(b, dim))
		}
	}
	return c
}

// fullness is the largest part of its entitlement that a queue would hold with the charge.
func (p *Policy) fullness(q *fw.Queue, charge []float64) (fullness float64) {
	for dim := range q.Accounts {
		if q.Accounts[dim].Dimension.PerModel {
			continue
		}
		held, entitled := q.Accounts[dim].Allocated.Float(), p.entitlement(q, dim)
		if charge != nil {
			held += charge[dim]
		}
		if entitled == fw.Unlimited {
			entitled = p.total[dim]
		}
		if held > 0 {
			fullness = max(fullness, held/entitled)
		}
	}
	return fullness
}

package fairshare

import (
	"cmp"
	"maps"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// A share counts only what its queue's pods could use. Nodes that no pod can use are left out of the total. Then
// each set of nodes that some pods are confined to is divided among those pods alone, from the smallest set up,
// and what they cannot get there is no part of their queue's demand.

// leafIn is one leaf's account.
type leafIn struct {
	queue *fw.Queue
	dim   int
}

// group is the pods of one leaf that can use the same nodes.
type group struct {
	queue *fw.Queue
	reach reachSet
	// pods is nil for the idle quota that a queue keeps.
	pods *fw.Demand
	// amount is its demand in the dimension at hand.
	amount float64
}

// confine takes out of the total what no pod could use, and returns that. It also returns the demand that is beyond its pods' reach.
func (p *Policy) confine(top []*fw.Queue) (unusable []float64, beyond map[leafIn]float64) {
	unusable = make([]float64, len(p.total))
	groups := p.groups()
	if groups == nil {
		return unusable, nil
	}
	p.reaches.update(p.cluster)
	beyond = map[leafIn]float64{}
	for dim, d := range p.cluster.Dimensions() {
		some, usable := weigh(groups, dim)
		if usable == 0 {
			continue
		}
		unusable[dim] = min(p.total[dim], p.reaches.offered(dim, everywhere, usable))
		p.total[dim] -= unusable[dim]
		if !d.PerModel {
			p.cut(top, some, usable, dim, beyond)
		}
	}
	return unusable, beyond
}

// groups returns nil if every pod can use every node.
func (p *Policy) groups() (all []group) {
	live, restricted := 0, false
	for _, q := range p.cluster.Queues() {
		live += len(q.Demands)
	}
	if live == 0 {
		return nil
	}
	p.reaches.startCycle(p.cluster, live)
	for _, q := range p.cluster.Queues() {
		keys := slices.SortedFunc(maps.Keys(q.Demands), func(a, b fw.Reach) int {
			return cmp.Or(cmp.Compare(a.Rules, b.Rules), cmp.Compare(a.GPUResource, b.GPUResource))
		})
		for _, key := range keys {
			g := group{queue: q, reach: p.reaches.of(p.cluster, q.Demands[key].Shape), pods: q.Demands[key]}
			all, restricted = append(all, g), restricted || g.reach != everywhere
		}
		if keeps(q) {
			all = append(all, group{queue: q, reach: p.reaches.of(p.cluster, keptShape(q))})
		}
	}
	if !restricted {
		return nil
	}
	return all
}

// keptShape stands for the pods that a queue keeps room for.
func keptShape(q *fw.Queue) *fw.Shape {
	if q.Nodes == nil {
		return &fw.Shape{}
	}
	return &fw.Shape{Rules: &fw.NodeRules{Key: " in " + q.Nodes.String(), Queue: q.Nodes}}
}

// weigh returns the groups with some demand in a dimension, and all the nodes that they or the keepers of idle quota could use.
func weigh(groups []group, dim int) (some []group, usable reachSet) {
	nominal := map[*fw.Queue]float64{}
	for _, g := range groups {
		if g.pods != nil {
			nominal[g.queue] += g.pods.Amounts[dim].Float()
		}
	}
	for _, g := range groups {
		account := &g.queue.Accounts[dim]
		if g.pods == nil && account.Kept > 0 {
			usable |= g.reach
		} else if g.pods != nil && g.pods.Amounts[dim].Float() > 0 {
			g.amount = (account.Allocated.Float() + account.Waiting.Float()) * (g.pods.Amounts[dim].Float() / nominal[g.queue])
			some, usable = append(some, g), usable|g.reach
		}
	}
	return some, usable
}

// cut adds to beyond what the groups cannot get in the sets of nodes that they are confined to.
func (p *Policy) cut(top []*fw.Queue, groups []group, usable reachSet, dim int, beyond map[leafIn]float64) {
	sizes := map[reachSet]float64{}
	for _, g := range groups {
		if _, known := sizes[g.reach]; !known && p.reaches.offered(dim, usable, g.reach) > 0 {
			sizes[g.reach] = p.reaches.offered(dim, g.reach, 0)
		}
	}
	var sets []reachSet
	for _, g := range groups {
		if _, confines := sizes[g.reach]; confines && !slices.Contains(sets, g.reach) {
			sets = append(sets, g.reach)
		}
	}
	slices.SortStableFunc(sets, func(a, b reachSet) int { return cmp.Compare(sizes[a], sizes[b]) })
	for _, set := range sets {
		inside, demands, sum := map[reachSet]bool{}, map[*fw.Queue]float64{}, 0.0
		for _, other := range sets {
			inside[other] = p.reaches.offered(dim, other, set) == 0
		}
		for _, g := range groups {
			if inside[g.reach] {
				demands[g.queue], sum = demands[g.queue]+g.amount, sum+g.amount
			}
		}
		if sum <= sizes[set] {
			continue
		}
		shares := map[*fw.Queue]float64{}
		p.divideAmong(top, dim, sizes[set], demands, shares)
		for i := range groups {
			if g := &groups[i]; inside[g.reach] && shares[g.queue] < demands[g.queue] {
				kept := shares[g.queue] * (g.amount / demands[g.queue])
				beyond[leafIn{g.queue, dim}] += g.amount - kept
				g.amount = kept
			}
		}
	}
}

// divideAmong divides a total among some siblings and those below them, given the demands of the leaves.
func (p *Policy) divideAmong(siblings []*fw.Queue, dim int, total float64, demands, shares map[*fw.Queue]float64) {
	d := p.cluster.Dimensions()[dim]
	var bids []*bid
	for _, q := range siblings {
		if demand := demandBelow(q, dim, demands); demand > 0 {
			bids = append(bids, newBid(q, &d, dim, demand))
		}
	}
	divide(total/d.Unit(), bids, p.batch.UsageWeight)
	for _, b := range bids {
		shares[b.queue] = b.share * d.Unit()
		p.divideAmong(b.queue.Children, dim, shares[b.queue], demands, shares)
	}
}

func demandBelow(q *fw.Queue, dim int, demands map[*fw.Queue]float64) float64 {
	demand := demands[q]
	for _, child := range q.Children {
		demand += demandBelow(child, dim, demands)
	}
	return min(demand, q.Accounts[dim].Limit)
}

func newBid(q *fw.Queue, d *fw.Dimension, dim int, demand float64) *bid {
	terms := &q.Accounts[dim].Terms
	return &bid{queue: q, quota: terms.Quota / d.Unit(), weight: terms.Weight, demand: demand / d.Unit(), usage: q.Usage[d.Name()]}
}

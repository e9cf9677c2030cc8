package fairshare

import (
	"cmp"
	"math"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// bid is one queue's claim on one resource, in GPUs, millicores or bytes.
type bid struct {
	queue                        *fw.Queue
	quota, weight, demand, usage float64
	share                        float64
	offer                        float64
}

const crumb = 1e-9

func (b *bid) unmet() float64 { return b.demand - b.share }

// divide gives each sibling its quota, and the rest by priority and weight.
// Quotas are never scaled down, so shares can add up to more than the total.
func divide(total float64, bids []*bid, usageWeight float64) {
	surplus := total
	for _, b := range bids {
		if b.share = min(b.quota, b.demand); b.quota == fw.Unlimited {
			b.share = min(total, b.demand)
		}
		surplus -= b.share
	}
	hungry := slices.DeleteFunc(slices.Clone(bids), func(b *bid) bool { return b.weight <= 0 || b.unmet() <= crumb })
	slices.SortStableFunc(hungry, func(a, b *bid) int { return cmp.Compare(b.queue.Priority, a.queue.Priority) })
	for len(hungry) > 0 && surplus > crumb {
		n := 1
		for n < len(hungry) && hungry[n].queue.Priority == hungry[0].queue.Priority {
			n++
		}
		surplus, hungry = feed(hungry[:n], surplus, usageWeight), hungry[n:]
	}
}

// feed shares the surplus within one tier, and returns what is left for the next.
func feed(tier []*bid, surplus, usageWeight float64) float64 {
	for before := 0; len(tier) != before; {
		before = len(tier)
		makeOffers(tier, surplus, usageWeight)
		tier = slices.DeleteFunc(tier, func(b *bid) bool {
			sated := b.unmet() <= b.offer+crumb
			if sated {
				surplus, b.share = surplus-b.unmet(), b.demand
			}
			return sated
		})
	}
	if len(tier) == 0 {
		return surplus
	}
	for _, b := range tier {
		whole := math.Floor(b.offer + crumb)
		// Rounded, so that thirds of different sums still tie.
		b.share, b.offer, surplus = b.share+whole, math.Round((b.offer-whole)*1e6), surplus-whole
	}
	slices.SortStableFunc(tier, func(a, b *bid) int {
		return cmp.Or(cmp.Compare(b.offer, a.offer), a.queue.Created.Compare(b.queue.Created), cmp.Compare(a.queue.Name, b.queue.Name))
	})
	for _, b := range tier {
		extra := max(0, min(1, b.unmet(), surplus))
		b.share, surplus = b.share+extra, surplus-extra
	}
	return 0
}

// makeOffers splits the surplus by weight, less for a queue that has lately had more than its weight.
func makeOffers(tier []*bid, surplus, usageWeight float64) {
	var weights, adjusted float64
	for _, b := range tier {
		weights += b.weight
	}
	for _, b := range tier {
		normal := b.weight / weights
		b.offer = max(0, normal+usageWeight*(normal-b.usage))
		adjusted += b.offer
	}
	for _, b := range tier {
		if adjusted > 0 {
			b.offer = surplus * b.offer / adjusted
		} else {
			b.offer = surplus * b.weight / weights
		}
	}
}

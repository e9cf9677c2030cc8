package evict

import (
	"cmp"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

// movesCostTooMuch reports whether even the cheapest moves that could make room for a step lose more than the allowance
// will ever cover. It weighs each pod alone, which costs far less than the caches that a search needs, and so
// leaves out chains in which one pod moves into the room of another.
func (t *tools) movesCostTooMuch(step *fw.Step, a *allowance) bool {
	if t.cluster.HasBounded() {
		return false // A move may also free its backup's room.
	}
	return slices.ContainsFunc(plan.PodSets(step.Pods), func(set plan.PodSet) bool {
		f := &floors{floorsKey: floorsKeyOf(scope{}, set.Shape), shape: set.Shape}
		var movable []movablePod
		// prices has the least that each slot could lose.
		var prices []float64
		short := set.Count
		for _, node := range t.cluster.Nodes() {
			var held int64
			movable, held = t.movableOn(movable[:0], node, f.resource, a)
			free := max(0, f.slotsOn(node, 0))
			if short -= free; short <= 0 {
				return false
			}
			if more := min(short, f.slotsOn(node, held)-free); more > 0 {
				prices = append(prices, slices.Repeat([]float64{leastLoss(movable, t.lackOn(f, node).Amount)}, more)...)
			}
		}
		slices.Sort(prices)
		total := 0.0
		for _, price := range prices[:min(short, len(prices))] {
			total += price
		}
		return len(prices) < short || total > a.gpuSeconds
	})
}

// movablePod is what a pod holds of a resource, and what its move loses for each unit of that. A loss that
// grows more slowly than the allowance counts as none.
type movablePod struct {
	held        int64
	lostPerUnit float64
}

// movableOn appends the pods of a node that could move, and returns what they hold together.
func (t *tools) movableOn(movable []movablePod, node *fw.Node, resource string, a *allowance) (_ []movablePod, total int64) {
	lack := gap{resource: resource}
	for _, pod := range node.Pods {
		held := lack.heldBy(pod)
		if held == 0 || pod.Gang == nil || !t.draft.Evictable(pod) {
			continue
		}
		lost, growth := t.draft.Meter.Alone(pod, a.now)
		if pod.State != fw.Running || growth < a.rate {
			lost = 0
		}
		if lost <= a.gpuSeconds && t.hasPlaceToGo(pod) {
			movable, total = append(movable, movablePod{held, lost / float64(held)}), fw.AddCapped(total, held)
		}
	}
	return movable, total
}

// leastLoss returns what it would lose to free an amount, if parts of pods could move.
func leastLoss(movable []movablePod, amount int64) (lost float64) {
	slices.SortFunc(movable, func(a, b movablePod) int { return cmp.Compare(a.lostPerUnit, b.lostPerUnit) })
	for _, s := range movable {
		taken := min(s.held, amount)
		lost, amount = lost+float64(taken)*s.lostPerUnit, amount-taken
	}
	return lost
}

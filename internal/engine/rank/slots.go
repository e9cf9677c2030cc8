package rank

import (
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// Slots returns how many pods of a shape some nodes could take, at most.
func (r *Ranker) Slots(shape *fw.Shape, profile *policyset.Profile, nodes ...*fw.Node) (total int) {
	count := r.SlotCounter(shape, profile)
	for _, node := range nodes {
		total += count(node)
	}
	return total
}

// SlotCounter returns Slots for one node at a time.
func (r *Ranker) SlotCounter(shape *fw.Shape, profile *policyset.Profile) func(*fw.Node) int {
	demand, key := r.Demand(shape), tournamentKey{shape, profile}
	var t *tournament
	asked := 0
	return func(node *fw.Node) int {
		if asked++; asked == 2*smallSet && !r.disableCaches {
			t = r.tournament(shape, profile)
		}
		rated := t != nil && t.key == key && t.entries[node.ID].version == node.Version
		if rated && t.entries[node.ID].Fit == Never {
			return 0
		}
		slots := demand.Slots(node, &node.Soon)
		if slots == 0 || !rated && r.Rate(shape, profile, node).Fit == Never {
			return 0
		}
		if len(shape.Ports) > 0 {
			return 1
		}
		return slots
	}
}

// slotsKeys numbers all that a count of slots depends on, besides the node.
type slotsKeys struct {
	numbers map[ratedAs]uint64
	last    uint64
}

type ratedAs struct {
	tournamentKey
	epoch uint64
}

const maxSlotsKeys = 1024

// SlotsKey returns a SubsetRequest's.
func (r *Ranker) SlotsKey(shape *fw.Shape, profile *policyset.Profile) uint64 {
	if r.disableCaches {
		return 0
	}
	k, key := &r.slotsKeys, ratedAs{tournamentKey{shape, profile}, profile.Base.Epoch}
	if k.numbers[key] == 0 {
		if k.numbers == nil || len(k.numbers) == maxSlotsKeys {
			k.numbers = map[ratedAs]uint64{}
		}
		k.last++
		k.numbers[key] = k.last
	}
	return k.numbers[key]
}

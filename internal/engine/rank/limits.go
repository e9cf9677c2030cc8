package rank

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// Overdraft returns by how much a pod would pass a limit of the profile on a node that fits it so soon. One that binds comes first.
func (r *Ranker) Overdraft(shape *fw.Shape, profile *policyset.Profile, node *fw.Node, fit Fit) fw.Overdraft {
	r.gpus = r.gpus[:0]
	if shape.Slice.Devices > 0 && len(profile.Limiters) > 0 {
		r.gpus, _ = PickGPUs(r.gpus, shape, profile, node, fit)
	}
	return overdraftOn(r.gpus, shape, profile, node)
}

func overdraftOn(gpus []int, shape *fw.Shape, profile *policyset.Profile, node *fw.Node) (worst fw.Overdraft) {
	for _, limiter := range profile.Limiters {
		if over := limiter.Overdraft(shape, node, gpus); over.Binds() {
			return over
		} else if over.Passing {
			worst = over
		}
	}
	return worst
}

// WithinLimits returns how soon the profile's limits let a pod have a node, and the given GPUs if it shares.
func WithinLimits(gpus []int, shape *fw.Shape, profile *policyset.Profile, node *fw.Node) Fit {
	switch over := overdraftOn(gpus, shape, profile, node); {
	case over.Binds():
		return Never
	case over.Passing:
		return Soon
	}
	return Now
}

// limit lowers a node's fit to what the limits allow.
func (r *Ranker) limit(shape *fw.Shape, profile *policyset.Profile, node *fw.Node, fit Fit) Fit {
	over := r.Overdraft(shape, profile, node, fit)
	if over.Passing && fit == Now {
		// A sharer that waits may take other GPUs.
		fit, over = Soon, r.Overdraft(shape, profile, node, Soon)
	}
	if over.Binds() {
		r.Limited++
		return Never
	}
	return fit
}

// bars are the nodes that are out of a tournament because of a limit. They keep their rating,
// and come back when they change or a limit eases, so a full rack is passed over only once.
type bars struct {
	nodes   []fw.NodeID
	reliefs uint64
	// passing says that only leaving pods bar one of them.
	passing bool
}

// limitedWinner is the winner among the nodes that the limits allow. It reports false if that takes a scan.
func (r *Ranker) limitedWinner(t *tournament) (best Candidate, known bool) {
	nodes, nameOrder := r.cluster.Nodes(), r.index.update().nameOrder
	var reliefs uint64
	for _, limiter := range t.key.profile.Limiters {
		reliefs += limiter.Reliefs()
	}
	if reliefs != t.bars.reliefs || len(t.bars.nodes) > 2*len(nodes) {
		r.reviewBars(t, nameOrder)
		t.bars.reliefs = reliefs
	}
	for best = t.winner(nodes); best.Fit != Never && r.bar(t, best.Node.ID); best = t.winner(nodes) {
		t.setLeaf(best.Node.ID, noNode, nameOrder)
	}
	if len(t.bars.nodes) > 0 {
		r.Limited++
	}
	return best, best.Fit == Now || !t.bars.passing
}

// bar notes a node whose fit a limit lowers, and reports whether it is one.
func (r *Ranker) bar(t *tournament, id fw.NodeID) bool {
	rated := t.entries[id].Fit
	fit := r.limit(t.key.shape, t.key.profile, r.cluster.Nodes()[id], rated)
	if fit != rated {
		t.bars.nodes, t.bars.passing = append(t.bars.nodes, id), t.bars.passing || fit == Soon
	}
	return fit != rated
}

func (r *Ranker) reviewBars(t *tournament, nameOrder []int32) {
	barred := t.bars.nodes
	if len(barred) > len(t.entries) {
		slices.Sort(barred)
		barred = slices.Compact(barred)
	}
	t.bars = bars{nodes: barred[:0]}
	for _, id := range barred {
		if out := t.winners[len(t.entries)+int(id)] == noNode; out && t.entries[id].Fit != Never && !r.bar(t, id) {
			t.setLeaf(id, id, nameOrder)
		}
	}
}

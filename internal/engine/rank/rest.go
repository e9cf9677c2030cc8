package rank

import (
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// rest is a tournament among the nodes that are not on a growing list, for replicas that each need a host of their own.
type rest struct {
	tournament
	but *fw.NodeSet
	// removed is how many of the list are out.
	removed int
}

// longList is the length from which a tournament is cheaper than passing over the list's nodes again.
const longList = 64

// BestBut returns the best node that is not on a list, which may have grown since the
// last call. It reports false if the caller does as well to go through the Candidates.
func (r *Ranker) BestBut(shape *fw.Shape, profile *policyset.Profile, but *fw.NodeSet) (best Candidate, known bool) {
	if but == nil || len(but.Nodes) < longList || len(profile.Limiters) > 0 || r.disableCaches {
		return best, false
	}
	t, key, nodes := &r.rest, tournamentKey{shape, profile}, r.cluster.Nodes()
	if t.but != but || t.key != key || t.epoch != profile.Base.Epoch || len(t.outside) != len(nodes) {
		t.but, t.removed, t.outside = but, 0, resize(t.outside, len(nodes))
		clear(t.outside)
		r.rebuild(&t.tournament, key)
	}
	r.catchUp(&t.tournament)
	for _, node := range but.Nodes[t.removed:] {
		t.outside[node.ID], t.entries[node.ID].Fit = true, Never
		t.setLeaf(node.ID, noNode, r.index.nameOrder)
	}
	t.removed = len(but.Nodes)
	return t.winner(nodes), true
}

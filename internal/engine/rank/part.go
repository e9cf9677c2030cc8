package rank

import (
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// part is a tournament among the nodes of one large set, for a gang that fills a zone pod by pod.
type part struct {
	tournament
	of *fw.NodeSet
	// asked counts the questions in a row about this set and key.
	asked int
}

// scansFirst is how many questions are answered by a scan. Setting up the tournament costs about as much.
const scansFirst = 4

// partTournament returns nil if a scan is as good.
func (r *Ranker) partTournament(shape *fw.Shape, profile *policyset.Profile, within *fw.NodeSet) *tournament {
	if within == nil || len(within.Nodes) < 8*smallSet || len(profile.Limiters) > 0 || r.disableCaches {
		return nil
	}
	p, key, nodes := &r.part, tournamentKey{shape, profile}, len(r.cluster.Nodes())
	if p.of != within || p.key != key || p.epoch != profile.Base.Epoch || len(p.outside) != nodes {
		p.of, p.key, p.epoch, p.outside, p.asked = within, key, profile.Base.Epoch, resize(p.outside, nodes), 0
	}
	switch p.asked++; {
	case p.asked <= scansFirst:
		return nil
	case p.asked > scansFirst+1:
		r.catchUp(&p.tournament)
		return &p.tournament
	}
	for i := range p.outside {
		p.outside[i] = true
	}
	for _, node := range within.Nodes {
		p.outside[node.ID] = false
	}
	r.rebuild(&p.tournament, key)
	return &p.tournament
}

// Package rank rates nodes for a shape by all that depends on the shape and the
// node alone, and caches that. A placement changes one node, so the next question
// costs about one node.
package rank

import (
	"iter"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/cluster/fit"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// Ranker rates the nodes of one cluster.
type Ranker struct {
	cluster       *cluster.Cluster
	policies      *policyset.Set
	disableCaches bool

	// Rated counts the ratings that were worked out.
	Rated int
	// Limited counts the times that a limit has kept a shape off a node.
	Limited uint64

	index       freeIndex
	tournaments tournaments
	part        part
	rest        rest
	slotsKeys   slotsKeys
	gpus        []int // a buffer
}

// New returns a ranker. With disableCaches it rates every node anew for each question.
func New(c *cluster.Cluster, policies *policyset.Set, disableCaches bool) *Ranker {
	return &Ranker{cluster: c, policies: policies, disableCaches: disableCaches, index: freeIndex{cluster: c, symmetric: policies.Symmetric}}
}

// Demand returns the room that a shape asks of a node.
func (r *Ranker) Demand(shape *fw.Shape) fit.Demand { return fit.Of(shape, r.policies.Provided) }

// Rate rates one node, with no cache. It leaves out limits, which depend on other nodes too.
func (r *Ranker) Rate(shape *fw.Shape, profile *policyset.Profile, node *fw.Node) (rating Rating) {
	r.Rated++
	demand := r.Demand(shape)
	if node.Object == nil || !demand.Fits(node, &node.Soon) || fit.TakenPort(shape, node, fw.State.InSoon) != 0 {
		return Rating{}
	}
	refusal, waits := profile.Filter(shape, node)
	if refusal != nil {
		return Rating{}
	}
	rating.Fit = Now
	if waits || node.Unsettled > 0 && (!demand.Fits(node, &node.Now) || fit.TakenPort(shape, node, fw.State.InNow) != 0) {
		rating.Fit = Soon
	}
	r.gpus = r.gpus[:0]
	if shape.Slice.Devices > 0 {
		r.gpus, rating.Fit = PickGPUs(r.gpus, shape, profile, node, rating.Fit)
		if rating.Fit == Never {
			return Rating{}
		}
	}
	rating.Wish = r.Wish(shape, node) + profile.ClosingWish(node)
	if lead := profile.Lead.Policy; lead != nil {
		rating.Lead = lead.Score(shape, node, r.gpus)
	}
	for _, s := range profile.Scorers {
		rating.Score += s.Weight * s.Policy.Score(shape, node, r.gpus)
	}
	if len(profile.TieBreakers) > 0 {
		rating.Tie = profile.TieBreakers[0].TieBreak(shape, node)
	}
	return rating
}

// Wish returns how well a node meets a shape's soft wishes.
func (r *Ranker) Wish(shape *fw.Shape, node *fw.Node) (wish float64) {
	for _, wisher := range r.policies.Wishers {
		wish += wisher.Wish(shape, node)
	}
	return wish
}

// Best returns the best node of a set. Its Fit is Never if none fits.
func (r *Ranker) Best(shape *fw.Shape, profile *policyset.Profile, within *fw.NodeSet) (best Candidate) {
	if within == nil && !r.disableCaches {
		t := r.tournament(shape, profile)
		if len(profile.Limiters) == 0 {
			return t.winner(r.cluster.Nodes())
		}
		if winner, known := r.limitedWinner(t); known {
			return winner
		}
	}
	if t := r.partTournament(shape, profile, within); t != nil {
		return t.winner(r.cluster.Nodes())
	}
	for c := range r.Candidates(shape, profile, within) {
		if best.Node == nil || c.Compare(&best) < 0 {
			best = c
		}
	}
	return best
}

// FitsSomewhere reports whether any node has room for the shape, now or soon, and passes the filters.
func (r *Ranker) FitsSomewhere(shape *fw.Shape, profile *policyset.Profile) bool {
	return r.FitsElsewhere(shape, profile, nil)
}

// FitsElsewhere is FitsSomewhere for the nodes but one.
func (r *Ranker) FitsElsewhere(shape *fw.Shape, profile *policyset.Profile, except *fw.Node) bool {
	if r.stillFits(shape, profile, except) {
		return true
	}
	if best := r.Best(shape, profile, nil); best.Node != except || except == nil {
		return best.Fit != Never
	}
	for c := range r.Candidates(shape, profile, nil) {
		if c.Node != except {
			return true
		}
	}
	return false
}

// stillFits reports whether the last winner for a shape has not changed, which saves catching up with the nodes that have.
func (r *Ranker) stillFits(shape *fw.Shape, profile *policyset.Profile, except *fw.Node) bool {
	t, nodes := r.tournaments.byKey[tournamentKey{shape, profile}], r.cluster.Nodes()
	if t == nil || len(profile.Limiters) > 0 || t.epoch != profile.Base.Epoch || len(t.entries) != len(nodes) {
		return false
	}
	last := t.winner(nodes).Node
	return last != nil && last != except && last.Version == t.entries[last.ID].version
}

// WithRoomFor yields the nodes that may have room for a demand. It passes over full ones without reading them.
func (r *Ranker) WithRoomFor(demand fit.Demand) iter.Seq[*fw.Node] {
	return func(yield func(*fw.Node) bool) {
		least, _ := demand.Least()
		rows := r.index.update().rows
		for id, node := range r.cluster.Nodes() {
			if (r.disableCaches || rows[id].free.Covers(&least)) && !yield(node) {
				return
			}
		}
	}
}

// smallSet is the size up to which rating a set anew beats updating a tournament.
const smallSet = 32

// Candidates yields the nodes of a set that fit, in the set's order.
func (r *Ranker) Candidates(shape *fw.Shape, profile *policyset.Profile, within *fw.NodeSet) iter.Seq[Candidate] {
	return func(yield func(Candidate) bool) {
		limited := len(profile.Limiters) > 0
		nodes := r.Nodes(within)
		if len(nodes) <= smallSet || r.disableCaches {
			for _, node := range nodes {
				rating := r.Rate(shape, profile, node)
				if limited && rating.Fit != Never {
					rating.Fit = r.limit(shape, profile, node, rating.Fit)
				}
				if rating.Fit != Never && !yield(Candidate{Rating: rating, Node: node}) {
					return
				}
			}
			return
		}
		t, index := r.tournament(shape, profile), r.index.update()
		for i, node := range nodes {
			// Where it can, this takes the ID from the index, as reading each node would miss the CPU's cache.
			id := fw.NodeID(i)
			if within == index.byName {
				id = index.idsByName[i]
			} else if within != nil {
				id = node.ID
			}
			if t.entries[id].Fit == Never {
				continue
			}
			c := Candidate{t.entries[id].Rating, node, index.nameOrder[id]}
			if limited {
				c.Fit = r.limit(shape, profile, node, c.Fit)
			}
			if c.Fit != Never && !yield(c) {
				return
			}
		}
	}
}

// FitsIfEmpty reports whether a node could take a pod of the shape, were it empty.
func (r *Ranker) FitsIfEmpty(shape *fw.Shape, profile *policyset.Profile, node *fw.Node) bool {
	if node.Object == nil || !r.Demand(shape).Fits(node, &fw.Ledger{}) {
		return false
	}
	refusal := profile.Refusal(shape, node)
	return refusal == nil || !refusal.Lasting
}

// FitsSomeEmptyNode reports whether FitsIfEmpty holds for any node.
func (r *Ranker) FitsSomeEmptyNode(shape *fw.Shape, profile *policyset.Profile) bool {
	if least, _ := r.Demand(shape).Least(); !r.disableCaches && !r.index.update().largest.Covers(&least) {
		return false
	}
	return slices.ContainsFunc(r.cluster.Nodes(), func(node *fw.Node) bool { return r.FitsIfEmpty(shape, profile, node) })
}

// Nodes returns those of a set, and for nil all of them.
func (r *Ranker) Nodes(set *fw.NodeSet) []*fw.Node {
	if set == nil {
		return r.cluster.Nodes()
	}
	return set.Nodes
}

package rank

import (
	"maps"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// tournament is every node's rating for one shape, with a tournament tree over
// them. A change to one node costs one rating and one path to the root.
type tournament struct {
	key     tournamentKey
	entries []entry // by NodeID
	// winners[1] is the best node, and the leaf of node i is winners[len(entries)+i].
	// Where no node below fits, it holds noNode.
	winners []fw.NodeID
	cursor  fw.Cursor
	epoch   uint64
	usedAt  uint64
	bars    bars
	// outside, if set, has by NodeID the nodes that take no part.
	outside []bool
}

type tournamentKey struct {
	shape   *fw.Shape
	profile *policyset.Profile
}

// entry is a node's rating as of a version.
type entry struct {
	Rating
	version uint64
}

const noNode fw.NodeID = -1

// tournament returns the shape's tournament, brought up to date.
func (r *Ranker) tournament(shape *fw.Shape, profile *policyset.Profile) *tournament {
	nodes, key := r.cluster.Nodes(), tournamentKey{shape, profile}
	t := r.tournaments.find(key, len(nodes))
	switch {
	case t.key != key || t.epoch != profile.Base.Epoch || len(t.entries) != len(nodes):
		r.rebuild(t, key)
	case t.cursor != r.cluster.Cursor():
		r.catchUp(t)
	}
	return t
}

func (r *Ranker) rebuild(t *tournament, key tournamentKey) {
	nodes, index := r.cluster.Nodes(), r.index.update()
	n := len(nodes)
	t.key, t.epoch, t.cursor = key, key.profile.Base.Epoch, r.cluster.Cursor()
	t.bars = bars{nodes: t.bars.nodes[:0]}
	t.entries, t.winners = resize(t.entries, n), resize(t.winners, 2*n)
	least, _ := r.Demand(key.shape).Least()
	symmetric := ratesByClass(key.shape, key.profile)
	variant := key.profile.IsVariant()
	var seen, seenClosing identicalNodes
	for i := range nodes {
		row, e := &index.rows[i], &t.entries[i]
		e.Fit, e.version = Never, row.version
		if row.free.Covers(&least) && t.includes(fw.NodeID(i)) && (!variant || key.profile.Closed(nodes[i]) == nil) {
			alike := &seen
			if variant && key.profile.ClosingWish(nodes[i]) > 0 {
				alike = &seenClosing
			}
			if same := alike.earlier(index.rows, i); same >= 0 && symmetric {
				e.Rating = t.entries[same].Rating
			} else {
				e.Rating = r.Rate(key.shape, key.profile, nodes[i])
			}
		}
		t.winners[n+i] = e.leaf(fw.NodeID(i))
	}
	for i := n - 1; i > 0; i-- {
		t.play(i, index.nameOrder)
	}
}

func (r *Ranker) catchUp(t *tournament) {
	nodes, index := r.cluster.Nodes(), r.index.update()
	least, _ := r.Demand(t.key.shape).Least()
	for id := range r.cluster.ChangedIDs(&t.cursor) {
		row, e := &index.rows[id], &t.entries[id]
		if e.version == row.version {
			continue
		}
		was := e.Fit
		*e = entry{version: row.version}
		if row.free.Covers(&least) && t.includes(id) {
			e.Rating = r.Rate(t.key.shape, t.key.profile, nodes[id])
		}
		if e.Fit != Never || was != Never {
			t.setLeaf(id, e.leaf(id), index.nameOrder)
		}
	}
}

func (t *tournament) includes(id fw.NodeID) bool { return t.outside == nil || !t.outside[id] }

// setLeaf enters a node, or with noNode takes it out, and replays the games above it.
func (t *tournament) setLeaf(id, to fw.NodeID, nameOrder []int32) {
	leaf := len(t.entries) + int(id)
	t.winners[leaf] = to
	for i := leaf / 2; i > 0; i /= 2 {
		before := t.winners[i]
		t.play(i, nameOrder)
		if t.winners[i] == before && before != id {
			return
		}
	}
}

func (t *tournament) play(i int, nameOrder []int32) {
	a, b := t.winners[2*i], t.winners[2*i+1]
	if a == noNode {
		a = b
	} else if b != noNode {
		if c := t.entries[a].compare(&t.entries[b].Rating); c > 0 || c == 0 && nameOrder[b] < nameOrder[a] {
			a = b
		}
	}
	t.winners[i] = a
}

func (t *tournament) winner(nodes []*fw.Node) Candidate {
	if len(t.entries) == 0 || t.winners[1] == noNode {
		return Candidate{}
	}
	return Candidate{Rating: t.entries[t.winners[1]].Rating, Node: nodes[t.winners[1]]}
}

func (e *entry) leaf(id fw.NodeID) fw.NodeID {
	if e.Fit == Never {
		return noNode
	}
	return id
}

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// maxEntries bounds the tournaments' memory to about 100 MB.
const maxEntries = 2 << 20

// tournaments keeps those that were used last.
type tournaments struct {
	byKey map[tournamentKey]*tournament
	// scratch serves shapes of a single pod, which would only push others out.
	scratch tournament
	clock   uint64
}

// find may return a tournament of another key, to be rebuilt.
func (ts *tournaments) find(key tournamentKey, nodes int) *tournament {
	t := ts.byKey[key]
	switch {
	case t != nil:
	case key.shape.Count <= 1:
		t = &ts.scratch
	default:
		t = &tournament{}
		if ts.byKey == nil {
			ts.byKey = map[tournamentKey]*tournament{}
		}
		// A shape whose last pod has gone is never asked for again.
		maps.DeleteFunc(ts.byKey, func(old tournamentKey, _ *tournament) bool { return old.shape.Count == 0 })
		for len(ts.byKey) >= min(1024, max(8, maxEntries/max(1, nodes))) {
			t = ts.dropOldest()
		}
		ts.byKey[key] = t
	}
	ts.clock++
	t.usedAt = ts.clock
	return t
}

func (ts *tournaments) dropOldest() (oldest *tournament) {
	for _, t := range ts.byKey {
		if oldest == nil || t.usedAt < oldest.usedAt {
			oldest = t
		}
	}
	delete(ts.byKey, oldest.key)
	return oldest
}

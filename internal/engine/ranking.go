package engine

import (
	"maps"
	"slices"
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
)

// fitness is how soon a node could take a pod.
type fitness uint8

const (
	fitsNever fitness = iota
	fitsSoon
	fitsNow
)

// mark is a node's merit for a shape. Its fields compare in order, highest first.
type mark struct {
	fit                    fitness
	wish, lead, score, tie float64
}

// candidate is a node with its mark.
type candidate struct {
	mark
	node *fw.Node
	// backup is set once a bounded pod's candidate has been judged.
	backup *backup
	// rank, if known, is the node's place by name, which spares comparing names.
	rank int32
}

func (a *mark) compare(b *mark) int {
	switch {
	case a.fit != b.fit:
		return int(b.fit) - int(a.fit)
	case a.wish != b.wish:
		return higherFirst(a.wish, b.wish)
	case a.lead != b.lead:
		return higherFirst(a.lead, b.lead)
	case a.score != b.score:
		return higherFirst(a.score, b.score)
	case a.tie != b.tie:
		return higherFirst(a.tie, b.tie)
	}
	return 0
}

func higherFirst(a, b float64) int {
	if a > b {
		return -1
	}
	return 1
}

func compareCandidates(a, b candidate) int { return a.before(&b) }

func (a *candidate) before(b *candidate) int {
	if a.backup != nil && b.backup != nil && a.fit == b.fit {
		if c := a.backup.compare(b.backup); c != 0 {
			return c
		}
	}
	if c := a.compare(&b.mark); c != 0 {
		return c
	}
	if a.rank != b.rank {
		return int(a.rank - b.rank)
	}
	return strings.Compare(a.node.Name, b.node.Name)
}

// evaluate marks a node by everything that depends on the shape and the node alone.
func (e *Engine) evaluate(shape *fw.Shape, prof *profile, node *fw.Node) (m mark) {
	if !e.hasRoom(shape, node, &node.Soon) || node.Object == nil || takenPort(shape, node, fw.State.InSoon) != 0 {
		return mark{}
	}
	refusal, passing := prof.verdict(shape, node)
	if refusal != nil {
		return mark{}
	}
	m.fit = fitsNow
	if passing || node.Unsettled > 0 && (!e.hasRoom(shape, node, &node.Now) || takenPort(shape, node, fw.State.InNow) != 0) {
		m.fit = fitsSoon
	}
	gpus := e.rankings.gpus[:0]
	if shape.Slice.Devices > 0 {
		var ok bool
		if gpus, ok = prof.pickGPUs(gpus, shape, node, m.fit == fitsNow); !ok && m.fit == fitsNow && node.Unsettled > 0 {
			m.fit = fitsSoon
			gpus, ok = prof.pickGPUs(gpus[:0], shape, node, false)
		}
		if e.rankings.gpus = gpus; !ok {
			return mark{}
		}
	}
	m.wish = e.wish(shape, node)
	if prof.lead.Scorer != nil {
		m.lead = prof.lead.Score(shape, node, gpus)
	}
	for _, s := range prof.scorers {
		m.score += s.weight * s.Score(shape, node, gpus)
	}
	if len(prof.tieBreakers) > 0 {
		m.tie = prof.tieBreakers[0].TieBreak(shape, node)
	}
	return m
}

func (e *Engine) wish(shape *fw.Shape, node *fw.Node) (wish float64) {
	for _, wisher := range e.wishers {
		wish += wisher.Wish(shape, node)
	}
	return wish
}

// ranking is every node's mark for one shape, with a tournament over them. A
// placement changes one node, so the next decision costs one mark and one path
// to the root.
type ranking struct {
	rankingKey
	standings []standing
	// winners[1] is the best node; the leaf of node i is winners[len(standings)+i].
	// Where no node below fits it holds noNode.
	winners []fw.NodeID
	cursor  fw.Cursor
	epoch   uint64
	usedAt  uint64
}

// standing is a node's mark as of a version.
type standing struct {
	mark
	version uint64
}

const noNode fw.NodeID = -1

type rankingKey struct {
	shape   *fw.Shape
	profile *profile
}

// maxMarks bounds the rankings' memory to about 100 MB.
const maxMarks = 2 << 20

type rankings struct {
	byKey map[rankingKey]*ranking
	// scratch serves shapes of a single pod, which would only push others out.
	scratch ranking
	clock   uint64
	// These are buffers.
	gpus   []int
	field  []candidate
	nodes  []*fw.Node
	roster roster
}

// ranking returns the shape's ranking, brought up to date.
func (e *Engine) ranking(shape *fw.Shape, prof *profile) *ranking {
	nodes, key := e.c.Nodes(), rankingKey{shape, prof}
	r := e.rankings.find(key, len(nodes))
	if r.rankingKey != key || r.epoch != prof.epoch || len(r.standings) != len(nodes) || e.Forgetful {
		e.rebuild(r, key)
		return r
	}
	if r.cursor == e.c.Cursor() {
		return r
	}
	roster, demand := e.roster(), e.demand(shape)
	for id := range e.c.ChangedIDs(&r.cursor) {
		room, s := &roster.rooms[id], &r.standings[id]
		if s.version == room.version {
			continue
		}
		was := s.fit
		if *s = (standing{version: room.version}); room.covers(&demand) {
			s.mark = e.evaluate(shape, prof, nodes[id])
		}
		if s.fit == fitsNever && was == fitsNever {
			continue
		}
		r.winners[len(nodes)+int(id)] = s.entrant(id)
		for i := (len(nodes) + int(id)) / 2; i > 0; i /= 2 {
			before := r.winners[i]
			if r.play(i, roster.ranks); r.winners[i] == before && before != id {
				break
			}
		}
	}
	return r
}

func (rs *rankings) find(key rankingKey, nodes int) *ranking {
	r := rs.byKey[key]
	switch {
	case r != nil:
	case key.shape.Count <= 1:
		r = &rs.scratch
	default:
		r = &ranking{}
		if rs.byKey == nil {
			rs.byKey = map[rankingKey]*ranking{}
		}
		// A shape whose last pod has gone is never asked for again.
		maps.DeleteFunc(rs.byKey, func(old rankingKey, _ *ranking) bool { return old.shape.Count == 0 })
		for len(rs.byKey) >= min(1024, max(8, maxMarks/max(1, nodes))) {
			r = rs.dropOldest()
		}
		rs.byKey[key] = r
	}
	rs.clock++
	r.usedAt = rs.clock
	return r
}

func (rs *rankings) dropOldest() (oldest *ranking) {
	for _, r := range rs.byKey {
		if oldest == nil || r.usedAt < oldest.usedAt {
			oldest = r
		}
	}
	delete(rs.byKey, oldest.rankingKey)
	return oldest
}

func (e *Engine) rebuild(r *ranking, key rankingKey) {
	nodes := e.c.Nodes()
	n := len(nodes)
	r.rankingKey, r.epoch, r.cursor = key, key.profile.epoch, e.c.Cursor()
	r.standings, r.winners = resize(r.standings, n), resize(r.winners, 2*n)
	roster, demand := e.roster(), e.demand(key.shape)
	var twins twinFinder
	seesSorts := e.seesSorts(key.shape, key.profile)
	for i := range nodes {
		room, s := &roster.rooms[i], &r.standings[i]
		s.fit, s.version = fitsNever, room.version
		// With the caches off, the roster is not believed either.
		if room.covers(&demand) || e.Forgetful {
			if twin := twins.earlier(roster.rooms, i); twin >= 0 && seesSorts {
				s.mark = r.standings[twin].mark
			} else {
				s.mark = e.evaluate(key.shape, key.profile, nodes[i])
			}
		}
		r.winners[n+i] = s.entrant(fw.NodeID(i))
	}
	for i := n - 1; i > 0; i-- {
		r.play(i, roster.ranks)
	}
}

func (s *standing) entrant(id fw.NodeID) fw.NodeID {
	if s.fit == fitsNever {
		return noNode
	}
	return id
}

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

func (r *ranking) play(i int, ranks []int32) {
	a, b := r.winners[2*i], r.winners[2*i+1]
	if a == noNode {
		a = b
	} else if b != noNode {
		if c := r.standings[a].compare(&r.standings[b].mark); c > 0 || c == 0 && ranks[b] < ranks[a] {
			a = b
		}
	}
	r.winners[i] = a
}

// best returns the best of the nodes by mark. Its fit is fitsNever if none fits.
func (e *Engine) best(shape *fw.Shape, prof *profile, within *fw.NodeSet) (best candidate) {
	if within != nil {
		for c := range e.candidates(shape, prof, within) {
			if best.node == nil || compareCandidates(c, best) < 0 {
				best = c
			}
		}
		return best
	}
	if r := e.ranking(shape, prof); len(r.standings) > 0 && r.winners[1] != noNode {
		best = candidate{mark: r.standings[r.winners[1]].mark, node: e.c.Nodes()[r.winners[1]]}
	}
	return best
}

// smallSet is the size up to which marking a set afresh beats updating a ranking.
const smallSet = 32

// candidates yields the nodes that fit by mark, in no fixed order.
func (e *Engine) candidates(shape *fw.Shape, prof *profile, within *fw.NodeSet) func(yield func(candidate) bool) {
	return func(yield func(candidate) bool) {
		nodes := e.nodesOf(within)
		if len(nodes) <= smallSet {
			for _, node := range nodes {
				if m := e.evaluate(shape, prof, node); m.fit != fitsNever && !yield(candidate{mark: m, node: node}) {
					return
				}
			}
			return
		}
		r, roster := e.ranking(shape, prof), e.roster()
		for i, node := range nodes {
			// Where it can, this takes the ID from the roster, as reading each node would miss the cache.
			id := fw.NodeID(i)
			if within == roster.byName {
				id = roster.ids[i]
			} else if within != nil {
				id = node.ID
			}
			if s := &r.standings[id]; s.fit != fitsNever && !yield(candidate{mark: s.mark, node: node, rank: roster.ranks[id]}) {
				return
			}
		}
	}
}

func (e *Engine) nodesOf(set *fw.NodeSet) []*fw.Node {
	if set == nil {
		return e.c.Nodes()
	}
	return set.Nodes
}

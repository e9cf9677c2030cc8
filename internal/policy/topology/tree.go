package topology

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
)

// tree is the domains of one list of levels, with what is free in each.
type tree struct {
	// byDepth[0] is the whole tree, and each level is sorted by name.
	byDepth    [][]*domain
	nodes      []nodeEntry // by NodeID
	dimensions fw.Dimensions
	cursor     fw.Cursor
	// size is the number of domains, and slots has their counts by id.
	size  int
	slots map[uint64][]slotCount
}

// domain is the nodes that agree on a level's label and on all wider ones.
type domain struct {
	fw.NodeSet
	parent   *domain
	children map[string]*domain
	depth    int
	// rank is its place in its level.
	rank int
	// id is unique in the tree, and 0 for a part of a domain. version rises when one of its nodes changes.
	id      int
	version uint64
	free    []fw.Sum // by dimension
	// busy counts the nodes on which a GPU is in use.
	busy int
}

type nodeEntry struct {
	// leaf is nil for a node that lacks one of the labels.
	leaf *domain
	free []int64 // by dimension
	busy int
}

func newTree(c *fw.Constraint, nodes []*fw.Node, dimensions fw.Dimensions) *tree {
	root := &domain{NodeSet: fw.NodeSet{Level: "domain", Name: "the whole topology"}, free: make([]fw.Sum, len(dimensions))}
	t := &tree{byDepth: make([][]*domain, len(c.Levels)+1), nodes: make([]nodeEntry, len(nodes)), dimensions: dimensions}
	t.byDepth[0], root.id, root.version, t.size = []*domain{root}, 1, 1, 1
	for _, node := range nodes {
		path, inside := c.Path(node)
		if !inside {
			continue
		}
		d := root
		d.Nodes = append(d.Nodes, node)
		for i, label := range c.Levels {
			d = t.child(d, label, path[i])
			d.Nodes = append(d.Nodes, node)
		}
		t.nodes[node.ID] = nodeEntry{leaf: d, free: make([]int64, len(dimensions))}
	}
	for _, level := range t.byDepth[1:] {
		slices.SortFunc(level, func(a, b *domain) int { return cmp.Or(strings.Compare(a.Name, b.Name), a.parent.rank-b.parent.rank) })
		for rank, d := range level {
			d.rank = rank
		}
	}
	return t
}

func (t *tree) child(parent *domain, label, value string) *domain {
	if d := parent.children[value]; d != nil {
		return d
	}
	d := &domain{NodeSet: fw.NodeSet{Level: label[strings.LastIndexByte(label, '/')+1:], Name: value}, parent: parent, depth: parent.depth + 1}
	t.size++
	d.free, d.id, d.version = make([]fw.Sum, len(t.dimensions)), t.size, 1
	if parent.children == nil {
		parent.children = map[string]*domain{}
	}
	parent.children[value] = d
	t.byDepth[d.depth] = append(t.byDepth[d.depth], d)
	return d
}

func (t *tree) update(cluster fw.Cluster) {
	for node := range cluster.Changed(&t.cursor) {
		if int(node.ID) >= len(t.nodes) || t.nodes[node.ID].leaf == nil {
			continue // It is in no domain, or only a pod has named it so far.
		}
		m := &t.nodes[node.ID]
		m.noteUse(node)
		for d := m.leaf; d != nil; d = d.parent {
			d.version++
		}
		for dim, dimension := range t.dimensions {
			free := dimension.Free(node)
			for d := m.leaf; d != nil && free != m.free[dim]; d = d.parent {
				d.free[dim].Add(m.free[dim], -1)
				d.free[dim].Add(free, +1)
			}
			m.free[dim] = free
		}
	}
}

// at returns the domain of a node at a depth, or nil if it is in none.
func (t *tree) at(node *fw.Node, depth int) *domain {
	if int(node.ID) >= len(t.nodes) {
		return nil
	}
	d := t.nodes[node.ID].leaf
	for d != nil && d.depth > depth {
		d = d.parent
	}
	return d
}

// split returns the domains at a depth, cut down to a set of nodes and sorted by name.
func (t *tree) split(within *fw.NodeSet, depth int) []*domain {
	if within == nil {
		return t.byDepth[depth]
	}
	var parts []*domain
	byRank := map[int]*domain{}
	for _, node := range within.Nodes {
		whole := t.at(node, depth)
		if whole == nil {
			continue
		}
		part := byRank[whole.rank]
		if part == nil {
			part = &domain{NodeSet: fw.NodeSet{Level: whole.Level, Name: whole.Name}, parent: whole.parent, depth: depth, rank: whole.rank}
			part.free = make([]fw.Sum, len(t.dimensions))
			byRank[whole.rank], parts = part, append(parts, part)
		}
		part.Nodes = append(part.Nodes, node)
		for dim, free := range t.nodes[node.ID].free {
			part.free[dim].Add(free, +1)
		}
	}
	slices.SortFunc(parts, func(a, b *domain) int { return a.rank - b.rank })
	return parts
}

// below is split for the nodes of one domain.
func (t *tree) below(d *domain, depth int) []*domain {
	if d.id == 0 {
		return t.split(&d.NodeSet, depth)
	}
	parts := []*domain{d}
	for range depth - d.depth {
		var next []*domain
		for _, part := range parts {
			next = slices.AppendSeq(next, maps.Values(part.children))
		}
		parts = next
	}
	slices.SortFunc(parts, func(a, b *domain) int { return a.rank - b.rank })
	return parts
}

// tightness is the largest part of what is free that the need takes. Above 1 it cannot fit.
func (d *domain) tightness(need []float64) (tightness float64) {
	for dim, amount := range need {
		if amount > 0 {
			if part := amount / d.free[dim].Float(); part > tightness {
				tightness = part
			}
		}
	}
	return tightness
}

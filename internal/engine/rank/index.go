package rank

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/cluster/fit"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// freeIndex is the little of each node that a pass over all of them needs, side by side in memory.
type freeIndex struct {
	cluster   *cluster.Cluster
	symmetric []policyset.Symmetric

	// These two are by NodeID. nameOrder has each node's place in byName.
	rows      []row
	nameOrder []int32
	byName    *fw.NodeSet
	idsByName []fw.NodeID
	// byHostname is nil until it is needed.
	byHostname map[string]*fw.NodeSet

	// largest is the most of each resource that any node has.
	largest   fit.Summary
	classes   nodeClasses
	cursor    fw.Cursor
	nodeEpoch uint64
}

type row struct {
	// free is what the node has free once leaving pods are gone.
	free    fit.Summary
	version uint64
	class   int32
	// plain says that the node is identical to any plain one of its class with the same free.
	plain bool
}

func (x *freeIndex) update() *freeIndex {
	nodes := x.cluster.Nodes()
	if len(x.rows) != len(nodes) || x.nodeEpoch != x.cluster.NodeEpoch() || x.byName == nil {
		x.nodeEpoch = x.cluster.NodeEpoch()
		x.rows = append(x.rows, make([]row, len(nodes)-len(x.rows))...)
		x.sortByName(nodes)
		x.byHostname = nil
		x.largest = fit.Summary{}
		for _, node := range nodes {
			x.largest.Widen(fit.Free(node, &fw.Ledger{}))
		}
		if x.classes.resize(len(nodes)) {
			x.cursor = 0
		}
	}
	for node := range x.cluster.Changed(&x.cursor) {
		var class int32
		if !slices.ContainsFunc(x.symmetric, func(p policyset.Symmetric) bool { return node.Object == nil || p.SinglesOut(node) }) {
			class = x.classes.of(node)
		}
		x.rows[node.ID] = row{fit.Free(node, &node.Soon), node.Version, class, class != noClass && hasPlainLoad(node)}
	}
	return x
}

func compareNames(a, b *fw.Node) int { return strings.Compare(a.Name, b.Name) }

// sortByName sorts the nodes again if one has come, or has taken the slot of another.
func (x *freeIndex) sortByName(nodes []*fw.Node) {
	if x.byName != nil && len(x.byName.Nodes) == len(nodes) && slices.IsSortedFunc(x.byName.Nodes, compareNames) {
		return
	}
	x.byName = &fw.NodeSet{Nodes: slices.SortedFunc(slices.Values(nodes), compareNames)}
	x.nameOrder, x.idsByName = resize(x.nameOrder, len(nodes)), resize(x.idsByName, len(nodes))
	for i, node := range x.byName.Nodes {
		x.nameOrder[node.ID], x.idsByName[i] = int32(i), node.ID
	}
}

// SortedByName keeps sums over nodes from depending on the order in which they were read.
func (r *Ranker) SortedByName(set *fw.NodeSet) *fw.NodeSet {
	switch {
	case set == nil:
		return r.index.update().byName
	case slices.IsSortedFunc(set.Nodes, compareNames):
		return set
	}
	return &fw.NodeSet{Nodes: slices.SortedFunc(slices.Values(set.Nodes), compareNames)}
}

// NamedBy returns the only nodes that a shape's selector lets it use, or nil unless that names a host.
func (r *Ranker) NamedBy(shape *fw.Shape) *fw.NodeSet {
	if shape.Rules == nil || shape.Rules.Selector[corev1.LabelHostname] == "" || r.disableCaches {
		return nil
	}
	x := r.index.update()
	if x.byHostname == nil {
		x.byHostname = map[string]*fw.NodeSet{}
		for _, node := range x.byName.Nodes {
			if node.Object == nil {
				continue
			}
			name := node.Object.Labels[corev1.LabelHostname]
			if x.byHostname[name] == nil {
				x.byHostname[name] = &fw.NodeSet{}
			}
			x.byHostname[name].Nodes = append(x.byHostname[name].Nodes, node)
		}
	}
	return cmp.Or(x.byHostname[shape.Rules.Selector[corev1.LabelHostname]], &fw.NodeSet{})
}

// VisitRejections goes through the known nodes, and returns their number. ask judges one in
// full, and reports whether the filters pass it. Once they have passed one node of a class,
// the index tells what the full nodes of that class lack, and that goes to short.
func (r *Ranker) VisitRejections(shape *fw.Shape, profile *policyset.Profile, ask func(*fw.Node) bool, short func(fit.Shortfall)) (total int) {
	index := r.index.update()
	least, exact := r.Demand(shape).Least()
	byClass := exact && ratesByClass(shape, profile) && !r.disableCaches
	passed := make([]bool, len(index.classes.numbers)+1)
	for i, node := range r.cluster.Nodes() {
		row := &index.rows[i]
		if passed[row.class] && !row.free.Covers(&least) {
			total++
			row.free.Shortfalls(&least, short)
		} else if node.Object != nil {
			total++
			if ask(node) && byClass && row.class != noClass {
				passed[row.class] = true
			}
		}
	}
	return total
}

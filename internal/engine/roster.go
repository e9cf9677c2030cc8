package engine

import (
	"math"
	"slices"
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
)

// roster is the little of each node that a pass over all of them needs, side by side in memory.
type roster struct {
	// These two are by NodeID. ranks are the nodes' places in byName.
	rooms []room
	ranks []int32

	sorts  sorts
	cursor fw.Cursor
	byName *fw.NodeSet
	ids    []fw.NodeID // of byName
	// namedAt is the node epoch of ranks and byName.
	namedAt uint64
}

// room is what a node has free once leaving pods are gone.
type room struct {
	cpu, memory int64
	version     uint64
	// share is what is free on the emptiest GPU.
	share, pods, sort int32
	gpus              int16
	// plain says that the node is the twin of any with the same room.
	plain bool
}

// demand is the least room in which a shape can fit.
func (e *Engine) demand(shape *fw.Shape) room {
	r := &shape.Requests
	d := room{cpu: r.CPU, memory: r.Memory, pods: 1, share: int32(shape.Slice.Share)}
	if !slices.Contains(e.provided, fw.GPU) {
		d.gpus = int16(min(r.GPUs, math.MaxInt16))
	}
	return d
}

func (r *room) covers(d *room) bool {
	return r.share >= d.share && r.gpus >= d.gpus && r.cpu >= d.cpu && r.memory >= d.memory && r.pods >= d.pods
}

// roster returns it up to date.
func (e *Engine) roster() *roster {
	r, nodes := &e.rankings.roster, e.c.Nodes()
	if len(r.rooms) != len(nodes) || r.namedAt != e.c.NodeEpoch() || r.byName == nil {
		r.rename(nodes)
		// Sorts pile up as nodes' annotations change.
		if r.sorts.numbers == nil || len(r.sorts.numbers) > 4*len(nodes) {
			r.sorts, r.cursor = sorts{numbers: map[string]int32{}}, 0
		}
		r.sorts.byNode = append(r.sorts.byNode, make([]sorted, len(nodes)-len(r.sorts.byNode))...)
		r.rooms, r.namedAt = append(r.rooms, make([]room, len(nodes)-len(r.rooms))...), e.c.NodeEpoch()
	}
	for node := range e.c.Changed(&r.cursor) {
		l, sort := &node.Soon, e.sortOf(node)
		r.rooms[node.ID] = room{
			cpu: node.Free(l, fw.CPU), memory: node.Free(l, fw.Memory), pods: int32(min(node.Free(l, fw.Pods), math.MaxInt32)),
			gpus: int16(node.IdleGPUs(l)), share: int32(nthFreest(node, 1)), version: node.Version, sort: sort, plain: sort != 0 && plainLoad(node),
		}
	}
	return r
}

func byName(a, b *fw.Node) int { return strings.Compare(a.Name, b.Name) }

// rename sorts the nodes again if one has come, or taken the slot of another.
func (r *roster) rename(nodes []*fw.Node) {
	if r.byName != nil && len(r.byName.Nodes) == len(nodes) && slices.IsSortedFunc(r.byName.Nodes, byName) {
		return
	}
	r.byName, r.ranks = &fw.NodeSet{Nodes: slices.SortedFunc(slices.Values(nodes), byName)}, resize(r.ranks, len(nodes))
	r.ids = resize(r.ids, len(nodes))
	for rank, node := range r.byName.Nodes {
		r.ranks[node.ID], r.ids[rank] = int32(rank), node.ID
	}
}

// sortedByName keeps sums over nodes from depending on the order in which they were read.
func (e *Engine) sortedByName(set *fw.NodeSet) *fw.NodeSet {
	switch {
	case set == nil:
		return e.roster().byName
	case slices.IsSortedFunc(set.Nodes, byName):
		return set
	}
	return &fw.NodeSet{Nodes: slices.SortedFunc(slices.Values(set.Nodes), byName)}
}

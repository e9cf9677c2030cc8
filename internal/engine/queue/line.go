package queue

import (
	"cmp"
	stdheap "container/heap"
	"slices"
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
	"github.com/berth-scheduler/berth/internal/heap"
)

// Entry is a gang's place in a Line.
type Entry[T any] struct {
	Gang *fw.Gang
	// Charge is what its next step would add to its queue.
	Charge []float64
	// Servable says that the step has been found to fit, or to be able to claim room.
	Servable bool
	// Cancelled takes the entry out of the line.
	Cancelled bool
	Value     T
}

// Line says which gang is next. Sibling queues are compared by their first gangs'
// steps, from the top of the tree down.
//
// A gang that cannot be served must not speak for its queue, or those behind it would
// lose their turn to other queues. So Next first has each queue's first gang probed.
type Line[T any] struct {
	orders  *policyset.Orders
	probes  bool
	root    *branch[T]
	byQueue map[*fw.Queue]*branch[T]
	// changed are the leaves whose place in the tree is out of date, and unprobed those whose first entry may not be Servable.
	changed, unprobed []*branch[T]
	allChanged        bool
}

// branch is the gangs that wait under one queue.
type branch[T any] struct {
	line   *Line[T]
	queue  *fw.Queue
	parent *branch[T]
	// A parent has all its children, and a heap of those that are not empty. index is a branch's place in that heap, or -1.
	children, waiting []*branch[T]
	index             int
	// A leaf has its first entries sorted once, and those that come later in a heap.
	sorted []*Entry[T]
	later  *heap.Heap[*Entry[T]]
	listed bool // in unprobed
}

// NewLine returns a line of the entries. Without probes, Next never asks for one.
func NewLine[T any](orders *policyset.Orders, entries []*Entry[T], probes bool) *Line[T] {
	l := &Line[T]{orders: orders, probes: probes, byQueue: map[*fw.Queue]*branch[T]{}, allChanged: true}
	l.root = &branch[T]{line: l}
	for _, e := range entries {
		leaf := l.branchOf(e.Gang.Queue)
		leaf.sorted = append(leaf.sorted, e)
	}
	for _, b := range l.byQueue {
		if len(b.sorted) > 1 {
			sortRoughly(b.sorted)
			slices.SortFunc(b.sorted, l.compare)
		}
		if len(b.sorted) > 0 {
			l.touch(b)
		}
	}
	return l
}

func (l *Line[T]) compare(a, b *Entry[T]) int { return l.orders.CompareGangs(a.Gang, b.Gang) }

func (l *Line[T]) branchOf(q *fw.Queue) *branch[T] {
	if q == nil {
		return l.root
	}
	b := l.byQueue[q]
	if b == nil {
		b = &branch[T]{line: l, queue: q, parent: l.branchOf(q.Parent), index: -1}
		l.byQueue[q], b.parent.children = b, append(b.parent.children, b)
	}
	return b
}

// sortRoughly orders entries as the built-in order mostly would, by keys that lie side by side
// in memory. The real sort, which must ask every policy, then has little left to do.
func sortRoughly[T any](entries []*Entry[T]) {
	type key struct {
		priority        int32
		created         int64
		namespace, name string
		entry           *Entry[T]
	}
	keys := make([]key, len(entries))
	for i, e := range entries {
		keys[i] = key{e.Gang.Priority, e.Gang.Created.UnixNano(), e.Gang.Namespace, e.Gang.Name, e}
	}
	slices.SortFunc(keys, func(a, b key) int {
		if c := cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.created, b.created)); c != 0 {
			return c
		}
		return cmp.Or(strings.Compare(a.namespace, b.namespace), strings.Compare(a.name, b.name))
	})
	for i := range keys {
		entries[i] = keys[i].entry
	}
}

// Push adds an entry.
func (l *Line[T]) Push(e *Entry[T]) {
	leaf := l.branchOf(e.Gang.Queue)
	if leaf.later == nil {
		leaf.later = heap.New(nil, l.compare)
	}
	leaf.later.Push(e)
	l.touch(leaf)
}

// Reorder must be called when queues or gangs other than the last entry's have changed, as evictions do.
func (l *Line[T]) Reorder() {
	l.allChanged = true
	for _, b := range l.byQueue {
		if len(b.children) == 0 {
			l.touch(b)
		}
	}
}

func (l *Line[T]) touch(leaf *branch[T]) {
	if len(l.changed) == 0 || l.changed[len(l.changed)-1] != leaf {
		l.changed = append(l.changed, leaf)
	}
	if l.probes && !leaf.listed {
		leaf.listed, l.unprobed = true, append(l.unprobed, leaf)
	}
}

// First returns the first gang of a leaf queue, or nil.
func (l *Line[T]) First(q *fw.Queue) *fw.Gang {
	if leaf := l.byQueue[q]; leaf != nil && leaf.first() != nil {
		return leaf.first().Gang
	}
	return nil
}

// Next takes an entry out of the line, and returns nil if there is none. With probe it is not
// the entry's turn yet: the caller is to find out whether it is Servable, and if so Push it back.
func (l *Line[T]) Next() (e *Entry[T], probe bool) {
	l.repair()
	if len(l.root.waiting) == 0 {
		return nil, false
	}
	leaf := l.root.firstLeaf()
	if other := l.nextToProbe(leaf); other != nil {
		leaf, probe = other, true
	}
	e = leaf.first()
	if len(leaf.sorted) > 0 && leaf.sorted[0] == e {
		leaf.sorted = leaf.sorted[1:]
	} else {
		leaf.later.Pop()
	}
	l.touch(leaf)
	return e, probe
}

// nextToProbe leaves out the leaf that is next anyway, whose turn will show as much as a probe.
func (l *Line[T]) nextToProbe(next *branch[T]) *branch[T] {
	for i := len(l.unprobed) - 1; i >= 0; i-- {
		leaf := l.unprobed[i]
		if leaf == next {
			continue
		}
		if first := leaf.first(); first != nil && !first.Servable {
			return leaf
		}
		leaf.listed, l.unprobed = false, slices.Delete(l.unprobed, i, i+1)
	}
	return nil
}

// repair sorts again what has changed. A step changes only the queues above its gang, so that is mostly one path.
func (l *Line[T]) repair() {
	if l.allChanged || len(l.changed) > 1 {
		l.root.rebuild()
	} else if len(l.changed) == 1 {
		for b := l.changed[0]; b.parent != nil; b = b.parent {
			switch siblings := (*branchHeap[T])(b.parent); {
			case b.index < 0 && !b.empty():
				stdheap.Push(siblings, b)
			case b.index >= 0 && b.empty():
				stdheap.Remove(siblings, b.index)
			case b.index >= 0:
				stdheap.Fix(siblings, b.index)
			}
		}
	}
	l.changed, l.allChanged = l.changed[:0], false
}

func (b *branch[T]) rebuild() {
	if b.later != nil && b.line.allChanged {
		b.later.Reorder()
	}
	b.waiting = b.waiting[:0]
	for _, child := range b.children {
		child.rebuild()
		child.index = -1
		if !child.empty() {
			child.index, b.waiting = len(b.waiting), append(b.waiting, child)
		}
	}
	stdheap.Init((*branchHeap[T])(b))
}

func (b *branch[T]) empty() bool { return len(b.waiting) == 0 && b.first() == nil }

func (b *branch[T]) firstLeaf() *branch[T] {
	for len(b.waiting) > 0 {
		b = b.waiting[0]
	}
	return b
}

// first returns a leaf's first entry, or nil.
func (b *branch[T]) first() *Entry[T] {
	for len(b.sorted) > 0 && b.sorted[0].Cancelled {
		b.sorted = b.sorted[1:]
	}
	for b.later != nil && b.later.Len() > 0 && b.later.First().Cancelled {
		b.later.Pop()
	}
	switch {
	case b.later != nil && b.later.Len() > 0 && (len(b.sorted) == 0 || b.line.compare(b.later.First(), b.sorted[0]) < 0):
		return b.later.First()
	case len(b.sorted) > 0:
		return b.sorted[0]
	}
	return nil
}

// branchHeap is a parent's waiting children, for container/heap.
type branchHeap[T any] branch[T]

func (h *branchHeap[T]) Len() int { return len(h.waiting) }

func (h *branchHeap[T]) Less(i, j int) bool {
	a, b := h.waiting[i], h.waiting[j]
	return h.line.orders.CompareQueues(a.queue, b.queue, a.firstLeaf().first().Charge, b.firstLeaf().first().Charge) < 0
}

func (h *branchHeap[T]) Swap(i, j int) {
	h.waiting[i], h.waiting[j] = h.waiting[j], h.waiting[i]
	h.waiting[i].index, h.waiting[j].index = i, j
}

func (h *branchHeap[T]) Push(x any) {
	b := x.(*branch[T])
	b.index, h.waiting = len(h.waiting), append(h.waiting, b)
}

func (h *branchHeap[T]) Pop() any {
	last := h.waiting[len(h.waiting)-1]
	last.index, h.waiting = -1, h.waiting[:len(h.waiting)-1]
	return last
}

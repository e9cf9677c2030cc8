package engine

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/heap"
)

// line is the gangs that wait under one queue. A step changes only the queues
// above its gang, so only that path is sorted again.
type line struct {
	queue *fw.Queue
	// A leaf has its turns sorted once, in waiting, and those that come round again in a heap.
	waiting  []*turn
	compare  func(a, b *turn) int
	turns    *heap.Heap[*turn]
	branches *heap.Heap[*line]
}

// inOrder yields each gang's turn whenever it is next, until none has a step
// left. The caller must place or refuse the turn's steps.
func (e *Engine) inOrder(gangs iter.Seq[*fw.Gang]) iter.Seq[*turn] {
	return func(yield func(*turn) bool) {
		byQueue := map[*fw.Queue][]*turn{}
		for gang := range gangs {
			if t := e.newTurn(gang); t != nil {
				byQueue[gang.Queue] = append(byQueue[gang.Queue], t)
			}
		}
		for root := e.newLine(byQueue); !root.empty(); {
			if !root.serve(yield) {
				return
			}
		}
	}
}

func (e *Engine) newLine(byQueue map[*fw.Queue][]*turn) *line {
	children := map[*fw.Queue][]*fw.Queue{}
	for leaf := range byQueue {
		for q, known := leaf, false; q != nil && !known; q = q.Parent {
			_, known = children[q.Parent]
			children[q.Parent] = append(children[q.Parent], q)
		}
	}
	var build func(q *fw.Queue) *line
	build = func(q *fw.Queue) *line {
		if turns := byQueue[q]; turns != nil {
			l := &line{queue: q, waiting: roughlySorted(turns), compare: func(a, b *turn) int { return e.policies.CompareGangs(a.gang, b.gang) }}
			l.turns = heap.New(nil, l.compare)
			slices.SortFunc(l.waiting, l.compare)
			return l
		}
		var branches []*line
		for _, child := range children[q] {
			branches = append(branches, build(child))
		}
		return &line{queue: q, branches: heap.New(branches, func(a, b *line) int {
			return e.policies.CompareQueues(a.queue, b.queue, a.next().Charge, b.next().Charge)
		})}
	}
	return build(nil)
}

// roughlySorted orders turns as the built-in order mostly would, by keys that lie side by side
// in memory. The real sort, which must ask every policy, then has little left to do.
func roughlySorted(turns []*turn) []*turn {
	type key struct {
		priority        int32
		created         int64
		namespace, name string
		turn            *turn
	}
	keys := make([]key, len(turns))
	for i, t := range turns {
		keys[i] = key{t.gang.Priority, t.gang.Created.UnixNano(), t.gang.Namespace, t.gang.Name, t}
	}
	slices.SortFunc(keys, func(a, b key) int {
		if c := cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.created, b.created)); c != 0 {
			return c
		}
		return cmp.Or(strings.Compare(a.namespace, b.namespace), strings.Compare(a.name, b.name))
	})
	for i := range keys {
		turns[i] = keys[i].turn
	}
	return turns
}

func (l *line) fromHeap() bool {
	return len(l.waiting) == 0 || l.turns.Len() > 0 && l.compare(l.turns.First(), l.waiting[0]) < 0
}

func (l *line) empty() bool {
	return l.turns != nil && l.turns.Len() == 0 && len(l.waiting) == 0 || l.branches != nil && l.branches.Len() == 0
}

func (l *line) next() *fw.Step {
	for l.turns == nil {
		l = l.branches.First()
	}
	if l.fromHeap() {
		return l.turns.First().steps[0]
	}
	return l.waiting[0].steps[0]
}

func (l *line) serve(yield func(*turn) bool) (more bool) {
	if l.turns == nil {
		branch := l.branches.Pop()
		if more = branch.serve(yield); more && !branch.empty() {
			l.branches.Push(branch)
		}
		return more
	}
	var t *turn
	if l.fromHeap() {
		t = l.turns.Pop()
	} else {
		t, l.waiting = l.waiting[0], l.waiting[1:]
	}
	// A gang that has lost pods since it joined the line needs a different step.
	if t.active == t.gang.Root.Active && !yield(t) {
		return false
	}
	if t.advance() {
		l.turns.Push(t)
	}
	for _, gang := range t.e.following {
		if next := t.e.newTurn(gang); next != nil {
			l.turns.Push(next)
		}
	}
	t.e.following = nil
	return true
}

package engine

import (
	"iter"

	fw "github.com/berth-scheduler/berth/framework"
)

// line is the gangs that wait under one queue. A step changes only the queues
// above its gang, so only that path is sorted again.
type line struct {
	queue    *fw.Queue
	turns    *heap[*turn]
	branches *heap[*line]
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
			return &line{queue: q, turns: newHeap(turns, func(a, b *turn) int { return e.compareGangs(a.gang, b.gang) })}
		}
		var branches []*line
		for _, child := range children[q] {
			branches = append(branches, build(child))
		}
		return &line{queue: q, branches: newHeap(branches, func(a, b *line) int {
			return e.compareQueues(a.queue, b.queue, a.next().Charge, b.next().Charge)
		})}
	}
	return build(nil)
}

func (l *line) empty() bool {
	return l.turns != nil && l.turns.empty() || l.branches != nil && l.branches.empty()
}

func (l *line) next() *fw.Step {
	for l.turns == nil {
		l = l.branches.first()
	}
	return l.turns.first().steps[0]
}

func (l *line) serve(yield func(*turn) bool) (more bool) {
	if l.turns == nil {
		branch := l.branches.pop()
		if more = branch.serve(yield); more && !branch.empty() {
			l.branches.push(branch)
		}
		return more
	}
	t := l.turns.pop()
	// A gang that has lost pods since it joined the line needs a different step.
	if t.active == t.gang.Root.Active && !yield(t) {
		return false
	}
	if t.advance() {
		l.turns.push(t)
	}
	return true
}

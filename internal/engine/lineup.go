package engine

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/queue"
)

// propose lets the batch planners see the gangs before their turns. It returns them with any that this has helped.
func (p *pass) propose(gangs []*fw.Gang) []*fw.Gang {
	if p.cluster.HasBounded() {
		p.draft.Guard(nil, func() {
			events := p.backups.Planner.Propose(distinct(gangs), p.admitted)
			p.placer.ForgetRefusals()
			gangs = slices.Concat(gangs, events.Gangs, p.pool.Wake(events))
		})
	}
	if p.line == nil {
		p.draft.Guard(nil, func() { p.planners.Propose(gangs, p.rehearse) })
	}
	return gangs
}

// lineUp makes the line of some gangs, and of those in the pool whose turn comes after one of them.
func (p *pass) lineUp(gangs []*fw.Gang) {
	first := p.line == nil
	p.turns = make(map[*fw.Gang]*turn, len(gangs))
	entries := make([]*queue.Entry[*turn], 0, len(gangs))
	for _, g := range gangs {
		if t := p.newTurn(g); t != nil && p.nextStep(t) {
			entries = append(entries, &t.entry)
		}
	}
	// Among steps that all cost the same, it does not matter which one speaks for a queue.
	alike := p.pool.Len() == 0 && !slices.ContainsFunc(entries, func(e *queue.Entry[*turn]) bool {
		return e.Value.key == nil || !slices.Equal(e.Charge, entries[0].Charge)
	})
	p.line = queue.NewLine(&p.policies.Orders, entries, !alike)
	if first && len(entries) > 0 {
		for _, g := range p.pool.Behind(p.line.First, &p.policies.Orders) {
			p.join(g)
		}
	}
}

// join puts a gang in line, unless it is there or has nothing to place. It skips nil.
func (p *pass) join(g *fw.Gang) {
	if t := p.newTurn(g); t != nil {
		p.advance(t)
	}
}

// release has a gang join the line before the next turn. It skips nil.
func (p *pass) release(g *fw.Gang) {
	if g != nil {
		p.released = append(p.released, g)
	}
}

// next returns the line's next entry, or nil.
func (p *pass) next() (entry *queue.Entry[*turn], probe bool) {
	for len(p.released) > 0 {
		g := p.released[0]
		p.released = p.released[1:]
		p.join(g)
	}
	return p.line.Next()
}

func (p *pass) newTurn(g *fw.Gang) *turn {
	if g == nil || p.turns[g] != nil || !waits(g) && p.holds.NextStep(g) == nil {
		return nil
	}
	t := &turn{retry: p.pool.Has(g)}
	t.entry.Gang, t.entry.Value = g, t
	t.refusal.At = p.gangs.Start(&t.Steps, g, nil)
	p.turns[g] = t
	return t
}

// waits reports whether a gang has a pod with no room.
func waits(g *fw.Gang) bool {
	return slices.ContainsFunc(g.Pods, func(pod *fw.Pod) bool { return pod.State == fw.Waiting })
}

// advance puts the turn back in line for its next step, if it has one.
func (p *pass) advance(t *turn) {
	if p.nextStep(t) {
		p.line.Push(&t.entry)
	}
}

// nextStep readies the turn's entry. If the gang has no step left, it ends the turn and reports false.
func (p *pass) nextStep(t *turn) (more bool) {
	t.held = p.holds.NextStep(t.Gang)
	t.entry.Servable, t.entry.Charge = t.held != nil, nil
	if t.held != nil {
		return true
	}
	if failure := p.draft.Guard(t.Gang, func() { more = p.nextChoices(t) }); failure != nil {
		p.setAside(t, failure)
		return false
	}
	if !more {
		return p.finish(t)
	}
	return true
}

func (p *pass) nextChoices(t *turn) bool {
	more := t.Next()
	for _, unready := range t.Unready {
		p.tell(t, unready.Pod, unready.Wait)
	}
	t.Unready = nil
	if !more {
		return false
	}
	t.entry.Charge = t.Choices[0].Charge
	if len(t.Choices) == 1 && len(t.Choices[0].Pods) == len(t.Gang.Pods) && len(t.Gang.Later) == 0 && t.Gang.WholeUntil.IsZero() && !t.Gang.Queue.StrictFIFO {
		t.claimKey = p.draft.ClaimKeyOf(t.Choices[0])
		t.key = &t.claimKey
	}
	return true
}

// finish sends a gang that still has waiting pods to the pool. If room has been freed
// since one of its steps was refused, it starts the turn again instead, and reports true.
func (p *pass) finish(t *turn) (again bool) {
	g := t.Gang
	if t.refused != nil && t.frees != p.frees {
		t.refused, t.refusal, t.standing = nil, plan.Refusal{}, queue.Clear
		t.refusal.At = p.gangs.Start(&t.Steps, g, nil)
		p.pool.Remove(g)
		return p.nextStep(t)
	}
	delete(p.turns, g)
	if g.Root.Active > 0 {
		p.noteGangs([]*fw.Gang{g})
	}
	p.release(p.fifo.Settle(g, t.standing))
	if !waits(g) {
		return false
	}
	if p.pool.Outgrown(g, t.key) {
		p.release(p.pool.Remove(g))
	}
	for _, other := range p.pool.Add(g, t.key, t.refused, t.refusal) {
		wait := p.remark(t.refused[0], t.refusal.Wait)
		for _, pod := range other.Pods {
			p.draft.Refuse(pod, wait)
		}
	}
	return false
}

func distinct(gangs []*fw.Gang) []*fw.Gang {
	seen := make(map[*fw.Gang]bool, len(gangs))
	return slices.DeleteFunc(slices.Clone(gangs), func(g *fw.Gang) bool {
		again := seen[g]
		seen[g] = true
		return again || len(g.Pods) == 0
	})
}

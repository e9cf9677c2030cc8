package engine

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/gang"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/queue"
)

// eachStep goes through the gangs' steps in line order, outside the pass. It tells no pod anything.
// take must place a step or report false. Pods that have a node in first go before the others of their gang.
func (p *parts) eachStep(gangs []*fw.Gang, first map[*fw.Pod]*fw.Node, take func(*fw.Step) bool) {
	p.walk(gangs, first, func(steps *gang.Steps) (placed bool, next *fw.Gang) {
		return slices.ContainsFunc(steps.Choices, take), nil
	})
}

// walk is eachStep for a caller that sees all of a step's choices, and may add a gang to the line.
func (p *parts) walk(gangs []*fw.Gang, first map[*fw.Pod]*fw.Node, take func(*gang.Steps) (placed bool, next *fw.Gang)) {
	if len(gangs) == 0 {
		return
	}
	type entry = queue.Entry[gang.Steps]
	ready := func(e *entry) bool {
		if !e.Value.Next() {
			return false
		}
		e.Charge = e.Value.Choices[0].Charge
		return true
	}
	start := func(g *fw.Gang) *entry {
		e := &entry{Gang: g}
		p.gangs.Start(&e.Value, g, first)
		return e
	}
	var entries []*entry
	for _, g := range distinct(gangs) {
		if e := start(g); ready(e) {
			entries = append(entries, e)
		}
	}
	line := queue.NewLine(&p.policies.Orders, entries, false)
	for e, _ := line.Next(); e != nil; e, _ = line.Next() {
		var placed bool
		var next *fw.Gang
		p.draft.Guard(e.Gang, func() { placed, next = take(&e.Value) })
		if !placed {
			e.Value.GiveUp()
		}
		if ready(e) {
			line.Push(e)
		}
		if next == nil {
			continue
		}
		if e := start(next); ready(e) {
			line.Push(e)
		}
	}
}

// choices returns the ways in which a gang could take its next step.
func (p *parts) choices(g *fw.Gang) []*fw.Step {
	var steps gang.Steps
	p.gangs.Start(&steps, g, nil)
	steps.Next()
	return steps.Choices
}

// charge charges a step to its queue inside the transaction, and gives it no nodes.
func (p *parts) charge(step *fw.Step) {
	for _, pod := range step.Pods {
		p.cluster.Move(pod, fw.Position{State: fw.Promised})
	}
}

func (p *parts) mayStart(step *fw.Step) bool {
	return !p.fifo.Blocked(step.Gang) && p.policies.Admit(step) == nil
}

// admitted returns the gangs' pods in the order of service, as far as their queues would take them.
func (p *parts) admitted(gangs []*fw.Gang) (pods []*fw.Pod) {
	defer p.cluster.RollBack(p.cluster.Mark())
	p.eachStep(gangs, nil, func(step *fw.Step) bool {
		if !p.mayStart(step) {
			return false
		}
		p.charge(step)
		pods = append(pods, step.Existing().Pods...)
		return true
	})
	return pods
}

// rehearse places the gangs inside the transaction, with no eviction, and returns the pods that it placed.
func (p *parts) rehearse(gangs []*fw.Gang) (pods []*fw.Pod) {
	p.eachStep(p.pool.WithClassmates(gangs), nil, func(step *fw.Step) bool {
		if !p.mayStart(step) || !p.placer.Place(place.Request{Step: step}) {
			return false
		}
		pods = append(pods, step.Existing().Pods...)
		return true
	})
	return pods
}

// restrainAutoscalers tells autoscalers to act only for as many waiting pods as their
// queues would admit. Each alone may be within a limit that all together pass.
func (p *parts) restrainAutoscalers() {
	refused := slices.DeleteFunc(slices.Clone(p.draft.Refused()), func(pod *fw.Pod) bool { return !pod.Wait.MoreNodesHelp || !overCeiling(pod.Gang.Queue) })
	if len(refused) == 0 {
		return
	}
	defer p.cluster.RollBack(p.cluster.Mark())
	var firsts []*fw.Gang
	for g := range p.pool.Firsts {
		if overCeiling(g.Queue) {
			firsts = append(firsts, g)
		}
	}
	p.walk(firsts, nil, func(steps *gang.Steps) (bool, *fw.Gang) {
		step := steps.Choices[0]
		if wait := p.pool.WaitOf(step); wait == nil || !wait.MoreNodesHelp || p.policies.Admit(step) != nil {
			return false, nil
		}
		p.charge(step)
		return true, p.pool.After(step.Gang)
	})
	restrained := map[*fw.Wait]map[*fw.Queue]*fw.Wait{}
	for _, pod := range refused {
		if wait, q := pod.Wait, pod.Gang.Queue; pod.State == fw.Waiting {
			if restrained[wait] == nil {
				restrained[wait] = map[*fw.Queue]*fw.Wait{}
			}
			if restrained[wait][q] == nil {
				const format = "%s; more nodes would go to pods ahead of it, which use up what queue %s may hold"
				restrained[wait][q] = &fw.Wait{Reason: wait.Reason, Detail: fw.Sayf(format, wait.Detail, q.Name), Remark: wait.Remark, Private: wait.Private, Public: fw.Sayf(format, wait.Public, q.Name)}
			}
			pod.Wait = restrained[wait][q]
		}
	}
}

// overCeiling reports whether what runs and waits in a queue, or in one above it, could pass a limit or the quota for non-preemptible pods.
func overCeiling(q *fw.Queue) bool {
	for ; q != nil && !q.Implicit; q = q.Parent {
		if q.MaxGangs != nil {
			return true
		}
		for dim := range q.Accounts {
			a := &q.Accounts[dim]
			waiting := a.Waiting.Float()
			if a.Bounded && waiting > 0 && (a.Dimension.Above(a.Allocated.Float()+waiting, a.Limit) || a.Dimension.Above(a.NonPreemptible.Float()+a.WaitingNonPreemptible.Float(), a.Quota)) {
				return true
			}
		}
	}
	return false
}

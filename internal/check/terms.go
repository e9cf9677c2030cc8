package check

import (
	"math"
	"slices"
)

// These checks, and those of lending and order, hold when a pod is placed, and a plan does not give the order of its steps.
// So each counts the least that can have been in use at a queue's last step.

// usablePathOf returns nil for a pod that is in no usable, declared queue.
func (a *audit) usablePathOf(p *pod) []*queue {
	if path, usable := pathOf(a.queues, queueOf(p)); usable {
		return path
	}
	return nil
}

// isNew is true of a pod that gets room which no earlier plan has promised it.
func (a *audit) isNew(p *pod) bool { return p.placed && !a.hadRoom(p) }

// checkRunningGangs verifies maxRunningGangs.
func checkRunningGangs(a *audit) {
	running, started := map[*queue]int{}, map[*queue]bool{}
	for _, g := range a.gangs {
		if !slices.ContainsFunc(g.members, func(p *pod) bool { return p.stays() || p.placed }) {
			continue
		}
		for _, q := range a.usablePathOf(g.members[0]) {
			running[q]++
			started[q] = started[q] || q.maxGangs != nil && a.starts(g)
		}
	}
	for q, gangs := range running {
		if started[q] && gangs > int(*q.maxGangs) {
			a.fault("queue %s runs %d gangs, past its maxRunningGangs of %d", q.name, gangs, *q.maxGangs)
		}
	}
}

// starts reports whether the plan places a gang that had no room at all.
func (a *audit) starts(g *gang) bool {
	return slices.ContainsFunc(g.members, func(p *pod) bool { return p.placed }) &&
		!slices.ContainsFunc(g.members, func(p *pod) bool { return p.before.node != "" || a.hadRoom(p) })
}

// sharedGPU is one that has sharers.
type sharedGPU struct {
	node  string
	index int
}

// checkPinnedGPUs verifies that a queue keeps no more whole GPUs than it may hold, counting in full those that only its sharers use.
func checkPinnedGPUs(a *audit) {
	sharers := map[sharedGPU][]*pod{}
	for _, p := range a.pods {
		for _, at := range []seat{p.before, p.after} {
			for _, index := range at.gpus {
				sharers[sharedGPU{at.node, index}] = append(sharers[sharedGPU{at.node, index}], p)
			}
		}
	}
	pinned, grown := map[account]float64{}, map[account]bool{}
	pin := func(p *pod, nonPreemptible bool, boards float64, grows bool) {
		for _, q := range a.usablePathOf(p) {
			key := account{q, queueGPU, nonPreemptible}
			pinned[key], grown[key] = pinned[key]+boards, grown[key] || grows
		}
	}
	for at, pods := range sharers {
		if slices.ContainsFunc(pods, func(p *pod) bool { return queueOf(p) != queueOf(pods[0]) }) {
			continue
		}
		for _, nonPreemptible := range []bool{false, true} {
			counted := slices.DeleteFunc(slices.Clone(pods), func(p *pod) bool { return p.gang == nil || nonPreemptible && p.gang.Preemptible })
			opened := len(counted) > 0 && !slices.ContainsFunc(counted, func(p *pod) bool { return !a.isNew(p) || a.deploymentOf(p).Name != "" && nonPreemptible })
			if opened || slices.ContainsFunc(counted, (*pod).stays) {
				pin(pods[0], nonPreemptible, a.gpus.unit(gpu, a.nodes[at.node]), opened)
			}
		}
	}
	for _, p := range a.pods {
		if len(pinned) > 0 && p.stays() && p.gang != nil && p.sharedGPUs() == 0 {
			boards := a.gpus.requested(p, a.nodes[p.after.node], false)
			pin(p, false, boards, false)
			if !p.gang.Preemptible {
				pin(p, true, boards, false)
			}
		}
	}
	for key, boards := range pinned {
		t, bounded := key.queue.terms[queueGPU]
		if key.nonPreemptible {
			t.limit = t.quota
		}
		if bounded && grown[key] && boards > math.Ceil(t.limit)+slack {
			a.fault("the sharers of queue %s make it keep %v whole GPUs, where it may hold %v", key.queue.name, boards, t.limit)
		}
	}
}

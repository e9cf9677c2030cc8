package check

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
)

// checkGangs covers the gangs that the plan adds to or takes from.
func checkGangs(a *audit) {
	for _, g := range a.gangs {
		placed := slices.ContainsFunc(g.members, func(p *pod) bool { return p.placed })
		if !placed && !slices.ContainsFunc(g.members, isTaken) {
			continue
		}
		if placed && g.Kind == "PodGroup" && g.object == nil && !a.onlyReplaces(g) {
			a.fault("gang %s is placed although its PodGroup does not exist", g.key())
		}
		root := a.treeOf(g)
		checkGroup(a, root)
		checkIndivisible(a, g)
		stale := slices.ContainsFunc(g.members, func(p *pod) bool { return p.evicted() && p.eviction.Reason == "StaleGang" })
		if stale && root.reaches((*pod).runs) {
			a.fault("gang %s is evicted as stale, but runs at its minimum", g.key())
		}
	}
}

// failsOver is true of a victim that goes because of its node, whatever that does to its gang.
func failsOver(p *pod) bool { return p.evicted() && p.eviction.Reason == "Failover" }

func isTaken(p *pod) bool { return p.evicted() && !failsOver(p) }

func yieldsToOwnGang(a *audit, p *pod) bool {
	gainer := a.byKey[p.eviction.For]
	return p.eviction.Reason == "Preempt" && (p.eviction.For == p.gang.key() || gainer != nil && gainer.gang == p.gang)
}

// reaches reports whether the group is at its minimum with some of its pods, and those that have succeeded.
func (g *group) reaches(counts func(*pod) bool) bool {
	pods, children := g.finishedGone, 0
	for _, p := range g.pods {
		if counts(p) || p.Status.Phase == corev1.PodSucceeded {
			pods++
		}
	}
	for _, child := range g.children {
		if child.reaches(counts) {
			children++
		}
	}
	return pods >= g.minPods && children >= g.minChildren
}

func checkGroup(a *audit, g *group) {
	has := func(holds func(*pod) bool) bool { return slices.ContainsFunc(g.pods, holds) }
	// Neither a pod that waits for evictions nor a moved pod's successor runs at once, and neither may ever.
	runsAtOnce := func(p *pod) bool { return p.stays() || p.bindsNow || failsOver(p) }
	// A group that was short already loses nothing by giving up surplus pods for those that it lacks.
	harms := func(p *pod) bool { return isTaken(p) && (!yieldsToOwnGang(a, p) || g.reaches((*pod).runs)) }
	runsInTheEnd := func(p *pod) bool { return p.after.node != "" || failsOver(p) }
	switch {
	case has(func(p *pod) bool { return p.bindsNow }) && !g.reaches(runsAtOnce):
		a.fault("gang %s is bound in part", g.name)
	case has(harms) && has((*pod).stays) && !g.reaches(runsAtOnce):
		a.fault("gang %s is left running below its minimum", g.name)
	case has((*pod).arrives) && !g.reaches(runsInTheEnd) && !has(a.hasMovedSibling) && !has(mayAwaitSuccessor):
		a.fault("gang %s gets room for less than its minimum", g.name)
	}
	if has((*pod).arrives) {
		checkTogether(a, g)
	}
	for _, child := range g.children {
		checkGroup(a, child)
	}
}

func checkTogether(a *audit, g *group) {
	for _, key := range g.together {
		domains := map[label]bool{}
		for _, p := range g.pods {
			domain, has := a.domainOf(p.after.node, key)
			if has {
				domains[domain] = true
			} else if p.arrives() {
				a.fault("%s of gang %s goes to %s, which lacks the label %s", p.key, g.name, p.after.node, key)
			}
		}
		if len(domains) > 1 {
			a.fault("gang %s spans several of %s", g.name, key)
		}
	}
}

func checkIndivisible(a *audit, g *gang) {
	group, native := g.object.(*schedulingv1beta1.PodGroup)
	if !native || group.Spec.DisruptionMode == nil || group.Spec.DisruptionMode.All == nil {
		return
	}
	if slices.ContainsFunc(g.members, isTaken) && slices.ContainsFunc(g.members, (*pod).stays) {
		a.fault("gang %s is evicted in part, against its disruptionMode", g.key())
	}
}

// mayAwaitSuccessor is true of a bound member whose controller may yet replace it or a lost one, in room that is held for it.
func mayAwaitSuccessor(p *pod) bool { return p.Spec.NodeName != "" && p.controller() != "" }

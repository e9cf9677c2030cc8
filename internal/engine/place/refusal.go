package place

import (
	"cmp"
	"slices"
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

type cachedRefusal struct {
	wait *fw.Wait
	// at is the cluster's place in its history of commits.
	at uint64
}

// PlaceOrRefuse places a step for good, or says why it fits nowhere.
func (p *Placer) PlaceOrRefuse(step *fw.Step) *fw.Wait {
	if wait := p.KnownRefusal(step); wait != nil {
		return wait
	}
	if p.Place(Request{Step: step, Final: true}) {
		return nil
	}
	a := p.Attempt(Request{Step: step, IgnoreReservations: true})
	if wait := a.reservationInTheWay(); wait != nil {
		return wait
	}
	var wait *fw.Wait
	a.anywhere = true
	if p.policies.Constrained(step) && a.WouldFit() {
		wait = a.nearestDomain()
	} else {
		wait = a.nearestFit()
	}
	if key, ok := plan.FitKeyOf(p.policies, step); ok && !p.options.DisableCaches {
		p.refusals[key] = cachedRefusal{wait, p.cluster.Commits()}
	}
	return wait
}

// KnownRefusal returns why an alike step failed, if no room has been freed since.
func (p *Placer) KnownRefusal(step *fw.Step) *fw.Wait {
	if len(p.refusals) == 0 || p.Explainer.concerns(step) {
		return nil
	}
	key, ok := plan.FitKeyOf(p.policies, step)
	known := p.refusals[key]
	// With less room left, the constraint may no longer be all that is in the way.
	if !ok || known.wait == nil || known.wait.Reason == fw.Topology && known.at != p.cluster.Commits() {
		return nil
	}
	return known.wait
}

// reservationInTheWay returns nil unless the step fits once reservations are ignored.
func (a *Attempt) reservationInTheWay() *fw.Wait {
	defer a.cluster.RollBack(a.cluster.Mark())
	if a.placer.Gatekeeper == nil || !a.Place() {
		return nil
	}
	for _, pod := range a.Step.Pods {
		if _, wait := a.placer.Gatekeeper.Holder(pod, pod.Node); wait != nil {
			return wait
		}
	}
	return nil
}

// nearestFit places what it can of the step, and describes the first pod that it cannot.
func (a *Attempt) nearestFit() *fw.Wait {
	defer a.cluster.RollBack(a.cluster.Mark())
	var first *fw.Wait
	var failed *fw.Shape
	pods, placed := a.Step.Pods, 0
	for _, pod := range pods {
		switch {
		case pod.Shape == failed:
		case len(pods) > 1 && a.PlacePod(pod, nil):
			placed++
		case first == nil:
			failed, first = pod.Shape, a.countRejections(pod)
		default:
			failed = pod.Shape
		}
	}
	if first == nil {
		return &fw.Wait{Reason: fw.GangDoesNotFit, MoreNodesHelp: true, Detail: fw.Sayf("no placement of its %d pods was found", len(pods))}
	}
	if len(pods) == 1 || first.Reason != fw.NoFit {
		return first
	}
	wait := *first
	wait.Reason, wait.Detail = fw.GangDoesNotFit, fw.Sayf("%d of %d fit; for the next, %s", placed, len(pods), first.Detail)
	return &wait
}

// nearestDomain describes the domain that comes nearest to holding the group that fits in none.
func (a *Attempt) nearestDomain() *fw.Wait {
	a.anywhere = false
	g := a.innermostUnplaceable(a.split())
	subject := ""
	if g.group.Parent != nil {
		subject = "subgroup " + g.group.Name + ": "
	}
	wait := &fw.Wait{Reason: fw.Topology, MoreNodesHelp: true}
	switch best := a.roomiestDomain(g); {
	case a.placer.policies.InnermostConstrained(a.Step.Gang, g.group) == nil:
		wait.Detail = fw.Sayf("its subgroups each fit in some domain, but not all at once")
	case best == nil && g.group.Topology == nil:
		wait.Detail = fw.Sayf("%sa policy allows it no set of nodes", subject)
	case best == nil:
		wait.Detail = fw.Sayf("%sno domain can take it: nodes need the labels %s, and its running pods must share a domain",
			subject, strings.Join(g.group.Topology.Levels, ", "))
	default:
		wait.Detail = fw.Sayf("%s%d of %d fit; the best %s, %s, %s", subject, a.countFitting(g.all, best), len(g.all), best.Level, best.Name, shortage(g.all, best))
	}
	return wait
}

func (a *Attempt) innermostUnplaceable(g *groupPods) *groupPods {
	for _, child := range g.children {
		if !a.fitsAlone(child, nil) {
			return a.innermostUnplaceable(child)
		}
	}
	return g
}

func (a *Attempt) fitsAlone(g *groupPods, within *fw.NodeSet) bool {
	defer a.cluster.RollBack(a.cluster.Mark())
	return a.placeGroup(g, within)
}

func (a *Attempt) roomiestDomain(g *groupPods) (best *fw.NodeSet) {
	most, sets := -1, plan.PodSets(g.all)
	for domain := range a.domains(g, nil, true) {
		if domain == nil || len(domain.Nodes) == 0 {
			continue
		}
		fitting := 0
		for _, set := range sets {
			fitting += min(set.Count, a.placer.Ranker.Slots(set.Shape, a.profile, domain.Nodes...))
		}
		if fitting > most || fitting == most && domain.Name < best.Name {
			best, most = domain, fitting
		}
	}
	return best
}

func (a *Attempt) countFitting(pods []*fw.Pod, within *fw.NodeSet) (placed int) {
	defer a.cluster.RollBack(a.cluster.Mark())
	for _, pod := range pods {
		if a.PlacePod(pod, within) {
			placed++
		}
	}
	return placed
}

// shortage says by how much a set of nodes falls short of the pods' total.
func shortage(pods []*fw.Pod, set *fw.NodeSet) string {
	var short [fw.Basic]float64
	largest := slices.MaxFunc(set.Nodes, func(a, b *fw.Node) int { return cmp.Compare(a.GPUMemoryMiB, b.GPUMemoryMiB) })
	for _, pod := range pods {
		short[fw.DimGPU] += float64(pod.Shape.GPUShare(largest.GPUMemoryMiB))
		short[fw.DimCPU] += float64(pod.Shape.Requests.CPU)
		short[fw.DimMemory] += float64(pod.Shape.Requests.Memory)
	}
	for _, node := range set.Nodes {
		for dim, free := range node.FreeByDim() {
			short[dim] -= float64(free)
		}
	}
	for dim, amount := range short {
		if amount > 0 {
			return "lacks " + fw.Amounts(dim, amount, nil)
		}
	}
	return "has the total, but not on nodes that can take these pods"
}

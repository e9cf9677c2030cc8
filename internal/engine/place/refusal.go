package place

import (
	"cmp"
	"slices"
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/humanize"
)

type cachedRefusal struct {
	*plan.Refusal
	// at is the cluster's place in its history of commits.
	at uint64
}

// Miss is a step that fits nowhere. Saying why costs a pass over the nodes, which a step that goes on to claim room is spared.
type Miss struct {
	Lacks plan.Lack
	// known is set if an alike step has been refused, and else attempt is.
	known    *plan.Refusal
	attempt  *Attempt
	metLimit bool
}

// PlaceOrMiss places a step inside the transaction, and returns nil if it fits.
func (p *Placer) PlaceOrMiss(step *fw.Step) *Miss {
	if known := p.knownRefusal(step); known != nil {
		return &Miss{Lacks: known.Lacks, known: known}
	}
	a, limited := p.Attempt(Request{Step: step, Final: true}), p.Ranker.Limited
	a.rememberFullDomains()
	if a.Place() {
		return nil
	}
	miss := &Miss{Lacks: plan.LacksRoom, attempt: a, metLimit: p.Ranker.Limited != limited || len(a.fullDomains) > 0}
	if !a.FitsEmptyNodes() {
		miss.Lacks = plan.LacksNode
	}
	return miss
}

// Refusal says why the step fits nowhere, and what would change that. The cluster must be as it was.
func (m *Miss) Refusal() *plan.Refusal {
	if m.known != nil {
		return m.known
	}
	a, p, step := m.attempt, m.attempt.placer, m.attempt.Step
	refusal := &plan.Refusal{Wait: diagnose(a).reason(), Wake: plan.Wake{Lacks: m.Lacks}}
	if later := len(step.Pods) - len(step.Existing().Pods); later > 0 {
		wait := *refusal.Wait
		wait.Detail, refusal.Wait = fw.Sayf("with the %s that it has yet to make: %s", humanize.Count(later, "pod"), wait.Detail), &wait
	}
	if m.Lacks == plan.LacksRoom {
		refusal.FitOn = diagnose(a).helpfulEvents(refusal.Wait)
		// Any node under the limit may relieve it.
		if m.metLimit {
			refusal.FitOn |= cluster.RoomFreed
		}
	}
	if key, ok := plan.FitKeyOf(p.policies, step); ok && !a.metReservation && !p.options.DisableCaches {
		p.refusals[key] = cachedRefusal{refusal, p.cluster.Commits()}
	}
	return refusal
}

// PlaceOrRefuse is PlaceOrMiss for a caller that is sure to need the reason.
func (p *Placer) PlaceOrRefuse(step *fw.Step) *plan.Refusal {
	if miss := p.PlaceOrMiss(step); miss != nil {
		return miss.Refusal()
	}
	return nil
}

// knownRefusal returns why an alike step failed, if no room has been freed since.
func (p *Placer) knownRefusal(step *fw.Step) *plan.Refusal {
	if len(p.refusals) == 0 || p.Explainer.concerns(step) {
		return nil
	}
	key, ok := plan.FitKeyOf(p.policies, step)
	known := p.refusals[key]
	// With less room left, the constraint may no longer be all that is in the way.
	if !ok || known.Refusal == nil || known.Wait.Reason == fw.Topology && known.at != p.cluster.Commits() {
		return nil
	}
	return known.Refusal
}

// diagnosis works out why an attempt fails. It changes nothing.
type diagnosis struct{ domainSearch }

func diagnose(a *Attempt) diagnosis { return diagnosis{domainSearch{a}} }

// helpfulEvents returns those that could let a failed step fit with no more room on any node that suits it.
func (a diagnosis) helpfulEvents(wait *fw.Wait) (kinds cluster.EventKinds) {
	policies, pods := a.placer.policies, a.Step.Pods
	if a.metReservation {
		kinds |= cluster.RoomFreed | cluster.SharesChanged
	}
	if len(policies.Subsetters) > 1 && policies.Constrained(a.Step) {
		kinds |= cluster.AnyEvent
	}
	hasRoom := func(set plan.PodSet) bool { return a.placer.Ranker.FitsSomewhere(set.Shape, a.profile) }
	// A second node can be made room on by moving what others hold there.
	paired := slices.ContainsFunc(pods, func(pod *fw.Pod) bool { return a.placer.pair(pod) != nil })
	if paired || policies.Examined(pods...) && slices.ContainsFunc(plan.PodSets(pods), hasRoom) {
		kinds |= cluster.RoomFreed | cluster.ObjectChanged
		if wait.ArrivalsHelp || policies.InspectGangs || slices.ContainsFunc(pods, policies.DependsOnPods) {
			kinds |= cluster.PodArrived
		}
	}
	return kinds
}

// reason follows a failed Place. Reserved and Topology each mean that the step would fit but for
// that one thing, so it tries again without what the attempt has run into.
func (a diagnosis) reason() *fw.Wait {
	free := diagnose(a.placer.Attempt(Request{Step: a.Step, IgnoreReservations: true}))
	if a.metReservation {
		if wait := free.reservationInTheWay(); wait != nil {
			return wait
		}
	}
	free.anywhere = true
	if a.placer.policies.Constrained(a.Step) && free.WouldFit() {
		if wait := a.closureOrLimitInTheWay(); wait != nil {
			return wait
		}
		return free.nearestDomain()
	}
	return free.nearestFit()
}

// reservationInTheWay returns nil unless the step fits once reservations are ignored.
func (a diagnosis) reservationInTheWay() *fw.Wait {
	defer a.cluster.RollBack(a.cluster.Mark())
	if !a.Place() {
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
func (a diagnosis) nearestFit() *fw.Wait {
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
func (a diagnosis) nearestDomain() *fw.Wait {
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
		wait.Detail = fw.Sayf("%s%d of %d fit; the best %s, %s, %s", subject, a.countFitting(g.all, best), len(g.all), best.Level, best.Name, shortage(a.cluster.Dimensions(), g.all, best))
	}
	return wait
}

func (a diagnosis) innermostUnplaceable(g *groupPods) *groupPods {
	for _, child := range g.children {
		if !a.fitsAlone(child, nil) {
			return a.innermostUnplaceable(child)
		}
	}
	return g
}

func (a diagnosis) fitsAlone(g *groupPods, within *fw.NodeSet) bool {
	defer a.cluster.RollBack(a.cluster.Mark())
	return a.placeGroup(g, within, done)
}

// comparedDomains is how many domains with some room, from the emptiest on, are compared for a message.
const comparedDomains = 32

func (a diagnosis) roomiestDomain(g *groupPods) (best *fw.NodeSet) {
	most, compared, sets := -1, 0, plan.PodSets(g.all)
	var counters []func(*fw.Node) int
	for _, set := range sets {
		counters = append(counters, a.placer.Ranker.SlotCounter(set.Shape, a.profile))
	}
	for domain := range a.domains(g, nil, true) {
		if domain == nil || len(domain.Nodes) == 0 {
			continue
		}
		fitting := 0
		for i, set := range sets {
			slots := 0
			for _, node := range domain.Nodes {
				slots += counters[i](node)
			}
			fitting += min(set.Count, slots)
		}
		if fitting > most || fitting == most && domain.Name < best.Name {
			best, most = domain, fitting
		}
		if compared += min(1, fitting); compared == comparedDomains {
			break
		}
	}
	return best
}

func (a diagnosis) countFitting(pods []*fw.Pod, within *fw.NodeSet) (placed int) {
	defer a.cluster.RollBack(a.cluster.Mark())
	for _, pod := range pods {
		if a.PlacePod(pod, within) {
			placed++
		}
	}
	return placed
}

// shortage says by how much a set of nodes falls short of the pods' total.
func shortage(table fw.Dimensions, pods []*fw.Pod, set *fw.NodeSet) string {
	largest := slices.MaxFunc(set.Nodes, func(a, b *fw.Node) int { return cmp.Compare(a.GPUMemoryMiB, b.GPUMemoryMiB) })
	for _, d := range table.Resources {
		short := 0.0
		for _, pod := range pods {
			short += float64(d.Need(pod.Shape, largest.GPUMemoryMiB))
		}
		for _, node := range set.Nodes {
			short -= float64(d.Free(node))
		}
		if short > 0 {
			return "lacks " + humanize.WithNoun(d, short)
		}
	}
	return "has the total, but not on nodes that can take these pods"
}

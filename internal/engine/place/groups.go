package place

import (
	"cmp"
	"iter"
	"math"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

// groupPods is the pods of a step that lie under one topology constraint.
type groupPods struct {
	group *fw.Group
	// all has every pod below the group, and own those with no narrower constraint.
	all, own []*fw.Pod
	children []*groupPods
}

// domainSearch is the part of an attempt that gives each constrained group a domain.
type domainSearch struct{ *Attempt }

// split returns the tree of the step's constraints.
func (a domainSearch) split() *groupPods {
	gang := a.Step.Gang
	byGroup := map[*fw.Group]*groupPods{gang.Root: {group: gang.Root}}
	var enter func(group *fw.Group, pod *fw.Pod) *groupPods
	enter = func(group *fw.Group, pod *fw.Pod) *groupPods {
		group = cmp.Or(a.placer.policies.InnermostConstrained(gang, group), gang.Root)
		g, known := byGroup[group]
		if !known {
			g = &groupPods{group: group}
			byGroup[group] = g
		}
		g.all = append(g.all, pod)
		if group == gang.Root {
			return g
		}
		parent := enter(group.Parent, pod)
		if !known {
			parent.children = append(parent.children, g)
		}
		return g
	}
	for _, pod := range a.Step.Pods {
		g := enter(pod.Group, pod)
		g.own = append(g.own, pod)
	}
	for _, g := range byGroup {
		// A large group has the fewest domains to choose from.
		slices.SortStableFunc(g.children, func(x, y *groupPods) int { return len(y.all) - len(x.all) })
	}
	return byGroup[gang.Root]
}

// Domains yields the widest sets of nodes that the step could be kept to, whether they have room or not.
func (a *Attempt) Domains() iter.Seq[*fw.NodeSet] {
	s := domainSearch{a}
	return s.domains(s.split(), nil, true)
}

// PlaceIn places the whole step inside one of its Domains, or changes nothing.
func (a *Attempt) PlaceIn(domain *fw.NodeSet) bool {
	s := domainSearch{a}
	return s.fill(s.split(), domain, done)
}

func done() bool { return true }

// placeGroup places a group in the first of its domains after which rest succeeds too, or changes nothing.
func (a domainSearch) placeGroup(g *groupPods, within *fw.NodeSet, rest func() bool) bool {
	for domain := range a.domains(g, within, a.MakeRoom != nil) {
		limited := a.placer.Ranker.Limited
		if a.fill(g, domain, rest) {
			return true
		}
		a.noteFull(domain, limited)
		// The domains of nested groups multiply, so only an innermost group may try all of its own for free.
		if len(g.children) > 0 && g.group.Parent != nil && !a.spendTrial() || a.backtracking && a.trials <= 0 {
			break
		}
	}
	return false
}

// fill places a group inside one domain and then calls rest, or changes nothing.
func (a domainSearch) fill(g *groupPods, domain *fw.NodeSet, rest func() bool) bool {
	if a.backtracking {
		return a.fillFrom(g, 0, domain, rest)
	}
	mark := a.cluster.Mark()
	failed := a.fillInOrder(g, g.children, domain)
	if failed == nil && rest() {
		return true
	}
	a.cluster.RollBack(mark)
	return failed != nil && a.rearrange(g, failed, domain, rest)
}

// fillInOrder gives each child its first domain with room, and then places the group's own
// pods. It returns the child that found none, or the group itself for its own pods, or nil.
func (a domainSearch) fillInOrder(g *groupPods, children []*groupPods, domain *fw.NodeSet) (failed *groupPods) {
	for _, child := range children {
		if child == g && !a.placePods(g.own, domain) || child != g && !a.placeGroup(child, domain, done) {
			return child
		}
	}
	if !slices.Contains(children, g) && !a.placePods(g.own, domain) {
		return g
	}
	return nil
}

// rearrange follows a part's failure beside its siblings, which may have taken the only room that suits it.
// Letting the part that fails go first mostly does. If not, it tries the siblings' other domains.
func (a domainSearch) rearrange(g, failed *groupPods, domain *fw.NodeSet, rest func() bool) bool {
	if len(g.children) == 0 || failed == g.children[0] || g.interchangeable() {
		return false
	}
	order, mark := append(slices.Clone(g.children), g), a.cluster.Mark()
	for tried := map[*groupPods]bool{}; !tried[failed] && a.spendTrial(); {
		tried[failed] = true
		order = slices.Insert(slices.DeleteFunc(order, func(other *groupPods) bool { return other == failed }), 0, failed)
		next := a.fillInOrder(g, order, domain)
		if next == nil && rest() {
			return true
		}
		a.cluster.RollBack(mark)
		if next == failed || next == nil {
			return false // It does not fit even by itself.
		}
		failed = next
	}
	if a.MakeRoom != nil {
		return false
	}
	a.backtracking = true
	defer func() { a.backtracking = false }()
	return a.fillFrom(g, 0, domain, rest)
}

// fillFrom is the depth-first search over the domains of a group's children, from one of them on.
func (a domainSearch) fillFrom(g *groupPods, child int, domain *fw.NodeSet, rest func() bool) bool {
	if child < len(g.children) {
		return a.placeGroup(g.children[child], domain, func() bool { return a.fillFrom(g, child+1, domain, rest) })
	}
	mark := a.cluster.Mark()
	if a.spendTrial() && a.placePods(g.own, domain) && rest() {
		return true
	}
	a.cluster.RollBack(mark)
	return false
}

// interchangeable reports whether a group has only children that are all alike, so that no other order does better.
func (g *groupPods) interchangeable() bool {
	first := g.children[0]
	return len(g.own) == 0 && plan.Uniform(g.all) && !slices.ContainsFunc(g.children, func(child *groupPods) bool {
		return len(child.all) != len(first.all) || len(child.children) > 0 || child.group.Active > 0 || child.group.Topology != first.group.Topology
	})
}

// domains has each Subsetter split every set of the one before.
func (a domainSearch) domains(g *groupPods, within *fw.NodeSet, crowded bool) iter.Seq[*fw.NodeSet] {
	policies, gang := a.placer.policies, a.Step.Gang
	sets := slices.Values([]*fw.NodeSet{within})
	if policies.InnermostConstrained(gang, g.group) != g.group {
		return sets
	}
	request := a.subsetRequest(g, crowded)
	for _, subsetter := range policies.Subsetters {
		if subsetter.Constrains(gang, g.group) {
			sets = splitEach(sets, subsetter, request)
		}
	}
	return sets
}

func splitEach(sets iter.Seq[*fw.NodeSet], subsetter fw.Subsetter, request fw.SubsetRequest) iter.Seq[*fw.NodeSet] {
	return func(yield func(*fw.NodeSet) bool) {
		for request.Within = range sets {
			for set := range subsetter.Subsets(request) {
				if !yield(set) {
					return
				}
			}
		}
	}
}

func (a domainSearch) subsetRequest(g *groupPods, crowded bool) fw.SubsetRequest {
	commonest := slices.MaxFunc(plan.PodSets(g.all), func(x, y plan.PodSet) int { return x.Count - y.Count })
	request := fw.SubsetRequest{Gang: a.Step.Gang, Group: g.group, Crowded: crowded, Failed: a.fullDomains, Alike: commonest.Count,
		Slots: a.placer.Ranker.SlotCounter(commonest.Shape, a.profile), SlotsKey: a.placer.Ranker.SlotsKey(commonest.Shape, a.profile)}
	table := a.cluster.Dimensions()
	request.Need = make([]float64, len(table))
	for dim, d := range table.Resources {
		if slices.Contains(a.placer.policies.Provided, d.Resource) {
			continue
		}
		for _, pod := range g.all {
			request.Need[dim] += float64(d.Need(pod.Shape, math.MaxInt64))
		}
	}
	return request
}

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

// split returns the tree of the step's constraints.
func (a *Attempt) split() *groupPods {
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
func (a *Attempt) Domains() iter.Seq[*fw.NodeSet] { return a.domains(a.split(), nil, true) }

// PlaceIn places the whole step inside one of its Domains, or changes nothing.
func (a *Attempt) PlaceIn(domain *fw.NodeSet) bool { return a.fill(a.split(), domain) }

// placeGroup places a group in the first of its domains that takes it, or changes nothing.
func (a *Attempt) placeGroup(g *groupPods, within *fw.NodeSet) bool {
	for domain := range a.domains(g, within, a.MakeRoom != nil) {
		if a.fill(g, domain) {
			return true
		}
	}
	return false
}

// fill places a group inside one domain, or changes nothing.
func (a *Attempt) fill(g *groupPods, domain *fw.NodeSet) bool {
	mark := a.cluster.Mark()
	unplaced := slices.ContainsFunc(g.children, func(child *groupPods) bool { return !a.placeGroup(child, domain) })
	if unplaced || !a.placePods(g.own, domain) {
		a.cluster.RollBack(mark)
		return false
	}
	return true
}

// domains has each Subsetter split every set of the one before.
func (a *Attempt) domains(g *groupPods, within *fw.NodeSet, crowded bool) iter.Seq[*fw.NodeSet] {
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

func (a *Attempt) subsetRequest(g *groupPods, crowded bool) fw.SubsetRequest {
	commonest := slices.MaxFunc(plan.PodSets(g.all), func(x, y plan.PodSet) int { return x.Count - y.Count })
	request := fw.SubsetRequest{Gang: a.Step.Gang, Group: g.group, Crowded: crowded, Alike: commonest.Count,
		Slots: func(node *fw.Node) int { return a.placer.Ranker.Slots(commonest.Shape, a.profile, node) }}
	for _, pod := range g.all {
		if !slices.Contains(a.placer.policies.Provided, fw.GPU) {
			request.Need[fw.DimGPU] += float64(pod.Shape.GPUShare(math.MaxInt64))
		}
		request.Need[fw.DimCPU] += float64(pod.Shape.Requests.CPU)
		request.Need[fw.DimMemory] += float64(pod.Shape.Requests.Memory)
	}
	return request
}

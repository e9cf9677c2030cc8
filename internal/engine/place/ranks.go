package place

import (
	"cmp"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
	"github.com/berth-scheduler/berth/internal/engine/rank"
)

// OrderRanks has the alike pods of a placed step swap places, so that each domain and each node gets a run of consecutive ranks.
func (p *Placer) OrderRanks(step *fw.Step) {
	if len(step.Pods) < 3 || !slices.ContainsFunc(step.Pods, func(pod *fw.Pod) bool { return pod.Rank != 0 }) ||
		slices.ContainsFunc(step.Pods, func(pod *fw.Pod) bool { return pod.Bounds != nil }) {
		return
	}
	places := p.placesByRank(step)
	if len(places) == 0 {
		return
	}
	if p.policies.Examined(step.Pods...) || slices.ContainsFunc(step.Pods, func(pod *fw.Pod) bool { return pod.Zones != nil }) {
		p.placeAgain(step, places)
		return
	}
	for _, pod := range step.Pods {
		if at, moves := places[pod]; moves {
			p.cluster.Move(pod, at)
		}
	}
}

// placesByRank returns the new places of the pods that get one.
func (p *Placer) placesByRank(step *fw.Step) map[*fw.Pod]fw.Position {
	type swappable struct {
		group *fw.Group
		shape string
		later bool
	}
	sets := map[swappable][]*fw.Pod{}
	for _, pod := range step.Pods {
		if pod.Rank != 0 {
			key := swappable{p.policies.InnermostConstrained(step.Gang, pod.Group), pod.Shape.Key, pod.Later}
			sets[key] = append(sets[key], pod)
		}
	}
	places := map[*fw.Pod]fw.Position{}
	for key, pods := range sets {
		hierarchy := p.cluster.Hierarchy
		if key.group != nil && key.group.Topology != nil && (hierarchy == nil || len(key.group.Topology.Levels) > 1) {
			hierarchy = key.group.Topology
		}
		slices.SortStableFunc(pods, func(a, b *fw.Pod) int { return cmp.Compare(a.Rank, b.Rank) })
		for i, at := range byDomain(pods, hierarchy) {
			if at.Node != pods[i].Node || at.State != pods[i].State || !slices.Equal(at.GPUs, pods[i].GPUs) {
				places[pods[i]] = at
			}
		}
	}
	return places
}

// byDomain returns the pods' places with those of each domain together. Domains keep the order in which they first appear.
func byDomain(pods []*fw.Pod, hierarchy *fw.Constraint) []fw.Position {
	type domain struct {
		parent int
		name   string
	}
	numbers, keys, places := map[domain]int{}, map[*fw.Node][]int{}, make([]fw.Position, len(pods))
	for i, pod := range pods {
		if places[i] = pod.Position; keys[pod.Node] != nil {
			continue
		}
		var path []string
		if hierarchy != nil {
			path, _ = hierarchy.Path(pod.Node)
		}
		parent := 0
		for _, name := range append(path, "node "+pod.Node.Name) {
			d := domain{parent, name}
			numbers[d] = cmp.Or(numbers[d], len(numbers)+1)
			parent, keys[pod.Node] = numbers[d], append(keys[pod.Node], numbers[d])
		}
	}
	slices.SortStableFunc(places, func(a, b fw.Position) int { return slices.Compare(keys[a.Node], keys[b.Node]) })
	return places
}

// placeAgain is for pods whose own rules may not allow a swap. If they do not, it changes nothing.
func (p *Placer) placeAgain(step *fw.Step, places map[*fw.Pod]fw.Position) {
	request := Request{Step: step, Pinned: map[*fw.Pod]*fw.Node{}, GPUs: map[*fw.Pod][]int{}, IgnoreReservations: true, Budget: 1}
	mark, promised := p.cluster.Mark(), step.Gang.Root.Promised
	for _, pod := range step.Pods {
		at, moves := places[pod]
		if !moves {
			at = pod.Position
		}
		request.Pinned[pod], request.GPUs[pod] = at.Node, at.GPUs
		if pod.Later {
			p.cluster.Move(pod, fw.Position{})
		} else {
			p.cluster.Move(pod, fw.Position{State: fw.Waiting})
		}
	}
	a := p.Attempt(request)
	a.anywhere = true // Pods swap only inside the domain that they share.
	if !a.Place() || step.Gang.Root.Promised > promised {
		p.cluster.RollBack(mark)
	}
}

// spareIdleDomains returns a node that is as good as the best one, and leaves more of an idle rack or zone whole.
func (a *Attempt) spareIdleDomains(pod *fw.Pod, profile *policyset.Profile, best rank.Candidate) rank.Candidate {
	if a.cluster.Hierarchy == nil || !pod.Shape.WantsGPU() {
		return best
	}
	for _, subsetter := range a.placer.policies.Subsetters {
		domains, knows := subsetter.(policyset.Domains)
		if !knows {
			continue
		}
		for node := range domains.Sparing(a.cluster.Hierarchy, best.Node) {
			if a.placer.Ranker.Rate(pod.Shape, profile, node) == best.Rating && a.access(pod, node) == Open && a.placer.Ranker.Overdraft(pod.Shape, profile, node, best.Fit).Limit == nil {
				return rank.Candidate{Rating: best.Rating, Node: node}
			}
		}
	}
	return best
}

package evict

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

// maxNodeSteps bounds the sets of victims that are tried on one node.
const maxNodeSteps = 256

// nodeSearch looks for the cheapest victims on one node. Unlike an estimate it
// evicts for real, and asks every filter.
type nodeSearch struct {
	scenario *scenario
	finder   *candidates
	budget   *budget
	attempt  *place.Attempt
	pod      *fw.Pod
	node     *fw.Node

	candidates []candidate
	// remedy is the way in which a filter's refusal is being ended, if any.
	remedy []fw.Gap
	// depth is how many units the scenario had before.
	depth, steps int

	// units are the best so far, and least their cost.
	units []*unit
	least cost
}

// run reports whether some of the candidates make room. It changes nothing.
func (n *nodeSearch) run() bool {
	s := n.scenario
	candidates := slices.DeleteFunc(n.finder.on(n.node), func(c candidate) bool { return s.stuck[c.pod] })
	n.candidates, n.depth, n.steps = candidates, len(s.taken), maxNodeSteps
	// A rule that looks at the whole cluster is costly to ask, so bound first and try less.
	if !s.plain {
		n.steps /= 8
		n.startWith(candidates)
		if n.units == nil && !s.policies.DependsOnPods(n.pod) && n.canTakeAll() {
			return false
		}
	}
	steps := n.steps
	for _, n.remedy = range remediesOf(s.policies.ProfileOf(n.pod.Gang).Refusal(n.pod.Shape, n.node)) {
		n.steps = steps
		if n.remedy != nil {
			guess, _ := n.gaps().cheapest(candidates)
			n.startWith(guess)
		}
		n.descend(0)
	}
	n.remedy = nil
	// Sharers free a GPU only together, which taking them in order would seldom do.
	for gpu, held := range n.node.Soon.Shares {
		if held > 0 && n.pod.Shape.WantsGPU() {
			n.steps = max(n.steps, maxNodeSteps/8)
			n.startWith(slices.DeleteFunc(slices.Clone(candidates), func(c candidate) bool { return !slices.Contains(c.pod.GPUs, gpu) }))
		}
	}
	return n.units != nil
}

func (n *nodeSearch) canTakeAll() bool {
	s := n.scenario
	defer s.cluster.RollBack(s.cluster.Mark())
	return !slices.ContainsFunc(n.candidates, func(c candidate) bool { return c.pod.State.Active() && !s.takePod(c.pod) })
}

// startWith takes the given candidates, and more if those do not do.
func (n *nodeSearch) startWith(some []candidate) {
	s := n.scenario
	defer s.cluster.RollBack(s.cluster.Mark())
	for _, c := range some {
		s.takePod(c.pod)
	}
	if len(s.taken) > n.depth && n.cheaper() && !n.suffices() {
		n.descend(0)
	}
}

// gaps returns what the victims so far leave open.
func (n *nodeSearch) gaps() gaps {
	open := n.scenario.gapsOn(n.node, n.pod.Shape)
	for _, g := range n.remedy {
		for _, c := range n.candidates {
			if !c.pod.State.Active() {
				g.Amount -= g.Held[c.pod]
			}
		}
		if g.Amount > 0 {
			open = append(open, gap{Gap: g})
		}
	}
	return open
}

// descend tries the sets that extend the present one by candidates from an index on.
func (n *nodeSearch) descend(from int) {
	gaps := n.gaps()
	if len(gaps) == 0 {
		// Something other than room is in the way, which is most often a single pod.
		for _, c := range n.candidates[from:] {
			n.extend(c, func() {})
		}
	}
	var previous *candidate
	for i := from; i < len(n.candidates) && gaps.closedBy(n.candidates[i:]); i++ {
		c := n.candidates[i]
		if !c.pod.State.Active() || !gaps.narrowedBy(c.pod) || len(gaps) > 0 && previous != nil && previous.cost == c.cost && n.interchangeable(previous.pod, c.pod) {
			continue
		}
		if n.extend(c, func() { n.descendPast(i) }) {
			previous = &n.candidates[i]
		}
	}
}

// descendPast goes on after a candidate that has been taken. If that was its gang's last surplus, the others lose their place in the order.
func (n *nodeSearch) descendPast(taken int) {
	gang, rest := n.candidates[taken].pod.Gang, n.candidates[taken+1:]
	outdated := func(c candidate) bool {
		return c.pod.Gang == gang && c.with == nil && c.pod.State.Active() && plan.GoesWith(c.pod) != nil
	}
	if slices.ContainsFunc(rest, outdated) {
		defer copy(rest, slices.Clone(rest))
		for i, c := range rest {
			if !outdated(c) {
				continue
			}
			if fresh, allowed := n.finder.of(c.pod); allowed {
				rest[i] = fresh
			}
		}
		slices.SortStableFunc(rest, n.finder.compare)
	}
	n.descend(taken + 1)
}

// extend adds a victim, calls further if the pod does not fit yet, and takes the victim out again.
func (n *nodeSearch) extend(c candidate, further func()) (taken bool) {
	if n.steps <= 0 || n.budget.spent() || n.scenario.stuck[c.pod] || n.units != nil && c.with == nil && n.cost().plus(c.cost).compare(n.least) >= 0 {
		return false
	}
	n.steps--
	s := n.scenario
	defer s.cluster.RollBack(s.cluster.Mark())
	taken = s.takePod(c.pod)
	if taken && n.cheaper() && !n.suffices() {
		further()
	}
	return taken
}

// interchangeable reports whether evicting one pod or the other frees the same room under the same rules.
func (n *nodeSearch) interchangeable(a, b *fw.Pod) bool {
	return a.Shape == b.Shape && a.State == b.State && slices.Equal(a.GPUs, b.GPUs) &&
		!slices.ContainsFunc(n.remedy, func(g fw.Gap) bool { return g.Held[a] != g.Held[b] }) &&
		(a.Group == b.Group || len(a.Gang.Pods)+len(b.Gang.Pods) == 2 && a.Gang.Queue == b.Gang.Queue) && a.Priority() == b.Priority() && a.Later == b.Later
}

// cost is that of the victims on this node so far.
func (n *nodeSearch) cost() cost {
	total := noCost
	for _, u := range n.scenario.taken[n.depth:] {
		total = total.plus(u.cost)
	}
	return total
}

func (n *nodeSearch) cheaper() bool { return n.units == nil || n.cost().compare(n.least) < 0 }

// suffices reports whether the pod fits now, so that more victims would not help.
// It keeps these as the best, unless they must move and cannot.
func (n *nodeSearch) suffices() bool {
	s := n.scenario
	defer s.cluster.RollBack(s.cluster.Mark())
	if !s.moves() && !n.attempt.Accepts(n.pod, n.node) || s.moves() && !n.attempt.PlacePod(n.pod, place.Only(n.node)) {
		return false
	}
	if _, ok := s.relocate(s.taken); !ok {
		n.budget.trials++ // Placing the victims is the costly part, so it must come out of the budget.
		return true
	}
	n.units, n.least = slices.Clone(s.taken[n.depth:]), n.cost()
	return true
}

package evict

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

// countedStep is the size from which counting slots is cheaper than placing the step again.
const countedStep = 16

// trimmer puts back the victims that a scenario can do without.
type trimmer struct {
	scenario *scenario
	units    []*unit
	places   []placement
	back     map[*unit]bool
	// out counts each gang's units that are still evicted.
	out map[*fw.Gang]int
	// slots, for a large step, is how many pods of each of its sets the cluster could take.
	sets  []plan.PodSet
	slots []int
}

// trim returns the units without which the step does not fit, and the places that
// go with them. The step must be unplaced.
func trim(s *scenario, units []*unit, places []placement) ([]*unit, []placement) {
	if len(units) == 1 {
		return units, places
	}
	t := &trimmer{scenario: s, units: units, places: places, back: map[*unit]bool{}, out: map[*fw.Gang]int{}}
	for _, u := range units {
		t.out[u.Gang]++
	}
	if len(s.step.Pods) >= countedStep {
		t.sets = plan.PodSets(s.step.Pods)
		t.slots = t.slotsOn(s.cluster.Nodes())
	}
	// One unit's return can make another spare if they share a gang, a limit or a rule.
	entangled := len(t.out) < len(units) || !s.plain || s.moves()
	for before := -1; before < 0 || entangled && before < len(t.back); {
		before = len(t.back)
		dearestFirst := t.kept()
		slices.Reverse(dearestFirst)
		slices.SortStableFunc(dearestFirst, func(a, b *unit) int { return b.cost.compare(a.cost) })
		t.putBackByHalves(dearestFirst)
	}
	return t.kept(), t.places
}

func (t *trimmer) kept() []*unit {
	return slices.DeleteFunc(slices.Clone(t.units), func(u *unit) bool { return t.back[u] })
}

// putBackByHalves tries the units all at once and then by halves, so that many spare ones cost few trials.
func (t *trimmer) putBackByHalves(units []*unit) {
	if len(units) == 0 || len(units)+len(t.back) < len(t.units) && t.putBack(units) || len(units) == 1 {
		return
	}
	t.putBackByHalves(units[:len(units)/2])
	t.putBackByHalves(units[len(units)/2:])
}

// putBack does so if the step still fits then.
func (t *trimmer) putBack(units []*unit) bool {
	c := t.scenario.cluster
	mark := c.Mark()
	nodes := t.nodesOf(units)
	before := t.slotsOn(nodes)
	for _, u := range units {
		t.back[u] = true
		t.out[u.Gang]--
		for i, pod := range u.Pods {
			c.Move(pod, u.From[i])
		}
	}
	left := t.slotsOn(nodes)
	possible := !slices.ContainsFunc(units, t.leftBelowMinimum)
	for i, set := range t.sets {
		left[i] += t.slots[i] - before[i]
		possible = possible && left[i] >= set.Count
	}
	if possible {
		var moving []*unit
		if t.scenario.moves() {
			moving = t.kept()
		}
		if places, ok := t.scenario.findPlaces(moving); ok {
			t.places, t.slots = places, left
			return true
		}
	}
	c.RollBack(mark)
	for _, u := range units {
		delete(t.back, u)
		t.out[u.Gang]++
	}
	return false
}

// leftBelowMinimum reports whether a unit would come back to a group that lacks its other pods, or its leader.
func (t *trimmer) leftBelowMinimum(u *unit) bool {
	if t.out[u.Gang] == 0 {
		return false
	}
	for _, pod := range u.Pods {
		for g := pod.Group; g != nil; g = g.Parent {
			if !g.SatisfiedBy(plan.CounterFor(pod.State)) {
				return true
			}
		}
	}
	return slices.ContainsFunc(t.units, func(o *unit) bool {
		return o.Gang == u.Gang && !t.back[o] && slices.ContainsFunc(o.Pods, func(pod *fw.Pod) bool { return pod.Leader })
	})
}

func (t *trimmer) nodesOf(units []*unit) (nodes []*fw.Node) {
	if t.sets == nil {
		return nil
	}
	for _, u := range units {
		for _, from := range u.From {
			nodes = append(nodes, from.Node)
		}
	}
	slices.SortFunc(nodes, func(a, b *fw.Node) int { return int(a.ID - b.ID) })
	return slices.Compact(nodes)
}

func (t *trimmer) slotsOn(nodes []*fw.Node) (slots []int) {
	s := t.scenario
	for _, set := range t.sets {
		slots = append(slots, s.placer.Ranker.Slots(set.Shape, s.policies.ProfileOf(s.step.Gang), nodes...))
	}
	return slots
}

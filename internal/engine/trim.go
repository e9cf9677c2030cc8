package engine

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// countedStep is the size from which counting slots is cheaper than placing the step again.
const countedStep = 16

// trimmer puts back the victims that a scenario can do without.
type trimmer struct {
	*search
	units []*unit
	back  map[*unit]bool
	// out counts each gang's units that are still evicted.
	out   map[*fw.Gang]int
	seats *[]seat
	// slots, for a large step, is how many pods of each shape the cluster could take.
	needs []need
	slots []int
}

// trim returns the units without which the step does not fit, and updates the
// seats to match. The step must be unplaced.
func (s *search) trim(units []*unit, seats *[]seat) []*unit {
	if len(units) == 1 {
		return units
	}
	t := &trimmer{search: s, units: units, back: map[*unit]bool{}, out: map[*fw.Gang]int{}, seats: seats}
	for _, u := range units {
		t.out[u.Gang]++
	}
	if len(s.step.Pods) >= countedStep {
		t.needs = needsOf(s.step.Pods)
		t.slots = t.slotsOn(s.e.c.Nodes())
	}
	// One unit's return can make another spare if they share a gang, a limit or a rule.
	entangled := len(t.out) < len(units) || !s.plain || s.claim.Action == fw.Consolidate
	for before := -1; before < 0 || entangled && before < len(t.back); {
		before = len(t.back)
		worstFirst := t.kept()
		slices.Reverse(worstFirst)
		slices.SortStableFunc(worstFirst, func(a, b *unit) int { return b.harm.compare(a.harm) })
		t.putBack(worstFirst)
	}
	return t.kept()
}

func (t *trimmer) kept() []*unit {
	return slices.DeleteFunc(slices.Clone(t.units), func(u *unit) bool { return t.back[u] })
}

// putBack tries the units all at once and then by halves, so that many spare ones cost few trials.
func (t *trimmer) putBack(units []*unit) {
	if len(units) == 0 || len(units)+len(t.back) < len(t.units) && t.spare(units) || len(units) == 1 {
		return
	}
	t.putBack(units[:len(units)/2])
	t.putBack(units[len(units)/2:])
}

// spare puts the units back if the step still fits then.
func (t *trimmer) spare(units []*unit) (spare bool) {
	c := t.e.c
	mark := c.Mark()
	nodes := t.nodesOf(units)
	before := t.slotsOn(nodes)
	for _, u := range units {
		t.back[u] = true
		t.out[u.Gang]--
		for i, pod := range u.Pods {
			c.Move(pod, u.from[i])
		}
	}
	left := t.slotsOn(nodes)
	spare = !slices.ContainsFunc(units, t.leftBelowMinimum)
	for i, n := range t.needs {
		left[i] += t.slots[i] - before[i]
		spare = spare && left[i] >= n.count
	}
	if spare {
		var moving []*unit
		if t.claim.Action == fw.Consolidate {
			moving = t.kept()
		}
		if seats, ok := t.settle(moving); ok {
			*t.seats, t.slots = seats, left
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
	return t.out[u.Gang] > 0 && slices.ContainsFunc(u.Pods, func(pod *fw.Pod) bool {
		for g := pod.Group; g != nil; g = g.Parent {
			if !g.Satisfied() {
				return true
			}
		}
		return slices.ContainsFunc(t.units, func(o *unit) bool {
			return o.Gang == u.Gang && !t.back[o] && slices.ContainsFunc(o.Pods, func(pod *fw.Pod) bool { return pod.Leader })
		})
	})
}

func (t *trimmer) nodesOf(units []*unit) (nodes []*fw.Node) {
	if t.needs == nil {
		return nil
	}
	for _, u := range units {
		for _, from := range u.from {
			nodes = append(nodes, from.Node)
		}
	}
	slices.SortFunc(nodes, func(a, b *fw.Node) int { return int(a.ID - b.ID) })
	return slices.Compact(nodes)
}

func (t *trimmer) slotsOn(nodes []*fw.Node) (slots []int) {
	for _, n := range t.needs {
		slots = append(slots, t.e.attempt(t.step).slotsIn(n.shape, &fw.NodeSet{Nodes: nodes}))
	}
	return slots
}

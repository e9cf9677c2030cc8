package engine

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

const (
	// maxQuotes is how many nodes are priced exactly for one pod when estimates prove too low.
	maxQuotes = 16
	// maxClearingSteps bounds the sets of victims that are tried on one node.
	maxClearingSteps = 256
)

// MakeRoom implements framework.Search.
func (s *search) MakeRoom(within *fw.NodeSet) (*fw.Node, bool) {
	for _, n := range needsOf(s.step.Pods) {
		s.offersFor(n.shape) // Estimates must not be made while a scenario has used up what may be taken.
	}
	a, seated := s.e.attempt(s.step), 0
	a.seat = func(pod *fw.Pod, set *fw.NodeSet) bool {
		if !s.seat(a, pod, set) {
			return false
		}
		seated++
		s.mostSeated = max(s.mostSeated, seated)
		s.e.c.OnRollBack(func() { seated-- })
		return true
	}
	s.lastSeat = nil
	if !a.fill(s.e.split(s.step), within) {
		s.trials++
		return nil, false
	}
	return s.lastSeat, true
}

// seat places a pod, after the least harmful evictions on any one node if it needs them.
func (s *search) seat(a *attempt, pod *fw.Pod, within *fw.NodeSet) bool {
	if a.place(pod, within) {
		return true
	}
	o, within := s.offersFor(pod.Shape), s.e.narrow(pod, within)
	var best *clearing
	var quoted []*offer
	for quotes := 0; quotes < maxQuotes && !s.Spent(); {
		next := o.best(within)
		if next == nil || best != nil && best.least.compare(next.harm) <= 0 {
			break
		}
		if s.revise(o, next, pod.Shape) {
			continue
		}
		quoted = append(quoted, next)
		o.set(&offer{node: next.node, version: next.version})
		if s.avoided[next.node] {
			continue
		}
		c := &clearing{search: s, attempt: a, pod: pod, node: next.node}
		if !c.find() {
			s.trials++
		} else if quotes++; best == nil || c.least.compare(best.least) < 0 {
			best = c
		}
	}
	for _, offer := range quoted {
		o.set(offer)
	}
	if best == nil {
		return false
	}
	s.lastSeat = best.node
	return s.takeAll(best.units) && a.place(pod, &fw.NodeSet{Nodes: []*fw.Node{best.node}})
}

// revise replaces an offer that evictions elsewhere have made worse, as by using up a budget.
func (s *search) revise(o *offers, old *offer, shape *fw.Shape) bool {
	fresh := s.estimate(shape, old.node)
	if fresh.lead != nil && fresh.harm.compare(old.harm) <= 0 {
		return false
	}
	if o.set(fresh); len(s.taken) > 0 {
		s.e.c.OnRollBack(func() { o.set(old) })
	}
	return true
}

// clearing is the search for the least harmful victims on one node. Unlike an
// offer it evicts for real and asks every filter.
type clearing struct {
	*search
	attempt *attempt
	pod     *fw.Pod
	node    *fw.Node
	victims []victim
	// remedy is the way in which a filter's refusal is being ended, if any.
	remedy []fw.Gap
	// depth is how many units the scenario had before.
	depth, steps int

	units []*unit
	least harm
}

func (c *clearing) find() bool {
	c.depth, c.steps = len(c.taken), maxClearingSteps
	c.victims = c.victimsOn(c.node, func(*fw.Pod) bool { return true })
	// A rule that looks at the whole cluster is costly to ask, so bound first and try less.
	if !c.plain {
		c.steps /= 8
		if c.attemptWith(c.victims); c.units == nil && !drawnToPods(c.pod) && !c.anyForbidden() {
			return false
		}
	}
	steps := c.steps
	for _, c.remedy = range remediesOf(c.attempt.profile.refusal(c.pod.Shape, c.node)) {
		if c.steps = steps; c.remedy != nil {
			guess, _ := c.gaps().cheapest(c.victims)
			c.attemptWith(guess)
		}
		c.descend(0)
	}
	c.remedy = nil
	// Sharers free a GPU only together, which taking them in order would seldom do.
	for gpu, held := range c.node.Soon.Shares {
		if held > 0 && c.pod.Shape.WantsGPU() {
			c.steps = max(c.steps, maxClearingSteps/8)
			c.attemptWith(slices.DeleteFunc(slices.Clone(c.victims), func(v victim) bool { return !slices.Contains(v.pod.GPUs, gpu) }))
		}
	}
	return c.units != nil
}

// anyForbidden reports whether the victims cannot all be taken together.
func (c *clearing) anyForbidden() bool {
	defer c.e.c.RollBack(c.e.c.Mark())
	return slices.ContainsFunc(c.victims, func(v victim) bool { return v.pod.State.Active() && !c.Take(v.pod) })
}

// attemptWith takes the given victims, and more if those do not do.
func (c *clearing) attemptWith(victims []victim) {
	defer c.e.c.RollBack(c.e.c.Mark())
	for _, v := range victims {
		c.Take(v.pod)
	}
	if len(c.taken) > c.depth && c.cheaper() && !c.suffices() {
		c.descend(0)
	}
}

// gaps returns what the victims so far leave open.
func (c *clearing) gaps() gaps {
	open := c.e.gaps(c.pod.Shape, c.node)
	for _, g := range c.remedy {
		for _, v := range c.victims {
			if !v.pod.State.Active() {
				g.Amount -= g.Held[v.pod]
			}
		}
		if g.Amount > 0 {
			open = append(open, gap{Gap: g})
		}
	}
	return open
}

// descend tries the sets that extend the present one by victims from index from on.
func (c *clearing) descend(from int) {
	gaps := c.gaps()
	if len(gaps) == 0 {
		// Something other than room is in the way, which is most often a single pod.
		for _, v := range c.victims[from:] {
			c.extend(v, func() {})
		}
	}
	var previous *fw.Pod
	for i := from; i < len(c.victims) && gaps.closedBy(c.victims[i:]); i++ {
		v := c.victims[i]
		if v.pod.State.Active() && gaps.narrowedBy(v.pod) && (len(gaps) == 0 || !c.twins(previous, v.pod)) && c.extend(v, func() { c.descend(i + 1) }) {
			previous = v.pod
		}
	}
}

// extend adds a victim, calls further if the pod does not fit yet, and takes it out again.
func (c *clearing) extend(v victim, further func()) (taken bool) {
	if c.steps <= 0 || c.Spent() || c.units != nil && c.spent().plus(v.harm).compare(c.least) >= 0 && v.with == nil {
		return false
	}
	c.steps--
	defer c.e.c.RollBack(c.e.c.Mark())
	if taken = c.Take(v.pod); taken && c.cheaper() && !c.suffices() {
		further()
	}
	return taken
}

// twins reports whether evicting one pod or the other frees the same room at the same harm.
func (c *clearing) twins(a, b *fw.Pod) bool {
	return a != nil && a.Shape == b.Shape && a.State == b.State && slices.Equal(a.GPUs, b.GPUs) &&
		!slices.ContainsFunc(c.remedy, func(g fw.Gap) bool { return g.Held[a] != g.Held[b] }) &&
		(a.Group == b.Group || len(a.Gang.Pods)+len(b.Gang.Pods) == 2 && a.Gang.Queue == b.Gang.Queue && a.Gang.Priority == b.Gang.Priority)
}

func (c *clearing) spent() harm {
	h := noHarm
	for _, u := range c.taken[c.depth:] {
		h = h.plus(u.harm)
	}
	return h
}

func (c *clearing) cheaper() bool { return c.units == nil || c.spent().compare(c.least) < 0 }

// suffices reports whether the pod fits now, so that more victims would not help.
// It keeps these as the best, unless they must move and cannot.
func (c *clearing) suffices() bool {
	defer c.e.c.RollBack(c.e.c.Mark())
	chosen := c.attempt.choose(c.pod, &fw.NodeSet{Nodes: []*fw.Node{c.node}}, 1)
	if len(chosen) == 0 {
		return false
	}
	if c.claim.Action == fw.Consolidate {
		c.attempt.put(c.pod, chosen[0])
		if _, ok := c.relocate(c.taken); !ok {
			c.trials++ // Placing the victims is the costly part, so it must come out of the budget.
			return true
		}
	}
	c.units, c.least = slices.Clone(c.taken[c.depth:]), c.spent()
	return true
}

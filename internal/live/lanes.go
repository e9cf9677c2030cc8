package live

import "slices"

// lanes keep the binds of each node's NUMA-aligned pods in the order in which
// they were placed, since a kubelet gives each pod the lowest zone that is free when it arrives.
type lanes struct {
	byNode map[string][]*bind
	// parked steps are ready, but behind one that is not. To begin them would leave gangs half bound.
	parked []bindStep
}

func (l *lanes) join(one *bind) {
	node := one.binding.Target.Name
	one.inLane, l.byNode[node] = true, append(l.byNode[node], one)
}

// leads reports whether nothing is ahead of a bind.
func (l *lanes) leads(one *bind) bool {
	return !one.inLane || l.byNode[one.binding.Target.Name][0] == one
}

// leave returns the bind that is to be sent now, if there is one.
func (l *lanes) leave(one *bind) (next *bind) {
	if !one.inLane {
		return nil
	}
	node, led := one.binding.Target.Name, l.leads(one)
	lane := slices.DeleteFunc(l.byNode[node], func(other *bind) bool { return other == one })
	if one.inLane, l.byNode[node] = false, lane; len(lane) == 0 {
		delete(l.byNode, node)
	} else if led && lane[0].released {
		return lane[0]
	}
	return nil
}

func (l *lanes) blocks(step bindStep) bool {
	return slices.ContainsFunc(step, func(one *bind) bool {
		if !one.inLane {
			return false
		}
		lane := l.byNode[one.binding.Target.Name]
		return slices.ContainsFunc(lane[:slices.Index(lane, one)], func(ahead *bind) bool { return !ahead.released && !slices.Contains(step, ahead) })
	})
}

// park keeps a step that must wait for an earlier one, and reports whether it did.
func (l *lanes) park(step bindStep) bool {
	blocked := l.blocks(step)
	if blocked {
		l.parked = append(l.parked, step)
	}
	return blocked
}

// unpark returns a step that need wait no longer, or nil.
func (l *lanes) unpark() bindStep {
	for i, step := range l.parked {
		if !l.blocks(step) {
			l.parked = slices.Delete(l.parked, i, i+1)
			return step
		}
	}
	return nil
}

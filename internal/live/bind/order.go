package bind

import "slices"

// nodeOrder has, for each node, the unfinished binds of its InOrder pods. Only the first of them may be sent.
type nodeOrder map[string][]*bind

func (o nodeOrder) add(one *bind) {
	if one.InOrder {
		o[one.Node] = append(o[one.Node], one)
	}
}

// maySend reports whether no other bind must go before this one.
func (o nodeOrder) maySend(one *bind) bool { return !one.InOrder || o[one.Node][0] == one }

// remove returns the bind that is to be sent now, or nil.
func (o nodeOrder) remove(one *bind) (next *bind) {
	if !one.InOrder {
		return nil
	}
	i := slices.Index(o[one.Node], one)
	rest := slices.Delete(o[one.Node], i, i+1)
	if len(rest) == 0 {
		delete(o, one.Node)
		return nil
	}
	o[one.Node] = rest
	if i == 0 && rest[0].step.started {
		return rest[0]
	}
	return nil
}

// nextToStart returns the earliest step on a node that has not started, or nil.
func (o nodeOrder) nextToStart(node string) *step {
	for _, one := range o[node] {
		if !one.step.started {
			return one.step
		}
	}
	return nil
}

// blocks reports whether a step is behind one that has not started. To start it could leave its gang half bound for long.
func (o nodeOrder) blocks(s *step) bool {
	return slices.ContainsFunc(s.binds, func(one *bind) bool { return one.InOrder && o.nextToStart(one.Node) != s })
}

package framework

import "math"

// OwnPriority is that of the pod's own class, where a gang's pods differ, and else the gang's. The pod must be berth's.
func (p *Pod) OwnPriority() int32 {
	if p.Gang.OwnPriorities != nil {
		if own, differs := p.Gang.OwnPriorities[p.Name]; differs {
			return own
		}
	}
	return p.Gang.Priority
}

// Priority is that at which one of berth's pods claims and yields.
func (p *Pod) Priority() int32 {
	if p.Gang.ClaimsByPod {
		return p.OwnPriority()
	}
	return p.Gang.Priority
}

// Priority is the highest of the step's pods.
func (s *Step) Priority() int32 { return s.Gang.highest(s.Pods, anyState) }

// Priority is the highest of the evicted pods.
func (e *Eviction) Priority() int32 { return e.Gang.highest(e.Pods, anyState) }

// WaitingPriority is the highest of the pods that wait.
func (g *Gang) WaitingPriority() int32 {
	return g.highest(g.Pods, func(s State) bool { return s == Waiting })
}

func anyState(State) bool { return true }

func (g *Gang) highest(pods []*Pod, counts func(State) bool) int32 {
	if !g.ClaimsByPod {
		return g.Priority
	}
	highest, some := int32(math.MinInt32), false
	for _, pod := range pods {
		if counts(pod.State) {
			highest, some = max(highest, pod.OwnPriority()), true
		}
	}
	if !some {
		return g.Priority
	}
	return highest
}

// Outranks reports whether a step is above some pods of its queue, which are of a gang and have a priority. In the
// implicit queue, which all namespaces share, a priority that is only named counts in its own namespace alone.
func (s *Step) Outranks(gang *Gang, priority int32) bool {
	if own := s.Gang; own.Queue.Implicit && own.Namespace != gang.Namespace && own.Queue.NamedPriorities {
		return own.unnamed(s.Priority()) > gang.unnamed(priority)
	}
	return s.Priority() > priority
}

func (g *Gang) unnamed(priority int32) int32 {
	if g.Priority == g.PodPriority {
		return priority
	}
	return g.PodPriority
}

// Rank is the priority by which a gang stands in its queue's line.
func (g *Gang) Rank() int64 {
	if len(g.Queue.Raised) == 0 {
		return int64(g.WaitingPriority())
	}
	return int64(g.WaitingPriority()) - g.Queue.Raised[g.Namespace]
}

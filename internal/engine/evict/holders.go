package evict

import (
	"math"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

// holder is the pods of one node that would go together, at a cost that no claim undercuts.
type holder struct {
	pods []*fw.Pod
	cost cost
	// These are copies, so that a pass over all holders reads no pod. priority is the lowest of the pods'.
	queue     int
	priority  int32
	forfeited bool
}

// holders knows who could be evicted from each node outside any scenario, whoever claims.
type holders struct {
	*tools
	byNode []nodeHolders
	// changes lists the nodes in the order in which their holders were replaced.
	changes []fw.NodeID
	cursor  fw.Cursor
	// outdated are nodes on which costs may have fallen with no change to the node itself.
	outdated []*fw.Node
	measured map[*fw.Group]measuredGroup
}

// measuredGroup is the eviction of a whole group, which holds while its gang and its owner keep their counts.
type measuredGroup struct {
	*plan.Measured
	as standing
}

type standing struct{ active, promised, placed, failing, ready int }

func (h *holders) measure(gang *fw.Gang, group *fw.Group) *plan.Measured {
	now := standing{active: gang.Root.Active, promised: gang.Root.Promised, placed: gang.Root.Placed}
	if owner := gang.Pods[0].Owner; owner != nil {
		now.failing, now.ready = owner.Failing, owner.Ready
	}
	known := h.measured[group]
	// Only a gang that runs in full is sure to have the same pods as before.
	if h.disableCaches || known.Measured == nil || known.as != now || len(known.Pods) != len(gang.Pods) {
		known = measuredGroup{new(h.draft.Measure(h.draft.EvictionOfGroup(gang, group))), now}
		h.measured[group] = known
	}
	return known.Measured
}

type nodeHolders struct {
	// all are sorted by cost.
	all     []holder
	version uint64
	known   bool
	// change is how many changes there were before this one.
	change int
}

func (h *holders) update() {
	if h.byNode == nil {
		h.byNode = make([]nodeHolders, len(h.cluster.Nodes()))
	}
	groups := map[*fw.Group]cost{}
	for _, node := range h.outdated {
		h.byNode[node.ID].known = false
	}
	for _, node := range append(h.outdated, slices.Collect(h.cluster.Changed(&h.cursor))...) {
		if old := &h.byNode[node.ID]; !old.known || old.version != node.Version {
			*old = nodeHolders{h.on(node, groups), node.Version, true, len(h.changes)}
			h.changes = append(h.changes, node.ID)
		}
	}
	h.outdated = nil
}

// noteDecision is told of a gang that has gained or lost pods. Those that stay may now cost less.
func (h *holders) noteDecision(gang *fw.Gang) {
	delete(h.measured, gang.Root)
	pods := gang.Pods
	if len(pods) > 0 && pods[0].Owner != nil && (pods[0].Owner.RestartsAll || pods[0].Owner.Failing > pods[0].Owner.Retries) {
		pods = slices.Concat(pods, h.cluster.PodsOf(pods[0].Controller))
	}
	for _, pod := range pods {
		if pod.State.Active() && h.draft.Evictable(pod) {
			h.outdated = append(h.outdated, pod.Node)
		}
	}
}

func (h *holders) on(node *fw.Node, groupCosts map[*fw.Group]cost) (all []holder) {
	groups, pods := make([]*fw.Group, 0, 16), slices.Clone(node.Pods)
	for i, pod := range pods {
		if pod.Gang == nil || !h.draft.Evictable(pod) {
			continue
		}
		group := plan.GoesWith(pod)
		if j := slices.Index(groups, group); j >= 0 && group != nil {
			all[j].pods, all[j].priority = append(all[j].pods, pod), min(all[j].priority, pod.Priority())
			continue
		}
		c, known := groupCosts[group]
		if !known {
			c = h.leastCostOf(pod, group)
		}
		if group != nil {
			groupCosts[group] = c
		}
		groups = append(groups, group)
		if all == nil {
			all = make([]holder, 0, len(pods)-i)
		}
		all = append(all, holder{pods[i : i+1 : i+1], c, pod.Gang.Queue.Index, pod.Priority(), h.policies.Forfeited(pod.Gang)})
	}
	slices.SortFunc(all, func(a, b holder) int { return a.cost.compare(b.cost) })
	return all
}

func (h *holders) leastCostOf(pod *fw.Pod, group *fw.Group) cost {
	if h.policies.Forfeited(pod.Gang) {
		return noCost
	}
	var c cost
	if group != nil && len(pod.Gang.Pods) > 1 {
		c = costOf(h.measure(pod.Gang, group))
	} else {
		c = costOf(new(h.draft.Measure(h.draft.EvictionOf(pod))))
	}
	return cost{priority: c.priority, disruptive: c.disruptive, weight: c.weight}
}

// scope says which holders a claim could reach at most.
// That is any which has forfeited its room, and the pods of some queues that are below a priority.
type scope struct {
	// queues has a byte for each queue's Index, which is 1 if it is within reach.
	queues string
	below  int64
}

func (s *scenario) findScope() scope {
	own, queues := s.step.Gang.Queue, make([]byte, len(s.cluster.Queues()))
	in := scope{below: math.MaxInt64}
	switch action := s.claim.Action; {
	case action == fw.Preempt && s.reservation == nil:
		queues[own.Index] = 1
		if !own.NamedPriorities && !s.ownSurplus {
			in.below = int64(s.step.Priority())
		}
	case action != fw.Idle:
		for _, q := range s.cluster.Queues() {
			if action != fw.Reclaim || len(q.Priorities) > 0 && s.policies.Shares.MayLend(q) {
				queues[q.Index] = 1
			}
		}
	}
	in.queues = string(queues)
	return in
}

func (s scope) covers(h *holder) bool {
	return h.forfeited || s.queues[h.queue] == 1 && int64(h.priority) < s.below
}

func (s scope) coversAny(all []holder) bool {
	for i := range all {
		if s.covers(&all[i]) {
			return true
		}
	}
	return false
}

func (s *scenario) inScope(pod *fw.Pod) bool {
	return s.scope.queues[pod.Gang.Queue.Index] == 1 || s.policies.Forfeited(pod.Gang)
}

package evict

import (
	"cmp"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/heap"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// estimate is what it would cost, by arithmetic alone, to clear room for one pod on one node.
type estimate struct {
	node *fw.Node
	cost cost
	// lead is the first of the victims. It is nil if no eviction there would help.
	lead    *fw.Pod
	version uint64
}

// estimates holds every node's estimate for claimants that are alike. A claim changes
// few nodes, so the next one costs about as many, and not the whole cluster.
type estimates struct {
	orders *policyset.Orders
	byNode []*estimate
	// heaps are by the lead's queue, as the order of queues shifts with each
	// eviction. They may hold estimates that byNode has since replaced.
	heaps  map[*fw.Queue]*heap.Heap[*estimate]
	cursor fw.Cursor
}

func (es *estimates) set(e *estimate) {
	es.byNode[e.node.ID] = e
	if e.lead == nil {
		return
	}
	queue := e.lead.Gang.Queue
	if es.heaps[queue] == nil {
		es.heaps[queue] = heap.New(nil, es.compareStably)
	}
	es.heaps[queue].Push(e)
}

// compareStably follows victim order as far as that cannot change while an estimate lies in a heap.
func (es *estimates) compareStably(a, b *estimate) int {
	x, y := a.lead, b.lead
	return cmp.Or(a.cost.compare(b.cost), es.orders.AskVictimOrders(x.Gang, y.Gang), policyset.OlderGangFirst(y.Gang, x.Gang),
		cmp.Compare(x.TaskPriority, y.TaskPriority), y.Created.Compare(x.Created), cmp.Compare(y.Name, x.Name))
}

// best returns nil if no eviction in the set would help.
func (es *estimates) best(within *fw.NodeSet) (best *estimate) {
	consider := func(e *estimate) {
		if e.lead != nil && (best == nil || es.compare(e, best) < 0) {
			best = e
		}
	}
	if within != nil {
		for _, node := range within.Nodes {
			consider(es.byNode[node.ID])
		}
		return best
	}
	for _, h := range es.heaps {
		for h.Len() > 0 && es.byNode[h.First().node.ID] != h.First() {
			h.Pop()
		}
		if h.Len() > 0 {
			consider(h.First())
		}
	}
	return best
}

func (es *estimates) compare(a, b *estimate) int {
	if c := a.cost.compare(b.cost); c != 0 {
		return c
	}
	return es.orders.CompareVictims(a.lead, b.lead)
}

// estimatesFor returns the estimates for one shape of the step, brought up to date.
func (s *search) estimatesFor(shape *fw.Shape) *estimates {
	es := s.caches.estimatesOf(estimatesKey{s.rights, shape, s.profile})
	for node := range s.cluster.Changed(&es.cursor) {
		if old := es.byNode[node.ID]; old == nil || old.version != node.Version {
			es.set(s.estimate(shape, node))
		}
	}
	return es
}

func (s *search) estimate(shape *fw.Shape, node *fw.Node) *estimate {
	s.estimating = true
	defer func() { s.estimating = false }()
	e := &estimate{node: node, version: node.Version}
	if node.Object == nil || !slices.ContainsFunc(node.Pods, s.reaches) {
		return e
	}
	refusal := s.profile.Refusal(shape, node)
	if refusal != nil && refusal.Lasting {
		return e
	}
	s.caches.remedied = s.caches.remedied || refusal != nil && refusal.Remedies != nil
	lacks := s.gapsOn(node, shape)
	for _, remedy := range remediesOf(refusal) {
		if remedy == nil && e.lead != nil {
			break // This one would leave out what the filter wants.
		}
		gaps := lacks.with(remedy)
		chosen, total := gaps.cheapest(s.candidates.on(node, gaps.narrowedBy))
		if chosen != nil && (e.lead == nil || total.compare(e.cost) < 0) {
			e.lead, e.cost = chosen[0].pod, total
		}
	}
	return e
}

package evict

import (
	"cmp"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
	"github.com/berth-scheduler/berth/internal/heap"
)

// estimate is what it would cost, by arithmetic alone, to clear room for one pod on one node.
type estimate struct {
	node *fw.Node
	cost cost
	// lead is the first of the victims. It is nil in a rough estimate, and if no eviction there would help.
	lead *fw.Pod
	// rough says that the cost is only a floor.
	rough bool
	// slots, in a floor, is the most pods that the node could take.
	slots   int
	version uint64
}

func (e *estimate) helps() bool { return e != nil && (e.rough || e.lead != nil) }

// estimates holds every node's estimate for claimants that are alike. They start as floors, and
// a claim changes few nodes, so the next one costs about as many, and not the whole cluster.
type estimates struct {
	orders *policyset.Orders
	floors *floors
	// passed is how many of the sorted floors have been replaced, and replaced has what stands in for them.
	passed   int
	replaced map[fw.NodeID]*estimate
	// all orders the replaced ones, and part every estimate of the large set of nodes that was asked about last.
	all, part ranking
	partOf    *fw.NodeSet
	inPart    []bool

	// asOf is how many of the holders' changes they include, and cursor follows the present search.
	asOf   int
	cursor fw.Cursor
	search *search
}

// ranking has heaps by the lead's queue, as the order of queues shifts with each
// eviction, and under nil the rough ones. They may hold estimates that have since been replaced.
type ranking map[*fw.Queue]*heap.Heap[*estimate]

func (es *estimates) of(node *fw.Node) *estimate {
	if e, is := es.replaced[node.ID]; is {
		return e
	}
	return es.floors.byNode[node.ID]
}

// set replaces a node's estimate. nil says that no eviction there would help.
func (es *estimates) set(node *fw.Node, e *estimate) {
	es.replaced[node.ID] = e
	es.enter(es.all, e)
	if es.partOf != nil && es.inPart[node.ID] {
		es.enter(es.part, e)
	}
}

func (es *estimates) enter(r ranking, e *estimate) {
	if !e.helps() {
		return
	}
	var queue *fw.Queue
	if !e.rough {
		queue = e.lead.Gang.Queue
	}
	if r[queue] == nil {
		r[queue] = heap.New(nil, es.compareStably)
	}
	r[queue].Push(e)
}

// compareStably follows victim order as far as that cannot change while an estimate lies in a heap.
func (es *estimates) compareStably(a, b *estimate) int {
	if c := a.cost.compare(b.cost); c != 0 || a.rough {
		return c
	}
	x, y := a.lead, b.lead
	return cmp.Or(es.orders.AskVictimOrders(x.Gang, y.Gang), policyset.OlderGangFirst(y.Gang, x.Gang),
		cmp.Compare(x.TaskPriority, y.TaskPriority), y.Created.Compare(x.Created), cmp.Compare(y.Name, x.Name))
}

func (es *estimates) compare(a, b *estimate) int {
	if c := a.cost.compare(b.cost); c != 0 || a.rough || b.rough {
		return cmp.Or(c, fw.TrueFirst(a.rough, b.rough))
	}
	return es.orders.CompareVictims(a.lead, b.lead)
}

func (es *estimates) better(best, e *estimate) *estimate {
	if e.helps() && (best == nil || es.compare(e, best) < 0) {
		return e
	}
	return best
}

// scannedSet is the size up to which looking at each node of a set beats keeping heaps for it.
const scannedSet = 64

// least returns the first estimate of a set, which may be rough. It is nil if no eviction there would help.
func (es *estimates) least(within *fw.NodeSet) (best *estimate) {
	switch {
	case within == nil:
		sorted := es.floors.sorted
		for es.passed < len(sorted) && es.of(sorted[es.passed].node) != sorted[es.passed] {
			es.passed++
		}
		if best = es.firstOf(es.all); es.passed < len(sorted) {
			best = es.better(best, sorted[es.passed])
		}
		return best
	case len(within.Nodes) <= scannedSet:
		for _, node := range within.Nodes {
			best = es.better(best, es.of(node))
		}
		return best
	case within != es.partOf:
		es.partOf, es.part, es.inPart = within, ranking{}, make([]bool, len(es.floors.byNode))
		for _, node := range within.Nodes {
			es.inPart[node.ID] = true
			es.enter(es.part, es.of(node))
		}
	}
	return es.firstOf(es.part)
}

func (es *estimates) firstOf(r ranking) (best *estimate) {
	for _, h := range r {
		for h.Len() > 0 && es.of(h.First().node) != h.First() {
			h.Pop()
		}
		if h.Len() > 0 {
			best = es.better(best, h.First())
		}
	}
	return best
}

// cheapest returns the first full estimate of a set, or nil if no eviction there would help.
func (s *search) cheapest(es *estimates, shape *fw.Shape, within *fw.NodeSet) *estimate {
	for {
		first := es.least(within)
		if first == nil || !first.rough {
			return first
		}
		s.replace(es, first.node, s.estimate(shape, first.node))
	}
}

// replace sets an estimate. One that is made in a scenario holds for that scenario only.
func (s *search) replace(es *estimates, node *fw.Node, e *estimate) {
	if old := es.of(node); s.cluster.Mark() != s.base {
		s.cluster.OnRollBack(func() { es.set(node, old) })
	}
	es.set(node, e)
}

// estimatesFor returns the estimates for one shape of the step, brought up to date.
func (s *search) estimatesFor(shape *fw.Shape) *estimates {
	es, known := s.caches.estimatesOf(estimatesKey{s.rights, s.scope, shape, s.profile}), &s.caches.holders
	if es.search != s {
		nodes := s.cluster.Nodes()
		for _, id := range known.changes[es.asOf:] {
			es.set(nodes[id], s.caches.floorOn(es.floors, nodes[id]))
		}
		es.asOf, es.cursor, es.search = len(known.changes), known.cursor, s
		for i := 0; s.disableCaches && i < len(nodes); i++ {
			es.set(nodes[i], s.estimate(shape, nodes[i]))
		}
	}
	for node := range s.cluster.Changed(&es.cursor) {
		if old := es.of(node); old == nil && node.Version != known.byNode[node.ID].version || old != nil && old.version != node.Version {
			s.replace(es, node, s.estimate(shape, node))
		}
	}
	return es
}

func (s *search) estimate(shape *fw.Shape, node *fw.Node) *estimate {
	s.estimating = true
	s.placer.Work.Estimates++
	defer func() { s.estimating = false }()
	e := &estimate{node: node, version: node.Version}
	if node.Object == nil {
		return e
	}
	lacks := s.gapsOn(node, shape)
	all := s.candidates.closing(node, lacks)
	if len(all) == 0 {
		return e
	}
	refusal := s.profile.Refusal(shape, node)
	if refusal != nil && refusal.Lasting {
		return e
	}
	s.caches.remedied = s.caches.remedied || refusal != nil && refusal.Remedies != nil
	for _, remedy := range remediesOf(refusal) {
		if remedy == nil && e.lead != nil {
			break // This one would leave out what the filter wants.
		}
		gaps := lacks.with(remedy)
		chosen, total := gaps.cheapest(slices.DeleteFunc(slices.Clone(all), func(c candidate) bool { return !gaps.narrowedBy(c.pod) }))
		if chosen != nil && (e.lead == nil || total.compare(e.cost) < 0) {
			e.lead, e.cost = chosen[0].pod, total
		}
	}
	return e
}

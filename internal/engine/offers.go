package engine

import (
	"cmp"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// offer is an estimate, by arithmetic alone, of what it would cost to clear
// room for one pod on one node.
type offer struct {
	node *fw.Node
	harm harm
	// lead is the first of the victims. It is nil if no eviction there would help.
	lead    *fw.Pod
	version uint64
}

// offers holds every node's offer to claimants that are alike. A claim changes
// few nodes, so the next one costs about as many, not the whole cluster.
type offers struct {
	e      *Engine
	byNode []*offer
	// heaps are by the lead's queue, as the order of queues shifts with each
	// eviction. They may hold offers that byNode has since replaced.
	heaps  map[*fw.Queue]*heap[*offer]
	cursor fw.Cursor
}

type offersKey struct {
	poolKey
	rankingKey
}

// maxOffers bounds the memory of a phase with many kinds of claimant.
const maxOffers = 1 << 20

func (s *search) offersFor(shape *fw.Shape) *offers {
	c := s.e.c
	key := offersKey{s.key, rankingKey{shape, s.e.profileOf(s.step.Gang)}}
	o := s.offers[key]
	if o == nil {
		if len(s.offers) >= max(16, maxOffers/max(1, len(c.Nodes()))) {
			clear(s.offers)
		}
		o = &offers{e: s.e, byNode: make([]*offer, len(c.Nodes())), heaps: map[*fw.Queue]*heap[*offer]{}}
		s.offers[key] = o
	}
	for node := range c.Changed(&o.cursor) {
		if old := o.byNode[node.ID]; old == nil || old.version != node.Version {
			o.set(s.estimate(shape, node))
		}
	}
	return o
}

func (o *offers) set(new *offer) {
	o.byNode[new.node.ID] = new
	if new.lead == nil {
		return
	}
	queue := new.lead.Gang.Queue
	if o.heaps[queue] == nil {
		o.heaps[queue] = newHeap(nil, o.compareStably)
	}
	o.heaps[queue].push(new)
}

// compareStably follows victim order as far as that cannot change while an offer lies in a heap.
func (o *offers) compareStably(a, b *offer) int {
	x, y := a.lead, b.lead
	return cmp.Or(a.harm.compare(b.harm), o.e.rankVictims(x.Gang, y.Gang), y.Gang.Created.Compare(x.Gang.Created), compareGangNames(y.Gang, x.Gang),
		cmp.Compare(x.TaskPriority, y.TaskPriority), y.Created.Compare(x.Created), cmp.Compare(y.Name, x.Name))
}

func (o *offers) best(within *fw.NodeSet) (best *offer) {
	consider := func(next *offer) {
		if next.lead != nil && (best == nil || o.compare(next, best) < 0) {
			best = next
		}
	}
	if within != nil {
		for _, node := range within.Nodes {
			consider(o.byNode[node.ID])
		}
		return best
	}
	for _, h := range o.heaps {
		for !h.empty() && o.byNode[h.first().node.ID] != h.first() {
			h.pop()
		}
		if !h.empty() {
			consider(h.first())
		}
	}
	return best
}

func (o *offers) compare(a, b *offer) int {
	if c := a.harm.compare(b.harm); c != 0 {
		return c
	}
	return o.e.compareVictims(a.lead, b.lead)
}

// victimsOn returns the node's pods that may be evicted, in order.
func (s *search) victimsOn(node *fw.Node, wanted func(*fw.Pod) bool) (victims []victim) {
	for _, pod := range node.Pods {
		if !pod.State.Active() || !wanted(pod) {
			continue
		}
		if v, ok := s.victimOf(pod); ok && (s.claim.Action != fw.Consolidate || s.couldMove(pod)) {
			victims = append(victims, v)
		}
	}
	slices.SortFunc(victims, s.compareVictims)
	return victims
}

// couldMove rules out a pod for which there is no room elsewhere. A sharer might move to the next GPU.
func (s *search) couldMove(pod *fw.Pod) bool {
	prof := s.e.profileOf(pod.Gang)
	return prof != nil && (fitsNextGPU(pod) || pod.Shape.Count <= 1 && len(pod.GPUs) == 0 || s.e.best(pod.Shape, prof, nil).fit != fitsNever)
}

func fitsNextGPU(pod *fw.Pod) bool {
	node := pod.Node
	if len(pod.GPUs) == 0 || node.IdleGPUs(&node.Soon) > 0 {
		return len(pod.GPUs) > 0
	}
	for gpu, held := range node.Soon.Shares {
		if held > 0 && !slices.Contains(pod.GPUs, gpu) && held+pod.Shape.Slice.ShareOf(node.GPUMemoryMiB) <= fw.WholeGPU {
			return true
		}
	}
	return false
}

func (s *search) estimate(shape *fw.Shape, node *fw.Node) *offer {
	o := &offer{node: node, version: node.Version}
	if node.Object == nil || !slices.ContainsFunc(node.Pods, s.inScope) {
		return o
	}
	refusal := s.e.profileOf(s.step.Gang).refusal(shape, node)
	if refusal != nil && refusal.Lasting {
		return o
	}
	s.remedied = s.remedied || refusal != nil && refusal.Remedies != nil
	lacks := s.e.gaps(shape, node)
	for _, remedy := range remediesOf(refusal) {
		if remedy == nil && o.lead != nil {
			break // Its estimate would leave out what the filter wants.
		}
		gaps := lacks.with(remedy)
		if chosen, h := gaps.cheapest(s.victimsOn(node, gaps.narrowedBy)); chosen != nil && (o.lead == nil || h.compare(o.harm) < 0) {
			o.lead, o.harm = chosen[0].pod, h
		}
	}
	return o
}

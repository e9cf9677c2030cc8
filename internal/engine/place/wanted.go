package place

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/rank"
)

// maxWantedNodes bounds the nodes that other pods must be steered past, each of which can cost them a scan.
const maxWantedNodes = 16

// NoteWanted looks ahead at pods that arrive together. A decision is final, so one that has a choice
// of nodes must not take the only node of one that comes after it.
func (p *Placer) NoteWanted(gangs []*fw.Gang) {
	if len(gangs) < 2 {
		return
	}
	choosy := map[*fw.Shape]*fw.Pod{}
	for _, gang := range gangs {
		for _, pod := range gang.Pods {
			if pod.Shape.Rules == nil || !pod.Eligible() || gang.Barred != nil || gang.Queue.Implicit {
				continue
			}
			if other := choosy[pod.Shape]; other == nil || p.wantsMore(pod, other) {
				choosy[pod.Shape] = pod
			}
		}
	}
	for shape, pod := range choosy {
		node := p.onlyNodeFor(shape, pod.Gang)
		if other := p.wanted[node]; node != nil && (other == nil || p.wantsMore(pod, other)) {
			p.wanted[node] = pod
		}
	}
	if len(p.wanted) > maxWantedNodes {
		clear(p.wanted)
	}
}

func (p *Placer) wantsMore(a, b *fw.Pod) bool {
	if a.Gang.Priority != b.Gang.Priority {
		return a.Gang.Priority > b.Gang.Priority
	}
	return a.Key() < b.Key()
}

// onlyNodeFor returns nil unless exactly one node has room for a shape now.
func (p *Placer) onlyNodeFor(shape *fw.Shape, gang *fw.Gang) (only *fw.Node) {
	for c := range p.Ranker.Candidates(shape, p.policies.ProfileOf(gang), p.Ranker.NamedBy(shape)) {
		if c.Fit != rank.Now {
			continue
		}
		if only != nil {
			return nil
		}
		only = c.Node
	}
	return only
}

// wantedBy returns the pod, of no lower priority, that waits for a node and would lose its room to this one. It may be nil.
func (a *Attempt) wantedBy(pod *fw.Pod, node *fw.Node) *fw.Pod {
	if len(a.placer.wanted) == 0 {
		return nil
	}
	other := a.placer.wanted[node]
	if other == nil || other.State != fw.Waiting || other.Shape == pod.Shape || other.Gang.Priority < pod.Gang.Priority || slices.Contains(a.Step.Pods, other) {
		return nil
	}
	both := node.Soon
	both.Used.Add(&pod.Shape.Requests)
	if a.placer.Ranker.Demand(other.Shape).Fits(node, &both) {
		return nil
	}
	return other
}

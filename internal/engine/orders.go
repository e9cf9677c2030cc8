package engine

import (
	"cmp"
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
)

func (p *policies) compareQueues(a, b *fw.Queue, chargeA, chargeB []float64) int {
	for _, order := range p.queueOrders {
		if c := order.CompareQueues(a, b, chargeA, chargeB); c != 0 {
			return c
		}
	}
	return cmp.Or(a.Created.Compare(b.Created), strings.Compare(a.Name, b.Name))
}

func (p *policies) rankGangs(a, b *fw.Gang) int {
	for _, order := range p.gangOrders {
		if c := order.CompareGangs(a, b); c != 0 {
			return c
		}
	}
	return 0
}

func (p *policies) rankVictims(a, b *fw.Gang) int {
	for _, order := range p.victimOrders {
		if c := order.CompareVictims(a, b); c != 0 {
			return c
		}
	}
	return 0
}

func (p *policies) compareGangs(a, b *fw.Gang) int {
	if c := p.rankGangs(a, b); c != 0 {
		return c
	}
	if c := a.Created.Compare(b.Created); c != 0 {
		return c
	}
	return compareGangNames(a, b)
}

func compareGangNames(a, b *fw.Gang) int {
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name), strings.Compare(a.Kind, b.Kind))
}

func (p *policies) compareGroups(a, b *fw.Group) int {
	for _, order := range p.groupOrders {
		if c := order.CompareGroups(a, b); c != 0 {
			return c
		}
	}
	return strings.Compare(a.Name, b.Name)
}

func (p *policies) comparePods(a, b *fw.Pod) int {
	for _, order := range p.podOrders {
		if c := order.ComparePods(a, b); c != 0 {
			return c
		}
	}
	return cmp.Or(a.Created.Compare(b.Created), strings.Compare(a.Name, b.Name))
}

// compareVictims is the other orders in reverse.
func (p *policies) compareVictims(a, b *fw.Pod) int {
	switch {
	case a.Gang.Queue != b.Gang.Queue:
		qa, qb := fw.Branches(a.Gang.Queue, b.Gang.Queue)
		return p.compareQueues(qb, qa, nil, nil)
	case a.Gang != b.Gang:
		if len(p.victimOrders) > 0 && p.rankGangs(a.Gang, b.Gang) == 0 {
			return cmp.Or(p.rankVictims(a.Gang, b.Gang), p.compareGangs(b.Gang, a.Gang))
		}
		return p.compareGangs(b.Gang, a.Gang)
	case a.Group != b.Group && a.Group.Parent == b.Group.Parent:
		return p.compareGroups(b.Group, a.Group)
	}
	return p.comparePods(b, a)
}

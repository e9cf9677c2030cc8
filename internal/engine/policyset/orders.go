package policyset

import (
	"cmp"
	"strings"

	fw "github.com/berth-scheduler/berth/framework"
)

// Orders asks the policies in turn who goes first. Every comparison ends in a name, so none is a tie.
type Orders struct {
	queues  []fw.QueueOrder
	gangs   []fw.GangOrder
	groups  []fw.GroupOrder
	pods    []fw.PodOrder
	victims []fw.VictimOrder
}

func newOrders(all []fw.Policy) Orders {
	return Orders{
		queues: Implementing[fw.QueueOrder](all), gangs: Implementing[fw.GangOrder](all), groups: Implementing[fw.GroupOrder](all),
		pods: Implementing[fw.PodOrder](all), victims: Implementing[fw.VictimOrder](all),
	}
}

// CompareQueues orders siblings, each with the charge of its next step or nil.
func (o *Orders) CompareQueues(a, b *fw.Queue, chargeA, chargeB []float64) int {
	for _, order := range o.queues {
		if c := order.CompareQueues(a, b, chargeA, chargeB); c != 0 {
			return c
		}
	}
	return cmp.Or(a.Created.Compare(b.Created), strings.Compare(a.Name, b.Name))
}

// CompareGangs orders the gangs of one queue.
func (o *Orders) CompareGangs(a, b *fw.Gang) int {
	if c := o.askGangOrders(a, b); c != 0 {
		return c
	}
	return OlderGangFirst(a, b)
}

func (o *Orders) askGangOrders(a, b *fw.Gang) int {
	for _, order := range o.gangs {
		if c := order.CompareGangs(a, b); c != 0 {
			return c
		}
	}
	return 0
}

// OlderGangFirst orders gangs by age, and then by name.
func OlderGangFirst(a, b *fw.Gang) int {
	if c := a.Created.Compare(b.Created); c != 0 {
		return c
	}
	return CompareGangNames(a, b)
}

// CompareGangNames orders gangs by what makes them unique.
func CompareGangNames(a, b *fw.Gang) int {
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name), strings.Compare(a.Kind, b.Kind))
}

// CompareGroups orders sibling subgroups.
func (o *Orders) CompareGroups(a, b *fw.Group) int {
	for _, order := range o.groups {
		if c := order.CompareGroups(a, b); c != 0 {
			return c
		}
	}
	return strings.Compare(a.Name, b.Name)
}

// ComparePods orders the pods of one gang.
func (o *Orders) ComparePods(a, b *fw.Pod) int {
	for _, order := range o.pods {
		if c := order.ComparePods(a, b); c != 0 {
			return c
		}
	}
	return cmp.Or(a.Created.Compare(b.Created), strings.Compare(a.Name, b.Name))
}

// OrdersVictims reports whether there is a VictimOrder.
func (o *Orders) OrdersVictims() bool { return len(o.victims) > 0 }

// AskVictimOrders returns 0 if no VictimOrder tells the gangs apart.
func (o *Orders) AskVictimOrders(a, b *fw.Gang) int {
	for _, order := range o.victims {
		if c := order.CompareVictims(a, b); c != 0 {
			return c
		}
	}
	return 0
}

// CompareVictims is the other orders in reverse.
func (o *Orders) CompareVictims(a, b *fw.Pod) int {
	switch {
	case a.Gang.Queue != b.Gang.Queue:
		qa, qb := fw.Branches(a.Gang.Queue, b.Gang.Queue)
		return o.CompareQueues(qb, qa, nil, nil)
	case a.Gang != b.Gang:
		return cmp.Or(o.askGangOrders(b.Gang, a.Gang), o.AskVictimOrders(a.Gang, b.Gang), OlderGangFirst(b.Gang, a.Gang))
	case a.Group != b.Group && a.Group.Parent == b.Group.Parent:
		return o.CompareGroups(b.Group, a.Group)
	}
	return o.ComparePods(b, a)
}

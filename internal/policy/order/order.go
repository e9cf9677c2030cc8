// Package order says which gang, subgroup and pod goes next.
package order

import (
	"cmp"

	fw "github.com/berth-scheduler/berth/framework"
)

// Policy is a GangOrder, a GroupOrder and a PodOrder.
type Policy struct {
	shortFirst bool
	history    history
}

// New returns the policy. With shortFirst, gangs like those that have finished quickly may pass others of their queue.
func New(shortFirst bool) *Policy {
	return &Policy{shortFirst: shortFirst, history: history{byQueue: map[string]*runTimes{}}}
}

// Name implements framework.Policy.
func (*Policy) Name() string { return "Order" }

// CompareGangs goes by priority. At one priority every gang gets its minimum before any grows.
func (p *Policy) CompareGangs(a, b *fw.Gang) int {
	if c := cmp.Compare(b.Rank(), a.Rank()); c != 0 {
		return c
	}
	stageA, stageB := stageOf(a.Root), stageOf(b.Root)
	if stageA == unstarted && stageB == unstarted && !a.Queue.StrictFIFO {
		return p.history.compare(a, b)
	}
	return stageA - stageB
}

const (
	partlyBound = iota
	unstarted
	atMinimum
	aboveMinimum
)

func stageOf(root *fw.Group) int {
	switch bound := fw.CountBinding(root); {
	case bound == 0:
		return unstarted
	case !root.SatisfiedBy(fw.CountBinding):
		return partlyBound
	case bound <= root.Minimum():
		return atMinimum
	}
	return aboveMinimum
}

// CompareGroups puts first the subgroup that is furthest from its minimum.
func (*Policy) CompareGroups(a, b *fw.Group) int {
	minA, minB := a.Minimum(), b.Minimum()
	return cmp.Or(fw.TrueFirst(!a.Satisfied(), !b.Satisfied()), fw.TrueFirst(minA > 0, minB > 0), cmp.Compare(a.Active*minB, b.Active*minA))
}

// ComparePods goes by task priority, then by the pods' own priority, then puts a master, launcher or head first, and then goes by rank.
func (*Policy) ComparePods(a, b *fw.Pod) int {
	return cmp.Or(cmp.Compare(b.TaskPriority, a.TaskPriority), cmp.Compare(b.OwnPriority(), a.OwnPriority()), fw.TrueFirst(a.Leader, b.Leader), cmp.Compare(a.Rank, b.Rank))
}

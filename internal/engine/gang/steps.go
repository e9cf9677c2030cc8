package gang

import (
	"cmp"
	"iter"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
	"github.com/berth-scheduler/berth/internal/heap"
)

// maxChoices caps the choices of subgroups that are tried for one step.
const maxChoices = 32

// Steps is a gang's way through one cycle: first the pods that it lacks for its
// minimum, and then one more pod or subgroup at a time.
type Steps struct {
	Gang *fw.Gang
	// Choices are the ways to take the next step, best first.
	Choices []*fw.Step
	// Unready are the pods that Start and Next have passed over, as they can be in no step.
	Unready []plan.Pending

	cluster *cluster.Cluster
	orders  *policyset.Orders
	// waiting has the pods that may yet be placed, in order, and byLeaf splits them
	// if the gang has subgroups. Placed and refused pods are skipped lazily.
	waiting []*fw.Pod
	byLeaf  map[*fw.Group][]*fw.Pod
	refused map[*fw.Pod]struct{}
	// lines has the subgroups that may still grow, by their parent.
	lines map[*fw.Group]*heap.Heap[*fw.Group]
	// target is the group that Choices complete or grow.
	target *fw.Group
	// later are the stand-ins for which there must be room too.
	later []*fw.Pod
}

// Start lines up a gang's waiting pods, and returns when a bar on them ends by itself, if one does.
// Pods that have a key in first go before the others.
func (t *Tracker) Start(s *Steps, gang *fw.Gang, first map[*fw.Pod]*fw.Node) (barredUntil time.Time) {
	*s = Steps{Gang: gang, cluster: t.cluster, orders: &t.policies.Orders}
	barred, barredUntil := t.barred(gang)
	barredUntil = plan.Earliest(barredUntil, t.startStages(s))
	for _, pod := range gang.Pods {
		switch {
		case pod.State != fw.Waiting:
		case pod.Blocked != nil || barred != nil:
			s.pass(pod, cmp.Or(pod.Blocked, barred))
		case pod.Group == nil:
			s.pass(pod, fw.Waitf(fw.InvalidRequest, "its label subgroup-name names no leaf subgroup of %s %s", gang.Kind, gang.Key()))
		default:
			s.waiting = append(s.waiting, pod)
		}
	}
	if len(s.waiting) > 1 {
		slices.SortFunc(s.waiting, func(a, b *fw.Pod) int {
			return cmp.Or(fw.TrueFirst(first[a] != nil, first[b] != nil), s.orders.ComparePods(a, b))
		})
	}
	if len(s.waiting) > 0 && len(gang.Root.Children) > 0 {
		s.byLeaf = map[*fw.Group][]*fw.Pod{}
		for _, pod := range s.waiting {
			s.byLeaf[pod.Group] = append(s.byLeaf[pod.Group], pod)
		}
	}
	return barredUntil
}

func (s *Steps) pass(pod *fw.Pod, wait *fw.Wait) {
	s.Unready = append(s.Unready, plan.Pending{Pod: pod, Wait: wait})
}

// Next works out the Choices, and reports whether there are any. The last ones must have been placed or given up.
func (s *Steps) Next() bool {
	s.Choices = nil
	for len(s.Choices) == 0 {
		s.target = s.nextTarget(s.Gang.Root)
		if s.target == nil {
			return false
		}
		if s.target.Satisfied() {
			s.addChoice(s.take(s.target, 1, nil))
			break
		}
		for _, pods := range s.completions(s.target) {
			s.addChoice(pods)
		}
		if len(s.Choices) == 0 {
			wait := incomplete(s.Gang, s.target)
			for _, pod := range s.GiveUp() {
				s.pass(pod, wait)
			}
		}
	}
	return true
}

func (s *Steps) addChoice(pods []*fw.Pod) {
	pods = s.withLaterStages(pods)
	s.Choices = append(s.Choices, &fw.Step{Gang: s.Gang, Pods: pods, Charge: s.cluster.ChargeOf(pods)})
}

// GiveUp drops the present Choices, and returns the pods that wait as a result.
// A pod that fails alone holds no other back.
func (s *Steps) GiveUp() (pods []*fw.Pod) {
	if len(s.Choices) > 0 && len(s.Choices[0].Pods) == 1 {
		pods = s.Choices[0].Pods
	} else {
		pods = slices.Collect(s.available(s.target))
	}
	for _, pod := range pods {
		if len(s.waiting) > 0 && s.waiting[0] == pod && s.byLeaf == nil {
			s.waiting = s.waiting[1:]
			continue
		}
		if s.refused == nil {
			s.refused = map[*fw.Pod]struct{}{}
		}
		s.refused[pod] = struct{}{}
	}
	return pods
}

func incomplete(gang *fw.Gang, group *fw.Group) *fw.Wait {
	for _, child := range group.Children {
		if child.Active+child.Waiting < child.Minimum() {
			return incomplete(gang, child)
		}
	}
	if group.Active+group.Waiting >= group.Minimum() {
		return fw.Waitf(fw.GangIncomplete, "gang %s cannot grow until the pods that it lacks for its minimum have a place", gang.Key())
	}
	subgroup, cause := "", ""
	if group != gang.Root {
		subgroup = "subgroup " + group.Name + " of "
	}
	if ownerOwes(gang) {
		cause = "; its controller has yet to create the rest, and has FailedCreate events if a ResourceQuota refuses them"
	}
	return fw.Waitf(fw.GangIncomplete, "%sgang %s has %d of the %d pods it needs%s", subgroup, gang.Key(), group.Active+group.Waiting, group.Minimum(), cause)
}

// nextTarget returns the group to complete, or else the leaf to grow.
func (s *Steps) nextTarget(group *fw.Group) *fw.Group {
	if len(group.Children) == 0 || !group.Satisfied() {
		for range s.available(group) {
			return group
		}
		return nil
	}
	for line := s.lineOf(group); line.Len() > 0; line.Pop() {
		if target := s.nextTarget(line.First()); target != nil {
			return target
		}
	}
	return nil
}

// lineOf returns the children of a group that has its minimum, in order. Only the first has changed since the last call.
func (s *Steps) lineOf(group *fw.Group) *heap.Heap[*fw.Group] {
	if s.lines == nil {
		s.lines = map[*fw.Group]*heap.Heap[*fw.Group]{}
	}
	if line := s.lines[group]; line == nil {
		s.lines[group] = heap.New(s.ordered(group), s.orders.CompareGroups)
	} else if line.Len() > 0 {
		line.Push(line.Pop())
	}
	return s.lines[group]
}

func (s *Steps) ordered(group *fw.Group) []*fw.Group {
	var children []*fw.Group
	for _, child := range group.Children {
		if child.Waiting > 0 {
			children = append(children, child)
		}
	}
	slices.SortFunc(children, s.orders.CompareGroups)
	return children
}

// available yields the group's pods that may still be tried, in order.
func (s *Steps) available(group *fw.Group) iter.Seq[*fw.Pod] {
	return func(yield func(*fw.Pod) bool) {
		for len(s.waiting) > 0 && s.done(s.waiting[0]) {
			s.waiting = s.waiting[1:]
		}
		pods := s.waiting
		if s.byLeaf != nil && len(group.Children) == 0 {
			pods = s.byLeaf[group]
		}
		for _, pod := range pods {
			if !s.done(pod) && group.Contains(pod.Group) && !yield(pod) {
				return
			}
		}
	}
}

func (s *Steps) done(pod *fw.Pod) bool {
	_, refused := s.refused[pod]
	return refused || pod.State != fw.Waiting
}

// take adds the group's first pods to a set until it has n, or as many as it can get.
func (s *Steps) take(group *fw.Group, n int, set []*fw.Pod) []*fw.Pod {
	chosen := set
	set = slices.Clip(set)
	for pod := range s.available(group) {
		if len(set) >= n {
			break
		}
		if !slices.Contains(chosen, pod) {
			set = append(set, pod)
		}
	}
	return set
}

// completions returns sets of pods, each of which would bring a group to its minimum.
func (s *Steps) completions(group *fw.Group) (complete [][]*fw.Pod) {
	sets := [][]*fw.Pod{nil}
	if short := group.ChildrenShort(fw.CountActive); short > 0 {
		var options [][][]*fw.Pod
		for _, child := range s.ordered(group) {
			if child.Satisfied() {
				continue
			}
			if ways := s.completions(child); len(ways) > 0 {
				options = append(options, ways)
			}
		}
		sets = combine(nil, nil, options, short)
	}
	lacking := group.Need() - group.Active
	for _, set := range sets {
		set = s.topUp(group, lacking, set)
		if len(set) >= lacking {
			complete = append(complete, set)
		}
	}
	return complete
}

// combine appends to sets each way to extend prefix by n of the options, earlier options first.
func combine(sets [][]*fw.Pod, prefix []*fw.Pod, options [][][]*fw.Pod, n int) [][]*fw.Pod {
	if n == 0 {
		return append(sets, slices.Clone(prefix))
	}
	for i := 0; i+n <= len(options); i++ {
		for _, way := range options[i] {
			if len(sets) == maxChoices {
				return sets
			}
			sets = combine(sets, append(prefix, way...), options[i+1:], n-1)
		}
	}
	return sets
}

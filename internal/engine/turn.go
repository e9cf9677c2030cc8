package engine

import (
	"cmp"
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	fw "github.com/berth-scheduler/berth/framework"
)

// maxAlternatives caps the choices of subgroups that are tried for one step.
const maxAlternatives = 32

// turn is a gang's progress through one phase.
type turn struct {
	e    *Engine
	gang *fw.Gang
	// waiting has the pods that may yet be placed, in order; byLeaf splits them
	// if the gang has subgroups. Placed and refused pods are skipped lazily.
	waiting []*fw.Pod
	byLeaf  map[*fw.Group][]*fw.Pod
	refused map[*fw.Pod]struct{}

	// steps are the ways to bring target to its minimum or to grow it, best first.
	steps  []*fw.Step
	target *fw.Group
	// active is the gang's size when the steps were worked out.
	active int
}

// newTurn returns nil if none of the gang's pods can be tried, having told them why.
func (e *Engine) newTurn(gang *fw.Gang) *turn {
	t := &turn{e: e, gang: gang}
	barred := e.barred(gang)
	for _, pod := range gang.Pods {
		switch {
		case pod.State != fw.Waiting:
		case pod.Blocked != nil:
			pod.Wait = pod.Blocked
		case barred != nil:
			pod.Wait = barred
		case pod.Group == nil:
			pod.Wait = fw.Waitf(fw.InvalidRequest, "its label subgroup-name names no leaf subgroup of %s %s", gang.Kind, gang.Key())
		default:
			t.waiting = append(t.waiting, pod)
		}
	}
	if len(t.waiting) > 1 {
		slices.SortFunc(t.waiting, func(a, b *fw.Pod) int {
			return cmp.Or(fw.TrueFirst(a.Nominated != "", b.Nominated != ""), e.policies.ComparePods(a, b))
		})
	}
	if len(t.waiting) > 0 && len(gang.Root.Children) > 0 {
		t.byLeaf = map[*fw.Group][]*fw.Pod{}
		for _, pod := range t.waiting {
			t.byLeaf[pod.Group] = append(t.byLeaf[pod.Group], pod)
		}
	}
	if !t.advance() {
		return nil
	}
	return t
}

// barred returns why no pod of a gang can be scheduled, whatever room there is.
func (e *Engine) barred(gang *fw.Gang) *fw.Wait {
	blocked := gang.Blocked
	if !gang.BlockedUntil.IsZero() && !e.now.Before(gang.BlockedUntil) {
		blocked = nil
	}
	q := gang.Queue
	switch {
	case e.postponed[gang].wait != nil:
		return e.postponed[gang].wait
	case e.policies.ProfileOf(gang) == nil:
		return fw.Waitf(fw.InvalidRequest, "there is no profile %q", gang.Profile)
	case blocked != nil && (blocked.Reason == fw.InvalidRequest || gang.QueueName == ""):
		return blocked
	case gang.QueueName == "" && e.Batch.RequireQueue, q != nil && q.Implicit && e.Batch.RequireQueue:
		return fw.Waitf(fw.NoQueue, "it names no declared queue, and one is required")
	case q == nil:
		return fw.Waitf(fw.NoQueue, "queue %s does not exist", gang.QueueName)
	case q.Problem != "":
		return fw.Waitf(fw.NoQueue, "%s", q.Problem)
	case len(q.Children) > 0:
		return fw.Waitf(fw.NoQueue, "queue %s has children, and only leaves take pods", q.Name)
	}
	for ; q != nil; q = q.Parent {
		if q.Namespaces != nil && !q.Namespaces.Matches(labels.Set(e.c.NamespaceLabels(gang.Namespace))) {
			return fw.Waitf(fw.NoQueue, "the namespaceSelector of queue %s does not admit namespace %s", q.Name, gang.Namespace)
		}
	}
	return blocked
}

// advance works out the next steps, and reports whether there are any.
func (t *turn) advance() bool {
	for {
		if t.target = t.nextTarget(t.gang.Root); t.target == nil {
			return false
		}
		var sets [][]*fw.Pod
		if t.target.Satisfied() {
			sets = [][]*fw.Pod{t.take(t.target, 1, nil)}
		} else {
			sets = t.completions(t.target)
		}
		if len(sets) == 0 {
			t.refuseAll(incomplete(t.gang, t.target))
			continue
		}
		t.steps, t.active = t.steps[:0], t.gang.Root.Active
		for _, pods := range sets {
			t.steps = append(t.steps, t.e.newStep(t.gang, pods))
		}
		return true
	}
}

func (e *Engine) newStep(gang *fw.Gang, pods []*fw.Pod) *fw.Step {
	return &fw.Step{Gang: gang, Pods: pods, Charge: e.c.ChargeOf(pods)}
}

func incomplete(gang *fw.Gang, group *fw.Group) *fw.Wait {
	lacking := group
	for found := true; found; {
		i := slices.IndexFunc(lacking.Children, func(g *fw.Group) bool { return g.Active+g.Waiting < g.Minimum() })
		if found = i >= 0; found {
			lacking = lacking.Children[i]
		}
	}
	if lacking == gang.Root {
		return fw.Waitf(fw.GangIncomplete, "gang %s has %d of the %d pods it needs", gang.Key(), lacking.Active+lacking.Waiting, lacking.Minimum())
	}
	return fw.Waitf(fw.GangIncomplete, "subgroup %s of gang %s has %d of the %d pods it needs",
		lacking.Name, gang.Key(), lacking.Active+lacking.Waiting, lacking.Minimum())
}

// nextTarget returns the group to complete, or else the leaf to grow.
func (t *turn) nextTarget(group *fw.Group) *fw.Group {
	if len(group.Children) == 0 || !group.Satisfied() {
		for range t.available(group) {
			return group
		}
		return nil
	}
	for _, child := range t.ordered(group) {
		if target := t.nextTarget(child); target != nil {
			return target
		}
	}
	return nil
}

func (t *turn) ordered(group *fw.Group) []*fw.Group {
	var children []*fw.Group
	for _, child := range group.Children {
		if child.Waiting > 0 {
			children = append(children, child)
		}
	}
	slices.SortFunc(children, t.e.policies.CompareGroups)
	return children
}

// available yields the group's pods that may still be tried, in order.
func (t *turn) available(group *fw.Group) iter.Seq[*fw.Pod] {
	return func(yield func(*fw.Pod) bool) {
		spent := func(pod *fw.Pod) bool {
			_, refused := t.refused[pod]
			return refused || pod.State != fw.Waiting
		}
		for len(t.waiting) > 0 && spent(t.waiting[0]) {
			t.waiting = t.waiting[1:]
		}
		pods := t.waiting
		if t.byLeaf != nil && len(group.Children) == 0 {
			pods = t.byLeaf[group]
		}
		for _, pod := range pods {
			if !spent(pod) && group.Contains(pod.Group) && !yield(pod) {
				return
			}
		}
	}
}

// take adds the group's first pods to a set until it has n, or as many as it can get.
func (t *turn) take(group *fw.Group, n int, set []*fw.Pod) []*fw.Pod {
	chosen := set
	set = slices.Clip(set)
	for pod := range t.available(group) {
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
func (t *turn) completions(group *fw.Group) (complete [][]*fw.Pod) {
	sets := [][]*fw.Pod{nil}
	if short := group.ChildrenShort(); short > 0 {
		var options [][][]*fw.Pod
		for _, child := range t.ordered(group) {
			if !child.Satisfied() {
				if ways := t.completions(child); len(ways) > 0 {
					options = append(options, ways)
				}
			}
		}
		sets = combine(nil, nil, options, short)
	}
	lacking := group.Need() - group.Active
	for _, set := range sets {
		if set = t.take(group, lacking, set); len(set) >= lacking {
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
			if len(sets) == maxAlternatives {
				return sets
			}
			sets = combine(sets, append(prefix, way...), options[i+1:], n-1)
		}
	}
	return sets
}

// refuse gives up on the present steps. A pod that fails alone holds no other back.
func (t *turn) refuse(wait *fw.Wait) {
	if pods := t.steps[0].Pods; len(pods) == 1 {
		t.refusePod(pods[0], wait)
	} else {
		t.refuseAll(wait)
	}
}

func (t *turn) refuseAll(wait *fw.Wait) {
	for pod := range t.available(t.target) {
		t.refusePod(pod, wait)
	}
}

// refusePod with a nil wait leaves the pod's reason as an earlier phase gave it.
func (t *turn) refusePod(pod *fw.Pod, wait *fw.Wait) {
	if wait != nil {
		pod.Wait = wait
	}
	if len(t.waiting) > 0 && t.waiting[0] == pod && t.byLeaf == nil {
		t.waiting = t.waiting[1:]
		return
	}
	if t.refused == nil {
		t.refused = map[*fw.Pod]struct{}{}
	}
	t.refused[pod] = struct{}{}
}

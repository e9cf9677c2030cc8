package engine

import (
	"cmp"
	"iter"
	"math"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// attempt is one try at placing a step.
type attempt struct {
	e       *Engine
	step    *fw.Step
	profile *profile
	// seat, if set, stands in for place, and may evict.
	seat func(pod *fw.Pod, within *fw.NodeSet) bool
	// trials is how many more placements backtracking may take.
	trials int
	chosen [1]candidate

	// pinned keeps nominated pods to their nodes.
	pinned bool
	// nowOnly refuses room that is not yet free.
	nowOnly bool
	// anywhere ignores topology, and unreserved ignores reservations.
	anywhere, unreserved bool
	// real says that success will be kept, so `explain` should see it.
	real bool
}

func (e *Engine) attempt(step *fw.Step) *attempt {
	return &attempt{e: e, step: step, profile: e.profileOf(step.Gang), trials: e.Batch.SearchBudget}
}

func (a *attempt) least() fitness {
	if a.nowOnly {
		return fitsNow
	}
	return fitsSoon
}

// fit places the whole step, or changes nothing.
func (a *attempt) fit() bool {
	if a.anywhere || !a.e.constrained(a.step) {
		return a.placePods(a.step.Pods, nil)
	}
	root := a.e.split(a.step)
	// A domain with room now beats a tighter one that must be waited for.
	for range a.e.c.Leaving() {
		a.nowOnly = true
		placed := a.placePart(root, nil)
		if a.nowOnly = false; placed {
			return true
		}
		break
	}
	return a.placePart(root, nil)
}

// wouldFit is fit without the placing.
func (a *attempt) wouldFit() bool {
	defer a.e.c.RollBack(a.e.c.Mark())
	return a.fit()
}

func (p *policies) constrained(step *fw.Step) bool {
	return slices.ContainsFunc(step.Pods, func(pod *fw.Pod) bool { return p.innermostConstrained(step.Gang, pod.Group) != nil })
}

func (p *policies) innermostConstrained(gang *fw.Gang, group *fw.Group) *fw.Group {
	for ; group != nil; group = group.Parent {
		for _, subsetter := range p.subsetters {
			if subsetter.Constrains(gang, group) {
				return group
			}
		}
	}
	return nil
}

// part is the pods of a step that lie under one constraint.
type part struct {
	group *fw.Group
	// all has every pod below the group; own has those with no narrower constraint.
	all, own []*fw.Pod
	children []*part
}

func (e *Engine) split(step *fw.Step) *part {
	root := step.Gang.Root
	parts := map[*fw.Group]*part{root: {group: root}}
	var enter func(group *fw.Group, pod *fw.Pod) *part
	enter = func(group *fw.Group, pod *fw.Pod) *part {
		group = cmp.Or(e.innermostConstrained(step.Gang, group), root)
		p, known := parts[group]
		if !known {
			p = &part{group: group}
			parts[group] = p
		}
		p.all = append(p.all, pod)
		if group != root {
			if parent := enter(group.Parent, pod); !known {
				parent.children = append(parent.children, p)
			}
		}
		return p
	}
	for _, pod := range step.Pods {
		p := enter(pod.Group, pod)
		p.own = append(p.own, pod)
	}
	for _, p := range parts {
		// A large part has the fewest domains to choose from.
		slices.SortStableFunc(p.children, func(x, y *part) int { return len(y.all) - len(x.all) })
	}
	return parts[root]
}

func (a *attempt) placePart(p *part, within *fw.NodeSet) bool {
	for set := range a.subsets(p, within, a.seat != nil) {
		if a.fill(p, set) {
			return true
		}
	}
	return false
}

// fill places a part inside one set of nodes, or changes nothing.
func (a *attempt) fill(p *part, set *fw.NodeSet) bool {
	mark := a.e.c.Mark()
	unplaced := slices.ContainsFunc(p.children, func(child *part) bool { return !a.placePart(child, set) })
	if unplaced || !a.placePods(p.own, set) {
		a.e.c.RollBack(mark)
		return false
	}
	return true
}

// subsets has each policy split every set of the one before.
func (a *attempt) subsets(p *part, within *fw.NodeSet, crowded bool) iter.Seq[*fw.NodeSet] {
	sets := slices.Values([]*fw.NodeSet{within})
	if a.e.innermostConstrained(a.step.Gang, p.group) != p.group {
		return sets
	}
	commonest := slices.MaxFunc(needsOf(p.all), func(x, y need) int { return x.count - y.count })
	request := fw.SubsetRequest{Gang: a.step.Gang, Group: p.group, Crowded: crowded, Alike: commonest.count,
		Slots: func(node *fw.Node) int { return a.e.slots(commonest.shape, a.profile, node) }}
	for _, pod := range p.all {
		if !slices.Contains(a.e.provided, fw.GPU) {
			request.Need[fw.DimGPU] += float64(pod.Shape.GPUShare(math.MaxInt64))
		}
		request.Need[fw.DimCPU] += float64(pod.Shape.Requests.CPU)
		request.Need[fw.DimMemory] += float64(pod.Shape.Requests.Memory)
	}
	for _, subsetter := range a.e.subsetters {
		if !subsetter.Constrains(a.step.Gang, p.group) {
			continue
		}
		outer, request := sets, request
		sets = func(yield func(*fw.NodeSet) bool) {
			for request.Within = range outer {
				for set := range subsetter.Subsets(request) {
					if !yield(set) {
						return
					}
				}
			}
		}
	}
	return sets
}

// placePods places all the pods, or changes nothing.
func (a *attempt) placePods(pods []*fw.Pod, within *fw.NodeSet) bool {
	mark, place := a.e.c.Mark(), a.place
	if a.seat != nil {
		place = a.seat
		if !uniform(pods) {
			pods = slices.SortedStableFunc(slices.Values(pods), largestFirst)
		}
	}
	if !slices.ContainsFunc(pods, func(pod *fw.Pod) bool { return !place(pod, within) }) {
		return true
	}
	a.e.c.RollBack(mark)
	// Among alike pods that ignore each other, no other order or choice does better.
	if len(pods) == 1 || a.seat != nil || uniform(pods) && !a.e.examined(pods) {
		return false
	}
	pods, hopeful := a.hardestFirst(pods, within)
	return hopeful && a.backtrack(pods, within, nil)
}

func largestFirst(x, y *fw.Pod) int {
	a, b := x.Shape, y.Shape
	return cmp.Or(cmp.Compare(b.GPUShare(0), a.GPUShare(0)), cmp.Compare(b.Requests.CPU, a.Requests.CPU),
		cmp.Compare(b.Requests.Memory, a.Requests.Memory), cmp.Compare(a.Key, b.Key))
}

// hardestFirst orders pods by how few nodes fit them, then by size. It reports
// false if counting alone shows that they cannot all fit.
func (a *attempt) hardestFirst(pods []*fw.Pod, within *fw.NodeSet) ([]*fw.Pod, bool) {
	fitting := map[*fw.Shape]int{}
	usable := map[*fw.Node]struct{}{}
	var wanted, free fw.Resources
	for _, n := range needsOf(pods) {
		slots := 0
		for c := range a.e.candidates(n.shape, a.profile, within) {
			fitting[n.shape]++
			slots += a.e.slots(n.shape, a.profile, c.node)
			usable[c.node] = struct{}{}
		}
		if slots < n.count {
			return nil, false
		}
		r, count := &n.shape.Requests, int64(n.count)
		wanted.Add(&fw.Resources{CPU: fw.MulCapped(r.CPU, count), Memory: fw.MulCapped(r.Memory, count), Pods: count, GPUs: r.GPUs * count})
	}
	for node := range usable {
		l := &node.Soon
		free.Add(&fw.Resources{CPU: node.Free(l, fw.CPU), Memory: node.Free(l, fw.Memory), Pods: node.Free(l, fw.Pods), GPUs: node.IdleGPUs(l)})
	}
	if slices.Contains(a.e.provided, fw.GPU) {
		wanted.GPUs = 0
	}
	return slices.SortedStableFunc(slices.Values(pods), func(x, y *fw.Pod) int {
		return cmp.Or(fitting[x.Shape]-fitting[y.Shape], largestFirst(x, y))
	}), free.Covers(&wanted)
}

// backtrackWidth is how many nodes are tried for each pod.
const backtrackWidth = 32

// backtrack searches depth first. spent are nodes that already failed for a pod
// alike to the first: swapping the two would fail again.
func (a *attempt) backtrack(pods []*fw.Pod, within *fw.NodeSet, spent []*fw.Node) bool {
	if len(pods) == 0 {
		return true
	}
	pod := pods[0]
	choices := a.choose(pod, within, backtrackWidth)
	if len(choices) == 0 {
		return a.placeLater(pods, within)
	}
	alike := len(pods) > 1 && pods[1].Shape == pod.Shape && !a.pinned && !a.e.examined(pods[:2])
	for _, c := range choices {
		if slices.Contains(spent, c.node) {
			continue
		}
		mark := a.e.c.Mark()
		a.record(pod, within)
		a.put(pod, c)
		var handed []*fw.Node
		if alike {
			handed = slices.Clip(spent)
		}
		if a.backtrack(pods[1:], within, handed) {
			return true
		}
		a.e.c.RollBack(mark)
		if a.trials--; a.trials <= 0 {
			break
		}
		spent = append(spent, c.node)
	}
	return false
}

// placeLater lets a pod that fits nowhere go last, as it may be drawn to a
// member that is not placed yet.
func (a *attempt) placeLater(pods []*fw.Pod, within *fw.NodeSet) bool {
	if a.trials--; a.trials <= 0 || !drawnToPods(pods[0]) {
		return false
	}
	for i, pod := range pods[1:] {
		if len(a.choose(pod, within, 1)) > 0 {
			return a.backtrack(slices.Concat(pods[i+1:], pods[:i+1]), within, nil)
		}
	}
	return false
}

func drawnToPods(pod *fw.Pod) bool {
	return pod.Bounds != nil || pod.Object != nil && pod.Object.Spec.Affinity != nil && pod.Object.Spec.Affinity.PodAffinity != nil
}

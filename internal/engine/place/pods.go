package place

import (
	"cmp"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// placePods places all the pods inside a set of nodes, or changes nothing.
func (a *Attempt) placePods(pods []*fw.Pod, within *fw.NodeSet) bool {
	if a.MakeRoom != nil && !plan.Uniform(pods) {
		pods = slices.SortedStableFunc(slices.Values(pods), LargestFirst)
	}
	if a.MakeRoom == nil && a.tooMany(pods, within) {
		return false
	}
	if a.placeInOrder(pods, within) {
		return true
	}
	// Among alike pods that ignore each other, no other order or choice does better.
	if len(pods) == 1 || a.MakeRoom != nil || plan.Uniform(pods) && !a.uneven && !a.placer.policies.Examined(pods...) {
		return false
	}
	pods, possible := a.hardestFirst(pods, within)
	return possible && a.backtrack(pods, within, nil)
}

// tooMany reports whether a rule shows by counting that alike pods cannot all fit, which a search would be slow to find.
func (a *Attempt) tooMany(pods []*fw.Pod, within *fw.NodeSet) bool {
	if len(pods) < 2 || a.uneven || !plan.Uniform(pods) {
		return false
	}
	nodes := func(yield func(*fw.Node) bool) {
		for c := range a.placer.Ranker.Candidates(pods[0].Shape, a.profile.Unlimited(), within) {
			if !yield(c.Node) {
				return
			}
		}
	}
	rules, _ := a.placer.Examine(pods[0])
	return slices.ContainsFunc(rules.examinations, func(e fw.Examination) bool {
		crowd, counts := e.(policyset.Crowd)
		return counts && crowd.TooMany(pods, nodes)
	})
}

func (a *Attempt) placeInOrder(pods []*fw.Pod, within *fw.NodeSet) bool {
	mark := a.cluster.Mark()
	for _, pod := range pods {
		if !a.PlacePod(pod, within) && (a.MakeRoom == nil || !a.MakeRoom(pod, a.placer.Narrow(pod, within))) {
			a.cluster.RollBack(mark)
			return false
		}
		if a.MakeRoom != nil {
			a.placed++
			a.Most = max(a.Most, a.placed)
			a.cluster.OnRollBack(func() { a.placed-- })
		}
	}
	return true
}

// LargestFirst orders pods by GPU, CPU and memory.
func LargestFirst(x, y *fw.Pod) int {
	a, b := x.Shape, y.Shape
	return cmp.Or(cmp.Compare(b.GPUShare(0), a.GPUShare(0)), cmp.Compare(b.Requests.CPU, a.Requests.CPU),
		cmp.Compare(b.Requests.Memory, a.Requests.Memory), cmp.Compare(a.Key, b.Key))
}

// hardestFirst orders pods by how few nodes fit them, and then by size. It reports
// false if counting alone shows that they cannot all fit.
func (a *Attempt) hardestFirst(pods []*fw.Pod, within *fw.NodeSet) ([]*fw.Pod, bool) {
	ranker := a.placer.Ranker
	fitting := map[*fw.Shape]int{}
	usable := map[*fw.Node]struct{}{}
	var wanted, free fw.Resources
	for _, set := range plan.PodSets(pods) {
		slots := 0
		for c := range ranker.Candidates(set.Shape, a.profile, within) {
			fitting[set.Shape]++
			slots += ranker.Slots(set.Shape, a.profile, c.Node)
			usable[c.Node] = struct{}{}
		}
		if slots < set.Count {
			return nil, false
		}
		r, count := &set.Shape.Requests, int64(set.Count)
		wanted.Add(&fw.Resources{CPU: fw.MulCapped(r.CPU, count), Memory: fw.MulCapped(r.Memory, count), Pods: count, GPUs: r.GPUs * count})
	}
	for node := range usable {
		l := &node.Soon
		free.Add(&fw.Resources{CPU: node.Free(l, fw.CPU), Memory: node.Free(l, fw.Memory), Pods: node.Free(l, fw.Pods), GPUs: node.IdleGPUs(l)})
	}
	if slices.Contains(a.placer.policies.Provided, fw.GPU) {
		wanted.GPUs = 0
	}
	sorted := slices.SortedStableFunc(slices.Values(pods), func(x, y *fw.Pod) int {
		return cmp.Or(fitting[x.Shape]-fitting[y.Shape], LargestFirst(x, y))
	})
	return sorted, free.Covers(&wanted)
}

// backtrackWidth is how many nodes are tried for each pod.
const backtrackWidth = 32

// backtrack searches depth first. failed are nodes that have already failed for a
// pod alike to the first: swapping the two would fail again.
func (a *Attempt) backtrack(pods []*fw.Pod, within *fw.NodeSet, failed []*fw.Node) bool {
	if len(pods) == 0 {
		return true
	}
	pod := pods[0]
	choices := a.choose(pod, within, backtrackWidth)
	if len(choices) == 0 {
		return a.placeLater(pods, within)
	}
	nextIsAlike := len(pods) > 1 && pods[1].Shape == pod.Shape && a.Pinned == nil && !a.uneven && !a.placer.policies.Examined(pods[:2]...)
	for _, c := range choices {
		if slices.Contains(failed, c.Node) {
			continue
		}
		mark := a.cluster.Mark()
		a.explain(pod, within)
		a.put(pod, c)
		var inherited []*fw.Node
		if nextIsAlike {
			inherited = slices.Clip(failed)
		}
		if a.backtrack(pods[1:], within, inherited) {
			return true
		}
		a.cluster.RollBack(mark)
		if !a.spendTrial() {
			break
		}
		failed = append(failed, c.Node)
	}
	return false
}

// spendTrial reports whether any are left.
func (a *Attempt) spendTrial() bool {
	a.trials--
	return a.trials > 0
}

// placeLater lets a pod that fits nowhere go last, as it may need a member that is not placed yet.
func (a *Attempt) placeLater(pods []*fw.Pod, within *fw.NodeSet) bool {
	if !a.spendTrial() || !a.placer.policies.DependsOnPods(pods[0]) {
		return false
	}
	for i, pod := range pods[1:] {
		if len(a.choose(pod, within, 1)) > 0 {
			return a.backtrack(slices.Concat(pods[i+1:], pods[:i+1]), within, nil)
		}
	}
	return false
}

package gang

import (
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
)

// startStages finds the later stages that the gang waits for, and returns when it will ask for less, if it will.
func (t *Tracker) startStages(s *Steps) (until time.Time) {
	gang, now := s.Gang, t.draft.Now
	if gang.StartsSingly(now) {
		dropMinimums(gang.Root)
		return until
	}
	s.later, until = gang.Awaited(now)
	if gang.Root.Active == 0 {
		return gang.WholeUntil
	}
	return until
}

func dropMinimums(group *fw.Group) {
	group.MinPods = 0
	for _, child := range group.Children {
		dropMinimums(child)
	}
}

// withLaterStages adds, to a step that starts or completes the gang, the stand-ins that have no room yet.
func (s *Steps) withLaterStages(pods []*fw.Pod) []*fw.Pod {
	if root := s.Gang.Root; len(s.later) == 0 || root.Active > 0 && root.Satisfied() {
		return pods
	}
	pods = slices.Clip(pods)
	for _, standIn := range s.later {
		if standIn.State == fw.Gone {
			pods = append(pods, standIn)
		}
	}
	return pods
}

// topUp adds pods to a set until it has n, or as many as it can get. A subgroup below its minimum is added whole or not at all.
func (s *Steps) topUp(group *fw.Group, n int, set []*fw.Pod) []*fw.Pod {
	if len(group.Children) == 0 || len(set) >= n {
		return s.take(group, n, set)
	}
	set = slices.Clone(set)
	chosen, open, closed := map[*fw.Pod]bool{}, map[*fw.Group]bool{group: true}, map[*fw.Group]bool{}
	note := func(pods []*fw.Pod) {
		for _, pod := range pods {
			chosen[pod] = true
			for g := pod.Group; g != nil && !open[g]; g = g.Parent {
				open[g] = true
			}
		}
	}
	note(set)
	for pod := range s.available(group) {
		if len(set) >= n {
			break
		}
		var short *fw.Group
		for g := pod.Group; !open[g]; g = g.Parent {
			if closed[g] || !g.Satisfied() {
				short = g
			}
		}
		more := []*fw.Pod{pod}
		if chosen[pod] || closed[short] {
			continue
		}
		if short != nil {
			ways := s.completions(short)
			if closed[short] = len(ways) == 0; closed[short] {
				continue
			}
			more = ways[0]
		}
		set = append(set, more...)
		note(more)
	}
	return set
}

package evict

import (
	"cmp"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

// ending is a running pod that is expected to finish at a time.
type ending struct {
	pod *fw.Pod
	at  time.Time
}

func (c *caches) endingsInOrder() []ending {
	if c.endings != nil {
		return c.endings
	}
	c.endings = []ending{}
	for _, node := range c.cluster.Nodes() {
		for _, pod := range node.Pods {
			if at, known := pod.End(c.draft.Now); known && pod.State == fw.Running {
				c.endings = append(c.endings, ending{pod, at})
			}
		}
	}
	slices.SortStableFunc(c.endings, func(a, b ending) int { return a.at.Compare(b.at) })
	return c.endings
}

// betterToWait reports whether pods are known to end and make room at less cost than the best moves.
func (s *search) betterToWait() bool {
	a := &s.allowance
	if a.size == 0 || s.best.cost.lost == 0 {
		return false
	}
	all := s.caches.endingsInOrder()
	soon, _ := slices.BinarySearchFunc(all, s.best.cost.lost, func(e ending, lost float64) int { return cmp.Compare(a.size*e.at.Sub(a.now).Seconds(), lost) })
	defer s.cluster.RollBack(s.cluster.Mark())
	sets, vacated := plan.PodSets(s.step.Pods), false
	// On a large cluster the first few mostly do.
	for from, to := 0, 0; to < soon; from = to {
		to = min(soon, 64+4*to)
		for _, e := range all[from:to] {
			if e.pod.State == fw.Running && s.bearsOn(e.pod.Node, sets) {
				s.draft.Vacate(e.pod)
				vacated = true
			}
		}
		if vacated && s.placer.Attempt(place.Request{Step: s.step, Budget: scenarioTrials}).WouldFit() {
			a.exceeded, a.retryAt = true, all[to-1].at.Add(time.Second)
			return true
		}
	}
	return false
}

// bearsOn reports whether the pods of a node could be in the step's way.
func (s *search) bearsOn(node *fw.Node, sets []plan.PodSet) bool {
	return !s.plain || s.relief != nil ||
		slices.ContainsFunc(sets, func(set plan.PodSet) bool { return s.placer.Ranker.FitsIfEmpty(set.Shape, s.profile, node) })
}

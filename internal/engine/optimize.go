package engine

import (
	"maps"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
)

const (
	// reoptimizeInterval is how often running pods are offered to a planner.
	reoptimizeInterval = time.Minute
	// plannedScore is what `explain` shows for the node that a planner chose; the others get 0.
	plannedScore = 99
)

// Window returns how long pods should gather before a live cycle.
func (e *Engine) Window() (longest time.Duration) {
	for _, prof := range e.profiles {
		if prof.planner != nil {
			longest = max(longest, prof.planner.Window())
		}
	}
	return longest
}

// optimize lets each profile's planner rearrange the pods that allocate has just placed.
func (e *Engine) optimize() {
	// One round of moves must settle before the next is judged.
	due := e.now.Sub(e.lastReoptimize).Abs() >= reoptimizeInterval && len(e.holders) == 0
	for _, name := range slices.Sorted(maps.Keys(e.profiles)) {
		prof := e.profiles[name]
		if prof.planner == nil {
			continue
		}
		var pods []*fw.Pod
		if prof.planner.Window() > 0 {
			for _, d := range e.result.Decisions {
				pods = append(pods, d.Pods...)
			}
		}
		if due && prof.planner.MaxMoves() > 0 {
			e.lastReoptimize, pods = e.now, append(pods, e.movable(prof)...)
		}
		if pods = e.free(prof, pods); len(pods) > 0 {
			e.replan(prof, pods)
		}
	}
}

func (e *Engine) reoptimization(pod *fw.Pod) (*fw.Claim, fw.Eviction) {
	return &fw.Claim{Action: fw.Reoptimize, Step: &fw.Step{Gang: pod.Gang}, Now: e.now}, e.evictionOf(pod)
}

// movable returns the running pods that could each be evicted alone.
func (e *Engine) movable(prof *profile) (pods []*fw.Pod) {
	for _, gang := range slices.SortedFunc(e.c.Gangs(), compareGangNames) {
		if e.profileOf(gang) != prof || e.barred(gang) != nil {
			continue
		}
		for _, pod := range slices.SortedFunc(slices.Values(gang.Pods), e.comparePods) {
			if pod.State == fw.Running && evictable(pod) && spareAround(pod) == nil && e.judge(e.reoptimization(pod)) != fw.Forbidden {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

// free keeps the pods whose place is a matter of room and cached rules alone.
func (e *Engine) free(prof *profile, pods []*fw.Pod) []*fw.Pod {
	// A pod that was placed by its neighbours needs them to stay.
	anchored := map[string]bool{}
	for _, d := range e.result.Decisions {
		for _, pod := range d.Pods {
			if pod.Object != nil && (drawnToPods(pod) || len(pod.Object.Spec.TopologySpreadConstraints) > 0) {
				anchored[pod.Namespace] = true
			}
		}
	}
	return slices.DeleteFunc(pods, func(pod *fw.Pod) bool {
		shape := pod.Shape
		return e.profileOf(pod.Gang) != prof || pod.State == fw.Promised || pod.Nominated != "" || pod.Node.Object == nil || anchored[pod.Namespace] || len(e.radii.Followers(pod)) > 0 ||
			shape.Slice.Devices+len(shape.Ports)+len(shape.Requests.Other) > 0 || e.innermostConstrained(pod.Gang, pod.Group) != nil || e.examined([]*fw.Pod{pod})
	})
}

func (e *Engine) replan(prof *profile, pods []*fw.Pod) {
	mark := e.c.Mark()
	genes := make([]fw.Gene, len(pods))
	for i, pod := range pods {
		if genes[i] = (fw.Gene{Pod: pod, Home: pod.Node}); pod.State == fw.Placed {
			e.c.Move(pod, fw.Position{State: fw.Waiting})
		}
	}
	// Reserved nodes and those that meet fewer of a pod's wishes are not on offer.
	type class struct {
		shape *fw.Shape
		wish  float64
	}
	offered := map[class][]*fw.Node{}
	for i := range genes {
		g := &genes[i]
		key := class{g.Pod.Shape, e.wish(g.Pod.Shape, g.Home)}
		if _, known := offered[key]; !known {
			offered[key] = nil
			for c := range e.candidates(key.shape, prof, e.sortedByName(nil)) {
				if c.fit == fitsNow && c.wish >= key.wish && e.reservations.byNode[c.node] == nil {
					offered[key] = append(offered[key], c.node)
				}
			}
		}
		g.Nodes = offered[key]
	}
	moves, ok := e.replay(genes, prof.planner.Plan(genes))
	if !ok {
		e.c.RollBack(mark)
		return
	}
	e.c.Commit()
	for _, d := range moves {
		e.result.Decisions, e.standIns = append(e.result.Decisions, d), append(e.standIns, d.Evictions[0].StandIn)
	}
	if i := slices.IndexFunc(pods, e.isExplained); i >= 0 {
		for _, c := range e.result.Candidates {
			if c.Fits {
				c.Scores[prof.plannerName] = 0
			}
			if c.Fits && c.Node == pods[i].Node.Name {
				c.Scores[prof.plannerName] = plannedScore
			}
		}
	}
	clear(e.misfits)
	e.loosened = true
}

// replay places the waiting pods in their order, and then moves the running ones.
func (e *Engine) replay(genes []fw.Gene, nodes []*fw.Node) (moves []Decision, ok bool) {
	for i, g := range genes {
		pod := g.Pod
		if pod.State == fw.Running {
			claim, eviction := e.reoptimization(pod)
			if nodes[i] == g.Home {
				continue
			}
			if len(eviction.Pods) > 1 || e.judge(claim, eviction) == fw.Forbidden {
				return nil, false
			}
			e.evict(pod)
			pod = standInOf(pod)
		}
		a := e.attempt(e.newStep(pod.Gang, []*fw.Pod{pod}))
		if a.nowOnly = true; !a.place(pod, &fw.NodeSet{Nodes: nodes[i : i+1]}) {
			return nil, false
		}
		if pod.StandIn {
			e.align(a.step, true)
			moves = append(moves, Decision{Gang: pod.Gang, Evictions: []Eviction{{Pod: g.Pod, Action: fw.Reoptimize, StandIn: pod}}})
		}
	}
	return moves, true
}

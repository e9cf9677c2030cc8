package engine

import (
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
	"github.com/berth-scheduler/berth/internal/engine/rank"
)

const (
	// reoptimizeInterval is how often running pods are offered to a planner.
	reoptimizeInterval = time.Minute
	// plannedScore is what `explain` shows for the node that a planner chose; the others get 0.
	plannedScore = 99
)

// Window returns how long pods should gather before a live cycle.
func (e *Engine) Window() (longest time.Duration) {
	for _, prof := range e.policies.Profiles {
		if prof.Planner.Policy != nil {
			longest = max(longest, prof.Planner.Policy.Window())
		}
	}
	return longest
}

// optimize lets each profile's planner rearrange the pods that allocate has just placed.
func (e *Engine) optimize() {
	// One round of moves must settle before the next is judged.
	due := e.now.Sub(e.lastReoptimize).Abs() >= reoptimizeInterval && len(e.holders) == 0
	for _, prof := range e.policies.Profiles {
		if prof.Planner.Policy == nil {
			continue
		}
		var pods []*fw.Pod
		if prof.Planner.Policy.Window() > 0 {
			for _, d := range e.draft.Decisions {
				pods = append(pods, d.Pods...)
			}
		}
		if due && prof.Planner.Policy.MaxMoves() > 0 {
			e.lastReoptimize, pods = e.now, append(pods, e.movable(prof)...)
		}
		if pods = e.free(prof, pods); len(pods) > 0 {
			e.replan(prof, pods)
		}
	}
}

// movable returns the running pods that could each be evicted alone.
func (e *Engine) movable(prof *policyset.Profile) (pods []*fw.Pod) {
	for _, gang := range slices.SortedFunc(e.c.Gangs(), policyset.CompareGangNames) {
		if e.policies.ProfileOf(gang) != prof || e.barred(gang) != nil {
			continue
		}
		for _, pod := range slices.SortedFunc(slices.Values(gang.Pods), e.policies.ComparePods) {
			if e.draft.MayMoveAlone(pod) {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

// free keeps the pods whose place is a matter of room and cached rules alone.
func (e *Engine) free(prof *policyset.Profile, pods []*fw.Pod) []*fw.Pod {
	// A pod that was placed by its neighbours needs them to stay.
	anchored := map[string]bool{}
	for _, d := range e.draft.Decisions {
		for _, pod := range d.Pods {
			if pod.Object != nil && (e.policies.DependsOnPods(pod) || len(pod.Object.Spec.TopologySpreadConstraints) > 0) {
				anchored[pod.Namespace] = true
			}
		}
	}
	return slices.DeleteFunc(pods, func(pod *fw.Pod) bool {
		shape := pod.Shape
		return e.policies.ProfileOf(pod.Gang) != prof || pod.State == fw.Promised || pod.Nominated != "" || pod.Node.Object == nil || anchored[pod.Namespace] || len(e.policies.Latency.Followers(pod)) > 0 ||
			shape.Slice.Devices+len(shape.Ports)+len(shape.Requests.Other) > 0 || e.policies.InnermostConstrained(pod.Gang, pod.Group) != nil || e.policies.Examined(pod)
	})
}

func (e *Engine) replan(prof *policyset.Profile, pods []*fw.Pod) {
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
		key := class{g.Pod.Shape, e.placer.Ranker.Wish(g.Pod.Shape, g.Home)}
		if _, known := offered[key]; !known {
			offered[key] = nil
			for c := range e.placer.Ranker.Candidates(key.shape, prof, e.placer.Ranker.SortedByName(nil)) {
				if c.Fit == rank.Now && c.Wish >= key.wish && e.c.Holds(cluster.Reservation).On(c.Node) == nil {
					offered[key] = append(offered[key], c.Node)
				}
			}
		}
		g.Nodes = offered[key]
	}
	moves, ok := e.replay(genes, prof.Planner.Policy.Plan(genes))
	if !ok {
		e.c.RollBack(mark)
		return
	}
	e.draft.CommitMoves(moves...)
	if i := slices.Index(pods, e.placer.Explainer.Pod); i >= 0 {
		for _, c := range e.placer.Explainer.Candidates {
			if c.Fits {
				c.Scores[prof.Planner.Name] = 0
			}
			if c.Fits && c.Node == pods[i].Node.Name {
				c.Scores[prof.Planner.Name] = plannedScore
			}
		}
	}
	e.placer.ForgetRefusals()
	e.loosened = true
}

// replay places the waiting pods in their order, and then moves the running ones.
func (e *Engine) replay(genes []fw.Gene, nodes []*fw.Node) (moves []plan.Move, ok bool) {
	for i, g := range genes {
		pod := g.Pod
		if pod.State == fw.Running {
			if nodes[i] == g.Home {
				continue
			}
			if !e.draft.MayMoveAlone(pod) {
				return nil, false
			}
			victim := e.draft.Evict(e.draft.OwnClaim(fw.Reoptimize, pod), e.draft.EvictionOf(pod))
			pod = plan.StandInFor(pod)
			moves = append(moves, plan.Move{Victim: victim, StandIn: pod})
		}
		step := e.draft.StepOf(pod)
		if !e.placer.Attempt(place.Request{Step: step, NowOnly: true}).PlacePod(pod, place.Only(nodes[i])) {
			return nil, false
		}
		e.draft.Align(step, pod.StandIn)
	}
	return moves, true
}

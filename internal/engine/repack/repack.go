// Package repack works out which nodes could be emptied by moving their pods to others that are in use.
// It serves assessments: the running scheduler makes no such moves.
package repack

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/cluster/power"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// maxGangPods is the largest gang that is moved whole to empty a node.
const maxGangPods = 16

// Result is the nodes that are left empty, and the moves that this takes.
type Result struct {
	Emptied []*fw.Node
	Moves   []plan.Eviction
}

type repacker struct {
	cluster  *cluster.Cluster
	policies *policyset.Set
	draft    *plan.Draft
	placer   *place.Placer
	// homeless are the shapes for which no node had room. Room only shrinks, so they are not tried again.
	homeless map[*fw.Shape]bool
}

// Run empties what it can of the nodes, in the order given, and leaves the model so. Every move passes the
// checks of any other eviction and placement. Nodes that are empty stay so.
func Run(c *cluster.Cluster, policies *policyset.Set, draft *plan.Draft, placer *place.Placer, nodes []*fw.Node) (result Result) {
	r := &repacker{c, policies, draft, placer, map[*fw.Shape]bool{}}
	for _, node := range c.Nodes() {
		if node.Object != nil && IsEmpty(node) {
			r.close(node)
		}
	}
	c.Commit()
	for _, node := range nodes {
		if IsEmpty(node) || !r.mayEmpty(node) {
			continue
		}
		draft.NewClaim(fw.Reoptimize, nil)
		victims := r.empty(node)
		if victims == nil {
			c.RollBack(0)
			continue
		}
		result.Emptied = append(result.Emptied, node)
		for _, victim := range victims {
			draft.CommitRestart(victim.Victim)
			result.Moves = append(result.Moves, victim.moves()...)
		}
	}
	return result
}

// IsEmpty reports whether a node holds nothing but the pods that belong to it.
func IsEmpty(node *fw.Node) bool { return !power.LoadOf(node).Awake }

func (r *repacker) mayEmpty(node *fw.Node) bool {
	if power.HoldsRoom(node) || len(r.cluster.Holds(cluster.Reservation).On(node)) > 0 {
		return false
	}
	return !slices.ContainsFunc(node.Pods, func(pod *fw.Pod) bool {
		return pod.State.InSoon() && !pod.Daemon && (pod.State != fw.Running || pod.Gang == nil || pod.Gang.Barred != nil || r.homeless[pod.Shape])
	})
}

// close takes every pod slot of a node, so that the placer's caches see it as full.
func (r *repacker) close(node *fw.Node) {
	slots := fw.Resources{Pods: node.Allocatable.Pods}
	filler := &fw.Pod{StandIn: true, PodInfo: fw.PodInfo{
		Name: node.Name, UID: types.UID("closing-" + node.Name), Daemon: true, Shape: &fw.Shape{Key: "closing", Requests: slots},
	}}
	r.cluster.Move(filler, fw.Position{State: fw.Promised, Node: node})
}

type victim struct {
	*plan.Victim
	lost []float64
}

func (v victim) moves() (moves []plan.Eviction) {
	for i, pod := range v.Pods {
		to := v.Successors[pod]
		moves = append(moves, plan.Eviction{Pod: pod, Action: v.Action, Cause: v.Cause, From: v.From[i].Node, To: to.Node, GPUs: to.GPUs, LostGPUSeconds: v.lost[i]})
	}
	return moves
}

// empty moves every pod off a node inside the transaction. It returns nil if one cannot go.
func (r *repacker) empty(node *fw.Node) (victims []victim) {
	pods := slices.DeleteFunc(slices.Clone(node.Pods), func(pod *fw.Pod) bool { return pod.State != fw.Running || pod.Daemon })
	slices.SortFunc(pods, func(a, b *fw.Pod) int { return cmp.Or(place.LargestFirst(a, b), strings.Compare(a.Key(), b.Key())) })
	r.close(node)
	if !r.hasRoomElsewhere(pods[0]) {
		return nil
	}
	for _, pod := range pods {
		if pod.State != fw.Running {
			continue // It went with another of its gang.
		}
		eviction := r.draft.EvictionOf(pod)
		if len(eviction.Pods) > maxGangPods || slices.ContainsFunc(eviction.Pods, staysPut) {
			return nil
		}
		lost := r.draft.Meter.ByPod(eviction.Pods, r.draft.Now)
		evicted := r.draft.Evict(r.draft.OwnClaim(fw.Reoptimize, pod), eviction, plan.SavesPower)
		if evicted == nil {
			return nil
		}
		victims = append(victims, victim{evicted, lost})
	}
	for _, v := range victims {
		if !r.restart(v.Victim) {
			return nil
		}
	}
	return victims
}

// staysPut leaves a pod with a latency bound to the joint plan, which moves it together with its backup.
func staysPut(pod *fw.Pod) bool { return pod.State != fw.Running || pod.Bounds != nil }

func (r *repacker) hasRoomElsewhere(pod *fw.Pod) bool {
	if !r.placer.Ranker.FitsSomewhere(pod.Shape, r.policies.ProfileOf(pod.Gang)) {
		r.homeless[pod.Shape] = true
	}
	return !r.homeless[pod.Shape]
}

func (r *repacker) restart(v *plan.Victim) bool {
	standIns := make([]*fw.Pod, len(v.Pods))
	v.Successors = map[*fw.Pod]*fw.Pod{}
	for i, pod := range v.Pods {
		standIns[i] = plan.StandInFor(pod)
		v.Successors[pod] = standIns[i]
	}
	step := r.draft.StepOf(standIns...)
	if r.policies.Admit(step) != nil || !r.placer.Place(place.Request{Step: step}) || !v.Gang.Root.Satisfied() {
		return false
	}
	r.draft.Promise(step)
	return true
}

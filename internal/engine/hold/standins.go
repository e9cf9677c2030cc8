package hold

import (
	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

// giveTo has a waiting pod take a hold's room in this cycle.
func (k *Keeper) giveTo(pod *fw.Pod, hold cluster.Hold) {
	k.Nodes[pod], k.gpus[pod] = k.cluster.Node(hold.Node), hold.GPUs
}

func standInFor(hold *cluster.Hold, gang *fw.Gang, group *fw.Group) *fw.Pod {
	standIn := plan.StandInFor(&fw.Pod{PodInfo: *hold.Predecessor, Gang: gang, Group: group})
	if hold.Predecessor.UID == "" {
		standIn.UID = types.UID("for-" + hold.Predecessor.Key())
	}
	return standIn
}

func (k *Keeper) commitStandIn(standIn *fw.Pod, hold cluster.Hold) {
	k.draft.CommitHeld(&fw.Step{Gang: standIn.Gang, Pods: []*fw.Pod{standIn}})
	k.entered, k.standsFor[standIn] = append(k.entered, standIn), hold.Predecessor
}

// enterAnywhere enters a hold's room on its node, or on another if that one no longer suits, and reports whether it found any.
func (k *Keeper) enterAnywhere(hold *cluster.Hold, gang *fw.Gang, group *fw.Group) bool {
	standIn := standInFor(hold, gang, group)
	step := k.draft.StepOf(standIn)
	own := place.Request{Step: step, IgnoreReservations: true,
		Pinned: map[*fw.Pod]*fw.Node{standIn: k.cluster.Node(hold.Node)}, GPUs: map[*fw.Pod][]int{standIn: hold.GPUs}}
	if k.policies.Admit(step) != nil || !k.placer.Place(own) && !k.placer.Place(place.Request{Step: step}) {
		return false
	}
	hold.Node, hold.GPUs = standIn.Node.Name, standIn.GPUs
	k.commitStandIn(standIn, *hold)
	return true
}

// endTakenHolds ends those whose room a claimant has taken in this cycle.
func (k *Keeper) endTakenHolds() {
	for standIn, predecessor := range k.standsFor {
		if standIn.State != fw.Gone {
			continue
		}
		for _, kind := range []cluster.HoldKind{cluster.Move, cluster.LostMember} {
			k.end(kind, func(hold cluster.Hold) bool { return hold.Predecessor == predecessor })
		}
	}
}

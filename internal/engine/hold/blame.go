package hold

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

// Blame gives the reason Reserved to a step that would fit but for held room. It returns any other refusal as it is.
func (k *Keeper) Blame(step *fw.Step, refusal *plan.Refusal) *plan.Refusal {
	if len(k.entered) == 0 || !refusal.Wait.MoreNodesHelp || refusal.Wait.Reason == fw.Reserved {
		return refusal
	}
	if known := k.blamed[refusal]; known != nil {
		return known
	}
	k.blamed[refusal] = refusal
	if holder, node := k.holderInTheWay(step); holder != nil {
		name := holder.Key()
		if holder.StandIn {
			name = "a pod that " + holder.Gang.Kind + " " + holder.Gang.Key() + " has yet to get"
			if holder.Controller != "" {
				name = "the successor of " + holder.Key()
			}
		}
		wait := &fw.Wait{Reason: fw.Reserved, MoreNodesHelp: true, Detail: fw.Sayf("the room on %s is held for %s", node.Name, name)}
		wait.Private, wait.Public = holder.Namespace, fw.Sayf("the room on %s is held for a pod of another namespace", node.Name)
		// Once the holder has started, the reason is another.
		k.blamed[refusal] = &plan.Refusal{Wait: wait, Wake: refusal.Or(plan.Wake{FitOn: cluster.PodStarted})}
	}
	return k.blamed[refusal]
}

func (k *Keeper) holderInTheWay(step *fw.Step) (*fw.Pod, *fw.Node) {
	defer k.cluster.RollBack(k.cluster.Mark())
	profile, sets := k.policies.ProfileOf(step.Gang), plan.PodSets(step.Pods)
	holderOn := map[*fw.Node]*fw.Pod{}
	for _, pod := range k.entered {
		suits := func(set plan.PodSet) bool { return k.placer.Ranker.FitsIfEmpty(set.Shape, profile, pod.Node) }
		if pod.State == fw.Promised && pod.Gang != step.Gang && slices.ContainsFunc(sets, suits) {
			holderOn[pod.Node] = pod
			k.cluster.Move(pod, fw.Position{State: fw.Waiting})
		}
	}
	if len(holderOn) == 0 || !k.placer.Place(place.Request{Step: step}) {
		return nil, nil
	}
	for _, pod := range step.Pods {
		if holder := holderOn[pod.Node]; holder != nil {
			return holder, pod.Node
		}
	}
	return nil, nil
}

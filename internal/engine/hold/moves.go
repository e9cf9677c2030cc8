package hold

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

// moveLife is how long room is held for the successor of a moved pod.
const moveLife = 5 * time.Minute

// matchSuccessors gives each moved pod's successor the room that is held for it.
// Otherwise the successor could take the very room that the move freed.
func (k *Keeper) matchSuccessors() {
	moves := k.cluster.Holds(cluster.Move)
	if moves.Len() == 0 {
		return
	}
	byOwner, matched := maps.Collect(moves.All()), map[*fw.Pod]bool{}
	for _, owner := range slices.SortedFunc(maps.Keys(byOwner), func(a, b cluster.HoldOwner) int { return cmp.Compare(a.Pod, b.Pod) }) {
		var open []cluster.Hold
		for _, hold := range byOwner[owner] {
			hold.Until = hold.Since.Add(moveLife)
			successor := k.successorOf(hold, matched)
			matched[successor] = true
			if k.draft.Now.After(hold.Until) || successor != nil && successor.State != fw.Waiting {
				continue
			}
			relative := k.complete(&hold)
			if successor == nil {
				k.enterStandIn(hold, relative)
			} else {
				k.Nodes[successor], k.gpus[successor], k.successors[successor] = k.cluster.Node(hold.Node), hold.GPUs, hold
			}
			open, k.Next = append(open, hold), plan.Earliest(k.Next, hold.Until.Add(time.Second))
		}
		moves.Set(owner, open)
	}
}

// successorOf returns a pod of the controller that has taken the room since the move, else one that waits, else nil.
func (k *Keeper) successorOf(hold cluster.Hold, matched map[*fw.Pod]bool) (best *fw.Pod) {
	inRoom := func(pod *fw.Pod) bool { return pod.Node != nil && pod.Node.Name == hold.Node }
	for _, pod := range k.cluster.PodsOf(hold.Predecessor.Controller) {
		placed := pod.State.Active() && !pod.Created.Before(hold.Since) && pod.UID != hold.Predecessor.UID && inRoom(pod)
		if matched[pod] || !placed && !pod.Eligible() {
			continue
		}
		nominated := func(pod *fw.Pod) bool { return k.cluster.Nominated(pod) == hold.Node }
		if best == nil || cmp.Or(int(best.State)-int(pod.State), fw.TrueFirst(nominated(pod), nominated(best)), k.policies.ComparePods(pod, best)) < 0 {
			best = pod
		}
	}
	return best
}

// complete fills in what a hold that was read back lacks, from the moved pod or else from
// another of its controller. It returns a pod of the gang that the successor will join, or nil.
func (k *Keeper) complete(hold *cluster.Hold) (relative *fw.Pod) {
	old := hold.Predecessor
	pods := slices.Clone(k.cluster.PodsOf(old.Controller))
	if hold.Gang != nil {
		pods = append(pods, hold.Gang.Pods...)
	}
	pods = slices.DeleteFunc(pods, func(pod *fw.Pod) bool { return pod.StandIn || pod.Group == nil })
	if len(pods) == 0 {
		return nil
	}
	relative = slices.MinFunc(pods, func(a, b *fw.Pod) int {
		return cmp.Or(fw.TrueFirst(a.Name == old.Name, b.Name == old.Name), fw.TrueFirst(a.Controller == old.Controller, b.Controller == old.Controller), cluster.ByName(a, b))
	})
	hold.Queue = cmp.Or(hold.Queue, relative.Gang.Queue.Name)
	if old.UID == "" && relative.Name == old.Name && relative.State != fw.Waiting {
		hold.Predecessor, hold.Gang = new(relative.PodInfo), relative.Gang
	}
	alone := relative.Gang.Kind == "Pod"
	if alone || relative.Controller != old.Controller && len(relative.Gang.Root.Children) > 0 {
		return nil
	}
	return relative
}

// enterStandIn enters a move's room, if it is still there, and charges it to its queue.
// With a relative it also counts in that pod's gang.
func (k *Keeper) enterStandIn(hold cluster.Hold, relative *fw.Pod) {
	standIn := plan.StandInFor(&fw.Pod{PodInfo: *hold.Predecessor})
	if hold.Predecessor.UID == "" {
		standIn.UID = types.UID("for-" + hold.Predecessor.Key())
	}
	if relative != nil {
		standIn.Gang, standIn.Group = relative.Gang, relative.Group
	} else {
		standIn.Gang = k.gangOfOne(hold)
		standIn.Group = standIn.Gang.Root
	}
	node := k.cluster.Node(hold.Node)
	if node != nil && k.placer.PlaceUnfiltered(standIn, node, hold.GPUs...) {
		k.draft.CommitHeld(&fw.Step{Gang: standIn.Gang, Pods: []*fw.Pod{standIn}})
		k.entered = append(k.entered, standIn)
	}
}

// gangOfOne returns a gang that lasts for this cycle, and is there only to pay.
func (k *Keeper) gangOfOne(hold cluster.Hold) *fw.Gang {
	gang := &fw.Gang{Queue: cmp.Or(k.cluster.Queue(hold.Queue), k.cluster.Queue(fw.DefaultQueue))}
	gang.Namespace, gang.Name, gang.Kind, gang.Root, gang.Preemptible = hold.Predecessor.Namespace, hold.Predecessor.Name, "Pod", &fw.Group{}, true
	if hold.Gang != nil {
		gang.Priority, gang.Preemptible, gang.Profile = hold.Gang.Priority, hold.Gang.Preemptible, hold.Gang.Profile
	}
	return gang
}

// CancelMove ends the room that is held for the successor of a pod that stays after all.
func (k *Keeper) CancelMove(pod types.UID) {
	k.endMove(func(hold cluster.Hold) bool { return hold.Predecessor.UID == pod })
}

func (k *Keeper) endMove(is func(cluster.Hold) bool) {
	moves := k.cluster.Holds(cluster.Move)
	for owner, holds := range moves.All() {
		if slices.ContainsFunc(holds, is) {
			moves.Set(owner, slices.DeleteFunc(slices.Clone(holds), is))
			return
		}
	}
}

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

// matchMoves gives each moved pod's successor the room that is held for it.
// Otherwise the successor could take the very room that the move freed.
func (k *Keeper) matchMoves(matched map[*fw.Pod]bool) {
	moves := k.cluster.Holds(cluster.Move)
	if moves.Len() == 0 {
		return
	}
	byOwner := maps.Collect(moves.All())
	for _, owner := range slices.SortedFunc(maps.Keys(byOwner), func(a, b cluster.HoldOwner) int { return cmp.Compare(a.Pod, b.Pod) }) {
		var open []cluster.Hold
		for _, hold := range byOwner[owner] {
			successor := k.successorOf(hold, matched)
			matched[successor] = true
			relative := k.complete(&hold)
			if !k.renew(&hold) || successor != nil && successor.State != fw.Waiting {
				continue
			}
			if successor == nil {
				k.enterMove(hold, relative)
			} else {
				k.giveTo(successor, hold)
				k.successors[successor] = hold
			}
			open = append(open, hold)
			k.lapsesAt(hold.Until)
		}
		moves.Set(owner, open)
	}
}

// renew works out until when a successor may come, and reports whether one still can.
// Most controllers make it only once the old pod has gone.
func (k *Keeper) renew(hold *cluster.Hold) bool {
	old, from := hold.Predecessor, hold.Since
	for _, pod := range k.cluster.PodsOf(old.Controller) {
		if pod.UID == old.UID && pod.State == fw.Leaving && pod.Deleted.After(from) {
			from = pod.Deleted
		}
	}
	if until := from.Add(cluster.SuccessorPatience); until.After(hold.Until) {
		hold.Until = until
	}
	return !k.draft.Now.After(hold.Until) && (old.Owner == nil || !old.Owner.Ended && old.Owner.Wants != 0)
}

func (k *Keeper) lapsesAt(until time.Time) { k.Next = plan.Earliest(k.Next, until.Add(time.Second)) }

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
	moved := func(pod *fw.Pod) bool { return pod.Name == old.Name }
	relative = slices.MinFunc(pods, func(a, b *fw.Pod) int {
		return cmp.Or(fw.TrueFirst(moved(a), moved(b)), fw.TrueFirst(a.Controller == old.Controller, b.Controller == old.Controller), cluster.ByName(a, b))
	})
	hold.Queue = cmp.Or(hold.Queue, relative.Gang.Queue.Name)
	if old.Owner == nil && relative.Controller == old.Controller {
		old.Owner = relative.Owner
	}
	if old.UID == "" && moved(relative) && relative.State != fw.Waiting {
		hold.Predecessor, hold.Gang = new(relative.PodInfo), relative.Gang
	}
	alone := relative.Gang.Kind == "Pod"
	if alone || relative.Controller != old.Controller && len(relative.Gang.Root.Children) > 0 {
		return nil
	}
	return relative
}

// enterMove enters a move's room, if it is still there, and charges it to its queue.
// With a relative it also counts in that pod's gang.
func (k *Keeper) enterMove(hold cluster.Hold, relative *fw.Pod) {
	var standIn *fw.Pod
	if relative != nil {
		standIn = standInFor(&hold, relative.Gang, relative.Group)
	} else {
		gang := k.gangOfOne(hold)
		standIn = standInFor(&hold, gang, gang.Root)
	}
	node := k.cluster.Node(hold.Node)
	if node != nil && k.placer.PlaceUnfiltered(standIn, node, hold.GPUs...) {
		k.commitStandIn(standIn, hold)
	}
}

// gangOfOne returns a gang that lasts for this cycle, and is there only to pay.
func (k *Keeper) gangOfOne(hold cluster.Hold) *fw.Gang {
	gang := &fw.Gang{Queue: cmp.Or(k.cluster.Queue(hold.Queue), k.cluster.Queue(fw.DefaultQueue))}
	gang.Namespace, gang.Name, gang.Kind, gang.Root, gang.Preemptible = hold.Predecessor.Namespace, hold.Predecessor.Name, "Pod", &fw.Group{}, true
	if hold.Gang != nil {
		gang.Priority, gang.Preemptible, gang.Profile = hold.Gang.Priority, hold.Gang.Preemptible, hold.Gang.Profile
		gang.PodPriority = hold.Gang.PodPriority
	}
	return gang
}

// CancelMove ends the room that is held for the successor of a pod that stays after all.
func (k *Keeper) CancelMove(pod types.UID) {
	k.end(cluster.Move, func(hold cluster.Hold) bool { return hold.Predecessor.UID == pod })
}

func (k *Keeper) end(kind cluster.HoldKind, is func(cluster.Hold) bool) {
	all := k.cluster.Holds(kind)
	for owner, holds := range all.All() {
		if slices.ContainsFunc(holds, is) {
			all.Set(owner, slices.DeleteFunc(slices.Clone(holds), is))
			return
		}
	}
}

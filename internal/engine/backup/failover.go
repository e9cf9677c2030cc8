package backup

import (
	"cmp"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/rank"
)

// failoverGrace is how long a node must have been not ready before its pods are evicted. A kubelet that restarts takes less.
const failoverGrace = 20 * time.Second

// lostRoom is the room in a placeholder that is held for a pod whose host has failed.
type lostRoom struct {
	pod    *fw.Pod
	backup *fw.Node
}

// FailOver evicts the covered pods of failed nodes, and finds their replacements. It returns
// those whose backup has not failed too, each with that node. The placeholders
// there stay lifted for the replacements until EndFailOver.
func (k *Keeper) FailOver() (replacements map[*fw.Pod]*fw.Node, events cluster.Events) {
	if k.Next = (time.Time{}); !k.cluster.HasBounded() {
		clear(k.handedOver)
		return nil, events
	}
	k.takeBackUnusedRoom()
	k.cluster.Commit()
	lost := k.boundedWhere(cluster.Lost)
	for _, pod := range lost {
		if pod.State == fw.Running && pod.Controller != "" && k.isDue(pod) {
			k.evictLost(pod)
		}
	}
	if k.review {
		k.dropInvalidBackups()
	}
	replacements = map[*fw.Pod]*fw.Node{}
	for _, old := range lost {
		pod := k.replacementOf(old)
		if pod == nil || old.State == fw.Running && k.draft.Now.Before(old.Node.NotReadySince.Add(failoverGrace)) {
			continue
		}
		k.replaces[pod], k.excused[pod] = lostRoom{old, old.Backup}, true
		k.changes.Touch(pod.Gang)
		if !old.Backup.Failed() {
			replacements[pod], k.lifted = old.Backup, append(k.lifted, old.Backup)
			k.cluster.Lift(old.Backup, true)
		}
	}
	k.cluster.Commit()
	return replacements, k.takeChanges()
}

// EndFailOver puts the placeholders back, and shrinks them to the room that is left.
func (k *Keeper) EndFailOver() cluster.Events {
	k.restorePlaceholders(k.lifted...)
	k.lifted = nil
	k.cluster.Commit()
	return k.takeChanges()
}

func (k *Keeper) restorePlaceholders(nodes ...*fw.Node) {
	for _, node := range nodes {
		k.cluster.Lift(node, false)
	}
	if len(nodes) > 0 {
		k.review = true
		k.shrinkOverfull()
	}
}

// isDue reports whether a lost pod is to be evicted now. On a node that is only silent it may well
// still run, and an eviction would end it once the link is back: that needs a place for its successor.
func (k *Keeper) isDue(pod *fw.Pod) bool {
	if due := pod.Node.NotReadySince.Add(failoverGrace); k.draft.Now.Before(due) {
		k.Next = plan.Earliest(k.Next, due)
		return false
	}
	if !pod.Node.Unreachable || !pod.Backup.Failed() {
		return true
	}
	profile := cmp.Or(k.policies.ProfileFor(pod), k.policies.DefaultProfile)
	return k.placer.Ranker.Best(pod.Shape, profile, k.pairing(pod).Hosts()).Fit != rank.Never
}

func (k *Keeper) evictLost(pod *fw.Pod) {
	victim := k.draft.Evict(k.draft.OwnClaim(fw.Failover, pod), alone(pod), plan.HostFailed)
	if victim == nil {
		return
	}
	if !pod.Backup.Failed() {
		victim.Backup = pod.Backup
	}
	k.changes.Add(k.draft.CommitEvictions(victim))
}

// alone is the eviction of a pod that serves nobody where it is, so that its gang loses nothing by it.
func alone(pod *fw.Pod) fw.Eviction {
	return fw.Eviction{Gang: pod.Gang, Pods: []*fw.Pod{pod}, Whole: len(pod.Gang.Pods) == 1}
}

// replacementOf returns the oldest waiting pod of the same controller that replaces no other, or nil.
func (k *Keeper) replacementOf(lost *fw.Pod) (oldest *fw.Pod) {
	for _, pod := range k.cluster.PodsOf(lost.Controller) {
		if pod.Eligible() && k.replaces[pod].pod == nil && (oldest == nil || oldestFirst(pod, oldest) < 0) {
			oldest = pod
		}
	}
	return oldest
}

// HandOver ends, inside the transaction, the room that is held for the lost pods
// that a placed step replaces. It returns the nodes on which that was.
func (k *Keeper) HandOver(step *fw.Step) []*fw.Node {
	if len(k.replaces) == 0 {
		return nil
	}
	for _, pod := range step.Pods {
		if room := k.replaces[pod]; room.pod != nil && room.pod.Backup != nil {
			k.setBackup(room.pod, nil)
			k.handedOver[pod] = room
		}
	}
	return k.takeChanges().Freed
}

// EndCycle follows the handing out of the plan. It returns the room that has been freed since the last gang's turn.
func (k *Keeper) EndCycle() cluster.Events {
	k.takeBackUnusedRoom()
	k.cluster.Commit()
	k.Planner.Reoptimize = false
	return k.takeChanges()
}

// takeBackUnusedRoom holds a lost pod's room again if its replacement was placed, but has not been bound after all.
func (k *Keeper) takeBackUnusedRoom() {
	for pod, room := range k.handedOver {
		if pod.State == fw.Binding {
			continue
		}
		delete(k.handedOver, pod)
		if old := room.pod; pod.State != fw.Running && old.Node != nil && old.Node.Failed() && old.Backup == nil && !room.backup.Failed() {
			k.setBackup(old, room.backup)
		}
	}
}

// Replaced returns, for each replacement that the plan places, the lost pod whose room it takes.
func (k *Keeper) Replaced() (replaced map[*fw.Pod]*fw.Pod) {
	for pod, room := range k.replaces {
		if !pod.State.Planned() {
			continue
		}
		if replaced == nil {
			replaced = map[*fw.Pod]*fw.Pod{}
		}
		replaced[pod] = room.pod
	}
	return replaced
}

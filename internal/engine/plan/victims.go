package plan

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// Victim is an eviction that has passed every check, and is under way in the open transaction.
type Victim struct {
	fw.Eviction
	Action  fw.Action
	Verdict fw.Verdict
	// From is where each pod was.
	From []fw.Position
}

// Evict is the one way to evict: it judges the eviction, and takes the pods' room
// away inside the transaction. It returns nil if that is not allowed.
func (d *Draft) Evict(claim *fw.Claim, eviction fw.Eviction) *Victim {
	verdict := d.Judge(claim, eviction)
	if verdict == fw.Forbidden {
		return nil
	}
	v := &Victim{Eviction: eviction, Action: claim.Action, Verdict: verdict, From: make([]fw.Position, len(eviction.Pods))}
	for i, pod := range eviction.Pods {
		v.From[i] = pod.Position
		d.Vacate(pod)
	}
	return v
}

// Judge returns the worst verdict on an eviction, in the cluster as it is.
func (d *Draft) Judge(claim *fw.Claim, eviction fw.Eviction) (worst fw.Verdict) {
	for _, pod := range eviction.Pods {
		if !d.Evictable(pod) || d.isSpared(pod) {
			return fw.Forbidden
		}
	}
	for _, filter := range d.policies.VictimFilters {
		worst = max(worst, filter.JudgeVictim(claim, eviction))
		if worst == fw.Forbidden {
			break
		}
	}
	return worst
}

// Evictable reports whether a pod could be a victim of any claim.
func (d *Draft) Evictable(pod *fw.Pod) bool {
	return (pod.State == fw.Running || pod.State.Planned()) && !pod.Daemon && !pod.StandIn
}

// Vacate takes a pod's room away with no check, for a trial that will be rolled back.
// A pod that was only promised its room just waits again.
func (d *Draft) Vacate(pod *fw.Pod) {
	if pod.State.Planned() {
		d.cluster.Move(pod, fw.Position{State: fw.Waiting})
		return
	}
	to := pod.In(fw.Leaving)
	to.Backup = nil
	d.cluster.Move(pod, to)
}

// EvictionOf returns the least that a pod's gang must give up to lose it, so
// that it is never left running below its minimum.
func (d *Draft) EvictionOf(pod *fw.Pod) fw.Eviction {
	if group := GoesWith(pod); group != nil {
		return d.EvictionOfGroup(pod.Gang, group)
	}
	return fw.Eviction{Gang: pod.Gang, Pods: []*fw.Pod{pod}, Whole: len(pod.Gang.Pods) == 1}
}

// EvictionOfGroup returns the eviction of all that a group has on nodes.
func (d *Draft) EvictionOfGroup(gang *fw.Gang, group *fw.Group) fw.Eviction {
	eviction := fw.Eviction{Gang: gang, Whole: group == gang.Root}
	for _, pod := range gang.Pods {
		if pod.State.Active() && group.Contains(pod.Group) {
			eviction.Pods = append(eviction.Pods, pod)
		}
	}
	slices.SortFunc(eviction.Pods, d.policies.ComparePods)
	return eviction
}

// GoesWith returns the smallest group around a pod that its gang can do without,
// which is the root if there is none. It returns nil if the pod can go alone.
func GoesWith(pod *fw.Pod) *fw.Group {
	gang := pod.Gang
	switch {
	case len(gang.Pods) == 1:
		return nil
	case gang.Indivisible || pod.Leader || !gang.Root.Satisfied():
		return gang.Root
	case survives(pod.Group, 1):
		return nil
	}
	for group := pod.Group; group.Parent != nil; group = group.Parent {
		counted := group.Satisfied() && group.Minimum() > 0
		if (!counted || group.Parent.ChildrenShort() < 0) && survives(group.Parent, group.Active) {
			return group
		}
	}
	return gang.Root
}

// survives reports whether a group and those above it keep their minimum of pods with n fewer.
func survives(group *fw.Group, n int) bool {
	for g := group; g != nil; g = g.Parent {
		if g.Active-n+g.Succeeded < g.MinPods || g.Parent == nil && g.Active == n || g.ChildrenShort() > 0 {
			return false
		}
	}
	return true
}

package plan

import (
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/loss"
)

// Victim is an eviction that has passed every check, and is under way in the open transaction.
type Victim struct {
	fw.Eviction
	Action  fw.Action
	Cause   Cause
	Verdict fw.Verdict
	// From is where each pod was.
	From []fw.Position
	// lost is the GPU-seconds that each loses.
	lost []float64
	// Successors, if the victim moves, has what holds each pod's new place: a
	// stand-in, or the pod itself if it had only been promised its old one.
	Successors map[*fw.Pod]*fw.Pod
	// Backup, if set, is the node in whose placeholder a lost pod is to restart.
	Backup *fw.Node
}

func (v *Victim) stopsPods() bool {
	return slices.ContainsFunc(v.From, func(from fw.Position) bool { return from.State == fw.Running })
}

// NewClaim returns the claim under which victims are judged. A cycle's first one must be made outside any trial.
func (d *Draft) NewClaim(action fw.Action, step *fw.Step) *fw.Claim {
	for _, pod := range d.dependents {
		for _, other := range d.policies.Needs(pod) {
			d.needed[other] = true
		}
	}
	d.dependents = nil
	return &fw.Claim{Action: action, Step: step, Now: d.Now}
}

// OwnClaim returns the claim by which a pod is evicted for its own sake.
func (d *Draft) OwnClaim(action fw.Action, pod *fw.Pod) *fw.Claim {
	return d.NewClaim(action, &fw.Step{Gang: pod.Gang})
}

// Evict is the one way to evict: it judges the eviction, and takes the pods' room
// away inside the transaction. It returns nil if that is not allowed.
func (d *Draft) Evict(claim *fw.Claim, eviction fw.Eviction, cause Cause) *Victim {
	measured := d.Measure(eviction)
	verdict := d.JudgeMeasured(claim, &measured)
	if verdict == fw.Forbidden {
		return nil
	}
	v := &Victim{Eviction: measured.Eviction, Action: claim.Action, Cause: cause, Verdict: verdict, From: make([]fw.Position, len(eviction.Pods))}
	v.lost = d.Meter.ByPod(eviction.Pods, d.Now)
	for i, pod := range eviction.Pods {
		v.From[i] = pod.Position
		d.Vacate(pod)
	}
	return v
}

// Judge returns the worst verdict on an eviction, in the cluster as it is.
// It forbids any that would spoil an earlier decision.
func (d *Draft) Judge(claim *fw.Claim, eviction fw.Eviction) fw.Verdict {
	return d.JudgeMeasured(claim, new(d.Measure(eviction)))
}

// Measured is an eviction whose Harm is filled in, with all that it would destroy.
type Measured struct {
	fw.Eviction
	Loss loss.Loss
}

// Measure measures an eviction in the cluster as it is.
func (d *Draft) Measure(eviction fw.Eviction) Measured {
	lost := d.Meter.Of(eviction.Pods, d.Now)
	eviction.Harm = lost.Harm
	return Measured{eviction, lost}
}

// JudgeMeasured is Judge for a caller that has the measure.
func (d *Draft) JudgeMeasured(claim *fw.Claim, eviction *Measured) (worst fw.Verdict) {
	for _, pod := range eviction.Pods {
		if !d.Evictable(pod) || len(d.needed) > 0 && d.needed[pod] {
			return fw.Forbidden
		}
		if len(d.spared) > 0 && !d.spared[pod].IsZero() {
			claim.RetryAt(d.spared[pod])
			return fw.Forbidden
		}
	}
	for _, filter := range d.policies.VictimFilters {
		worst = max(worst, filter.JudgeVictim(claim, eviction.Eviction))
		if worst == fw.Forbidden {
			break
		}
	}
	return worst
}

// Evictable reports whether a pod could be the victim of any claim. One that this cycle has decided on cannot.
func (d *Draft) Evictable(pod *fw.Pod) bool {
	return !pod.Daemon && (pod.State == fw.Running || pod.State.Planned() && d.revocable[pod])
}

// Spare keeps a pod from being a victim for a while.
func (d *Draft) Spare(pod *fw.Pod, until time.Time) { d.spared[pod] = until }

// Vacate takes a pod's room away with no check, for a trial that will be rolled back.
// A pod that was only promised its room just waits again.
func (d *Draft) Vacate(pod *fw.Pod) {
	if pod.StandIn {
		d.cluster.Move(pod, fw.Position{})
		return
	}
	if pod.State.Planned() {
		d.cluster.Move(pod, fw.Position{State: fw.Waiting})
		return
	}
	to := pod.In(fw.Leaving)
	if !pod.Node.Failed() {
		to.Backup = nil // Only a lost pod's successor has a right to it.
	}
	d.cluster.Move(pod, to)
}

// MayMoveAlone reports whether a running pod could be moved for its own sake, with no other of its gang.
func (d *Draft) MayMoveAlone(pod *fw.Pod) bool {
	return pod.State == fw.Running && pod.Controller != "" && pod.Gang.Barred == nil && pod.Gang.Closed == nil && GoesWith(pod) == nil &&
		d.Judge(d.OwnClaim(fw.Reoptimize, pod), d.EvictionOf(pod)) != fw.Forbidden
}

// EvictionOf returns the least that a pod's gang must give up to lose it, so
// that it is never left running below its minimum.
func (d *Draft) EvictionOf(pod *fw.Pod) fw.Eviction {
	if group := GoesWith(pod); group != nil {
		return d.EvictionOfGroup(pod.Gang, group)
	}
	return fw.Eviction{Gang: pod.Gang, Pods: []*fw.Pod{pod}, Whole: pod.Gang.Root.Active == 1 && !pod.Later}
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
	gang, count := pod.Gang, CounterFor(pod.State)
	switch {
	case len(gang.Pods) == 1, pod.Later && countStarted(gang.Root) > 0:
		return nil
	case pod.Later:
		return gang.Root
	case gang.Indivisible || pod.Leader:
		return gang.Root
	case survives(pod.Group, 1, count):
		return nil
	case !gang.Root.SatisfiedBy(count):
		return gang.Root
	}
	for group := pod.Group; group.Parent != nil; group = group.Parent {
		counted := group.SatisfiedBy(count) && group.Minimum() > 0
		if (!counted && group.Parent.SatisfiedBy(count) || group.Parent.ChildrenShort(count) < 0) && survives(group.Parent, count(group), count) {
			return group
		}
	}
	return gang.Root
}

// CounterFor returns which pods may make up a gang's minimum when it loses one in the given state.
// A pod that has not started cannot stand in for one that runs.
func CounterFor(state fw.State) fw.Counter {
	if state.Planned() {
		return fw.CountActive
	}
	return countStarted
}

// survives reports whether a group and those above it keep their minimum of pods with n fewer.
func survives(group *fw.Group, n int, count fw.Counter) bool {
	for g := group; g != nil; g = g.Parent {
		if count(g)-n+g.Succeeded < g.MinPods || g.Parent == nil && count(g) == n {
			return false
		}
	}
	return true
}

// countStarted counts the pods that had their nodes before this cycle.
func countStarted(g *fw.Group) int { return g.Active - g.Promised - g.Placed }

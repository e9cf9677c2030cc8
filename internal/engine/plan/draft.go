package plan

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/loss"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
	"github.com/berth-scheduler/berth/internal/engine/turnover"
)

// Draft is the plan of the present cycle.
type Draft struct {
	cluster  *cluster.Cluster
	policies *policyset.Set
	// Now is the time of the present cycle, or of the last.
	Now      time.Time
	Meter    loss.Meter
	Turnover *turnover.Tracker

	decisions []Decision
	// victims has those of each decision that has any, by its index.
	victims map[int][]*Victim
	// StandIns hold room for successors that do not exist yet.
	StandIns []*fw.Pod
	// pending may list a pod more than once, and pods that were placed after all.
	pending []*fw.Pod

	// revocable are the pods that hold room from an earlier cycle, and have not had their turn in this one.
	revocable map[*fw.Pod]bool
	// dependents are placed pods whose needs are not yet in needed.
	dependents []*fw.Pod
	// needed are the pods that must stay for the decisions so far to hold.
	needed map[*fw.Pod]bool
	// spared has the pods that the API server has lately refused to evict, and until when they are left alone.
	spared map[*fw.Pod]time.Time
	// pauses are by controller.
	pauses map[types.UID]pause
}

// NewDraft returns a draft that serves one cycle after another.
func NewDraft(c *cluster.Cluster, policies *policyset.Set) *Draft {
	return &Draft{cluster: c, policies: policies, Meter: loss.Meter{Cluster: c}, Turnover: turnover.New(c), victims: map[int][]*Victim{},
		revocable: map[*fw.Pod]bool{}, needed: map[*fw.Pod]bool{}, spared: map[*fw.Pod]time.Time{}, pauses: map[types.UID]pause{}}
}

// Open starts a cycle.
func (d *Draft) Open(now time.Time) {
	d.Now, d.decisions, d.StandIns, d.pending, d.dependents = now, nil, nil, nil, nil
	clear(d.victims)
	clear(d.revocable)
	clear(d.needed)
	maps.DeleteFunc(d.spared, func(_ *fw.Pod, until time.Time) bool { return !now.Before(until) })
	maps.DeleteFunc(d.pauses, func(_ types.UID, p pause) bool { return !now.Before(p.until) })
}

// Len returns the number of decisions so far.
func (d *Draft) Len() int { return len(d.decisions) }

// StepOf returns the step that places some pods of one gang.
func (d *Draft) StepOf(pods ...*fw.Pod) *fw.Step {
	return &fw.Step{Gang: pods[0].Gang, Pods: pods, Charge: d.cluster.ChargeOf(pods)}
}

// StandInFor returns a pod that can hold room for the successor of one that is evicted.
func StandInFor(pod *fw.Pod) *fw.Pod {
	standIn := &fw.Pod{PodInfo: pod.PodInfo, Gang: pod.Gang, Group: pod.Group, StandIn: true}
	standIn.UID, standIn.Started, standIn.Deleted = "for-"+pod.UID, time.Time{}, time.Time{}
	return standIn
}

// MustWait reports whether a placed step cannot be bound yet: one of its pods waits
// for room, they would not bring their groups to their minimum, or leaving pods still fill their queue's limit.
func MustWait(step *fw.Step) bool {
	var checked *fw.Group
	for _, pod := range step.Existing().Pods {
		if pod.State == fw.Promised {
			return true
		}
		for g := pod.Group; g != nil && pod.Group != checked; g = g.Parent {
			if !g.SatisfiedBy(fw.CountBinding) {
				return true
			}
		}
		checked = pod.Group
	}
	for q := step.Gang.Queue; q != nil; q = q.Parent {
		for dim, more := range step.Charge {
			a := &q.Accounts[dim]
			if more > 0 && a.Limit != fw.Unlimited && a.Dimension.Above(a.Allocated.Float()+a.Leaving.Float(), a.Limit) {
				return true
			}
		}
	}
	return false
}

// Promise has all of a placed step wait, inside the transaction.
func (d *Draft) Promise(step *fw.Step) {
	for _, pod := range step.Pods {
		if pod.State == fw.Placed {
			d.cluster.Move(pod, pod.In(fw.Promised))
		}
	}
}

// CommitHeld makes final that a step has the room that an earlier cycle promised it.
// Until the step is decided, a claimant that could evict its pods may take that room.
func (d *Draft) CommitHeld(step *fw.Step) {
	if MustWait(step) {
		d.Promise(step)
	}
	d.cluster.Commit()
	for _, pod := range step.Pods {
		if pod.StandIn {
			d.StandIns = append(d.StandIns, pod)
		}
		d.revocable[pod] = true
	}
}

// Commit makes the open transaction final: a placed step, and the evictions for it.
// It returns what that changes for other gangs.
func (d *Draft) Commit(step *fw.Step, victims ...*Victim) cluster.Events {
	later := step.Pods[len(step.Existing().Pods):]
	step, d.StandIns = step.Existing(), append(d.StandIns, later...)
	decision := Decision{Gang: step.Gang, AfterEvictions: slices.ContainsFunc(victims, (*Victim).stopsPods) || MustWait(step)}
	if decision.AfterEvictions {
		d.Promise(step)
	}
	if others := fw.CountBinding(step.Gang.Root) - len(step.Pods); !decision.AfterEvictions {
		decision.Starts, decision.Completes = others == 0, others < step.Gang.Root.Minimum()
		d.Turnover.NoteStart(step, d.Now, d.cluster.ReservationOf(step.Gang) != nil)
	}
	decision.Placements = make([]Placement, len(step.Pods))
	for i, pod := range inBindingOrder(step.Pods) {
		decision.Placements[i] = Placement{pod, pod.Position}
	}
	if len(victims) > 0 {
		decision.Claimant = step.Gang.Key()
		if len(step.Pods)+len(later) == 1 && step.Gang.Root.Minimum() <= 1 {
			decision.Claimant = step.Pods[0].Key()
		}
	}
	events := d.record(decision, victims)
	for _, pod := range step.Pods {
		delete(d.revocable, pod)
		d.noteDependent(pod)
	}
	events.Kinds |= cluster.PodArrived
	return events
}

// CommitEvictions makes the open transaction final, with each victim evicted for its own sake.
func (d *Draft) CommitEvictions(victims ...*Victim) (events cluster.Events) {
	d.cluster.Commit()
	for _, victim := range victims {
		decision := Decision{Gang: victim.Gang, Claimant: victim.Pods[0].Key()}
		if victim.Action == fw.StaleGang {
			decision.Claimant = victim.Gang.Key()
		}
		events.Add(d.record(decision, []*Victim{victim}))
	}
	return events
}

// record calls no policy, so that a decision is kept whole or not at all.
func (d *Draft) record(decision Decision, victims []*Victim) (events cluster.Events) {
	d.cluster.Commit()
	if len(victims) > 0 {
		d.victims[len(d.decisions)] = victims
	}
	d.decisions = append(d.decisions, decision)
	for _, victim := range victims {
		events.Touch(victim.Gang)
		if slices.ContainsFunc(victim.Pods, func(pod *fw.Pod) bool { return pod.StandIn }) {
			d.StandIns = slices.DeleteFunc(d.StandIns, func(pod *fw.Pod) bool { return pod.State == fw.Gone })
		}
		for _, from := range victim.From {
			events.Free(from.Node, from.Backup)
		}
		d.CommitRestart(victim)
	}
	return events
}

// CommitRestart makes final the places of a victim's Successors.
func (d *Draft) CommitRestart(victim *Victim) {
	d.cluster.Commit()
	for _, old := range victim.Pods {
		if pod := victim.Successors[old]; pod != nil && pod.StandIn {
			d.StandIns, d.dependents = append(d.StandIns, pod), append(d.dependents, pod)
		}
	}
}

func (d *Draft) noteDependent(pod *fw.Pod) {
	if pod.Object != nil || pod.Bounds != nil {
		d.dependents = append(d.dependents, pod)
	}
}

// inBindingOrder puts pods in the order in which they came to their nodes, if
// they have zones: a kubelet picks those for each pod as it arrives.
func inBindingOrder(pods []*fw.Pod) []*fw.Pod {
	if Uniform(pods) || !slices.ContainsFunc(pods, func(pod *fw.Pod) bool { return pod.Zones != nil }) {
		return pods
	}
	return slices.SortedStableFunc(slices.Values(pods), func(a, b *fw.Pod) int { return slices.Index(a.Node.Pods, a) - slices.Index(b.Node.Pods, b) })
}

// Victims returns those of the decisions so far, in order.
func (d *Draft) Victims() (all []*Victim) {
	for _, i := range slices.Sorted(maps.Keys(d.victims)) {
		all = append(all, d.victims[i]...)
	}
	return all
}

// Refuse records why a pod waits.
func (d *Draft) Refuse(pod *fw.Pod, wait *fw.Wait) {
	pod.Wait, d.pending = wait, append(d.pending, pod)
}

// Refused returns, once each, the pods that were refused in this cycle and still wait.
func (d *Draft) Refused() []*fw.Pod {
	seen := make(map[*fw.Pod]struct{}, len(d.pending))
	d.pending = slices.DeleteFunc(d.pending, func(pod *fw.Pod) bool {
		_, again := seen[pod]
		seen[pod] = struct{}{}
		return again || pod.State != fw.Waiting
	})
	return d.pending
}

package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// pauseAfter is when a live cycle stops starting searches, so that pods that
// simply fit are not kept waiting. The next cycle takes up the rest.
const pauseAfter = 200 * time.Millisecond

type searchID struct {
	pod    *fw.Pod
	action fw.Action
}

// evictFor lets each gang that is still waiting claim room on one ground.
func (e *Engine) evictFor(action fw.Action) {
	var claimants []*fw.Gang
	for gang := range e.inPlay {
		if e.evictor.CouldClaim(action, gang) {
			claimants = append(claimants, gang)
		}
	}
	e.evictor.StartAction()
	for t := range e.inOrder(slices.Values(claimants)) {
		id := searchID{t.steps[0].Pods[0], action}
		_, tried := e.searched[id]
		if e.result.Unfinished || !tried && e.evictor.Searched && e.Elapsed != nil && e.Elapsed() > pauseAfter {
			e.result.Unfinished, e.again = true, true
			return
		}
		e.guard(t, func() {
			if !tried && slices.ContainsFunc(t.steps, func(step *fw.Step) bool { return e.claim(action, step) }) {
				return
			}
			if t.refuse(nil); e.Elapsed != nil {
				e.searched[id] = struct{}{}
			}
		})
	}
	if action == fw.Preempt && !e.result.Unfinished {
		clear(e.searched)
	}
}

func (e *Engine) claim(action fw.Action, step *fw.Step) bool {
	wait := e.policies.Admit(step)
	if wait != nil && (wait.Reason != fw.OverLimit || action == fw.Consolidate) {
		return false
	}
	e.policies.ProfileOf(step.Gang).Tune()
	// An earlier claim may have freed more than it needed.
	if wait == nil && e.loosened && e.placer.KnownRefusal(step) == nil && e.placer.Place(place.Request{Step: step, Final: true}) {
		e.commit(step, nil)
		return true
	}
	victims, standIns := e.evictor.Claim(action, step)
	if victims == nil {
		return false
	}
	var evictions []Eviction
	for _, victim := range victims {
		for _, pod := range victim.Pods {
			if pod.State != fw.Leaving {
				e.withdrew = true
				continue
			}
			evictions = append(evictions, Eviction{Pod: pod, Action: action, StandIn: standIns[pod], Victim: victim})
			if standIns[pod] != nil {
				e.draft.StandIns = append(e.draft.StandIns, standIns[pod])
			}
		}
		if victim.Gang.Root.Waiting > 0 {
			e.unpark(victim.Gang)
			e.inPlay[victim.Gang] = struct{}{}
		}
	}
	if len(evictions) > 0 {
		e.draft.Claimed[step.Gang] = true
	}
	e.commit(step, evictions)
	e.placer.ForgetRefusals()
	e.loosened, e.again = true, true
	return true
}

// rehouseVictims finds a place to restart for the victims that have none. It
// runs last, so that they take only room that no waiting pod could use.
func (e *Engine) rehouseVictims() {
	for _, d := range e.draft.Decisions {
		for i, ev := range d.Evictions {
			if ev.StandIn != nil || ev.Victim == nil || i > 0 && d.Evictions[i-1].Victim == ev.Victim {
				continue
			}
			for j, standIn := range e.evictor.Restart(ev.Victim) {
				d.Evictions[i+j].StandIn = standIn
				e.draft.StandIns = append(e.draft.StandIns, standIn)
			}
			e.c.Commit()
		}
	}
}

// failOver puts the replacements of lost pods in the room that was held, before any other pod can take it.
func (e *Engine) failOver() {
	replacements, gangs, anyBackup := e.backups.FailOver(), gangSet{}, false
	for pod, node := range replacements {
		gangs[pod.Gang] = struct{}{}
		if e.play(pod.Gang); node != nil {
			pod.Nominated, anyBackup = node.Name, true
		}
	}
	if !anyBackup {
		return
	}
	e.placeHeld(gangs)
	e.backups.EndFailOver()
	for pod := range replacements {
		if pod.State == fw.Waiting {
			pod.Nominated = "" // It is placed like a new pod.
		}
	}
}

// admitted returns the gangs' pods in the order of service, as far as their queues would take them.
func (e *Engine) admitted(gangs []*fw.Gang) (pods []*fw.Pod) {
	defer e.c.RollBack(e.c.Mark())
	for t := range e.inOrder(slices.Values(gangs)) {
		if step := t.steps[0]; e.policies.Admit(step) != nil {
			t.refuse(nil)
		} else {
			e.pretend(step)
			pods = append(pods, step.Pods...)
		}
	}
	return pods
}

// reserve picks the gangs that have waited longest, and their nodes.
func (e *Engine) reserve(periodic bool) {
	if e.Batch.MaxReservations == 0 || !periodic && !e.reservationsStale && e.reservedAt == e.c.NodeEpoch() {
		return
	}
	before := e.reserver.Holders()
	for _, gang := range before {
		e.reserver.Release(gang)
	}
	e.reservationsStale, e.reservedAt = false, e.c.NodeEpoch()
	since := e.longestWaiting()
	for _, gang := range slices.SortedFunc(maps.Keys(since), func(a, b *fw.Gang) int { return cmp.Or(since[a].Compare(since[b]), policyset.CompareGangNames(a, b)) }) {
		if len(e.reserver.Holders()) == e.Batch.MaxReservations {
			break
		}
		if t := e.newTurn(gang); t != nil {
			e.guard(t, func() {
				if slices.ContainsFunc(t.steps, func(step *fw.Step) bool { return e.reserver.Reserve(step, since[gang]) }) {
					e.play(gang)
				}
			})
		}
	}
	if len(before) > 0 && !periodic {
		e.wakeAll()
	}
}

func (e *Engine) longestWaiting() map[*fw.Gang]time.Time {
	all := map[*fw.Gang]time.Time{}
	for gang := range e.waiting {
		if gang.Root.Satisfied() || gang.Root.Waiting == 1 && !slices.ContainsFunc(gang.Pods, mayWantSeveralGPUs) || e.beyondHope(gang) {
			continue
		}
		oldest := e.now
		for _, pod := range gang.Pods {
			if pod.Eligible() && pod.Created.Before(oldest) {
				oldest = pod.Created
			}
		}
		if since := oldest.Add(e.Batch.ReservationAfter.Duration); !since.After(e.now) {
			all[gang] = since
		}
	}
	return all
}

func mayWantSeveralGPUs(pod *fw.Pod) bool {
	return pod.Shape.Requests.GPUs+pod.Shape.MIGs > 1 || pod.Shape.Slice.Devices > 1 || len(pod.Claims) > 0
}

// Reservations returns the nodes that are kept for gangs at present.
func (e *Engine) Reservations() (all []Reservation) {
	for _, gang := range e.reserver.Holders() {
		r := Reservation{Gang: gang}
		for _, hold := range e.c.ReservationOf(gang) {
			r.Nodes, r.Start = append(r.Nodes, hold.Node), hold.Start
		}
		slices.Sort(r.Nodes)
		r.Nodes = slices.Compact(r.Nodes)
		all = append(all, r)
	}
	return all
}

func (e *Engine) findExplained() {
	if e.Explain == "" {
		return
	}
	for pod := range e.c.Pods() {
		if pod.Key() == e.Explain {
			e.placer.Explainer.Pod = pod
		}
	}
}

// noteUntried records the nodes for an explained pod that never had a turn.
func (e *Engine) noteUntried(pod *fw.Pod) {
	if x := &e.placer.Explainer; x.Candidates == nil && x.Pod == pod && e.policies.ProfileOf(pod.Gang) != nil {
		x.Candidates = e.placer.Attempt(place.Request{Step: e.draft.StepOf(pod), IgnoreReservations: true}).Survey(pod, nil)
	}
}

// Survey describes every node for a waiting pod, between cycles, and decides nothing.
func (e *Engine) Survey(pod *fw.Pod, now time.Time) []Candidate {
	if pod.State != fw.Waiting || e.policies.ProfileOf(pod.Gang) == nil {
		return nil
	}
	e.draft.Now = now
	return e.placer.Attempt(place.Request{Step: e.draft.StepOf(pod)}).Survey(pod, nil)
}

// ReachOf describes every node for a bounded pod on the given host, which may be nil.
func (e *Engine) ReachOf(pod *fw.Pod, host *fw.Node) *Reach { return e.backups.ReachOf(pod, host) }

// Annotations returns what the policies write on a placed pod as it is bound, or nil.
func (e *Engine) Annotations(pod *fw.Pod) map[string]string { return e.policies.Annotations(pod) }

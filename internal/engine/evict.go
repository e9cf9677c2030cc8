package engine

import (
	"maps"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
)

const (
	// pauseAfter is when a live cycle stops starting searches, so that pods that
	// simply fit are not kept waiting. The next cycle takes up the rest.
	pauseAfter = 200 * time.Millisecond
	// abortAfter is the wall-clock cap on a live search, above its budget of trials.
	abortAfter = 10 * time.Second
	// A pod whose consolidation has failed after costlyTrials does not search again for
	// consolidationRest. In a full cluster it would otherwise do so each time that any pod ends.
	costlyTrials      = 32
	consolidationRest = 2 * time.Minute
)

type searchID struct {
	pod    *fw.Pod
	action fw.Action
}

// phase is one action's pass over the line, with what its searches share.
type phase struct {
	e      *Engine
	action fw.Action
	failed map[*fw.Queue]*failures
	pools  map[poolKey]*victimPool
	offers map[offersKey]*offers
	// searched says that at least one search has run.
	searched bool
	// remedied says that a filter has named gaps of its own, so a pod that asks for more may be the easier one.
	remedied bool
}

// evictFor lets each gang that is still waiting claim room on one ground.
func (e *Engine) evictFor(action fw.Action) {
	var claimants []*fw.Gang
	for gang := range e.inPlay {
		if e.couldClaim(action, gang) {
			claimants = append(claimants, gang)
		}
	}
	p := &phase{e: e, action: action, failed: map[*fw.Queue]*failures{}, pools: map[poolKey]*victimPool{}, offers: map[offersKey]*offers{}}
	for t := range e.inOrder(slices.Values(claimants)) {
		id := searchID{t.steps[0].Pods[0], action}
		_, tried := e.searched[id]
		if e.result.Unfinished || !tried && p.searched && e.Elapsed != nil && e.Elapsed() > pauseAfter {
			e.result.Unfinished, e.again = true, true
			return
		}
		e.guard(t, func() {
			if !tried && slices.ContainsFunc(t.steps, p.claim) {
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

// couldClaim rules out, without looking at a node, most gangs that have no one to evict.
func (e *Engine) couldClaim(action fw.Action, gang *fw.Gang) bool {
	q := gang.Queue
	if gang.Root.Waiting == 0 || q == nil {
		return false
	}
	switch action {
	case fw.Preempt:
		for priority := range maps.Keys(q.Priorities) {
			if priority < gang.Priority {
				return true
			}
		}
		return e.reservations.of(gang) != nil
	case fw.Consolidate:
		return e.Batch.MaxMoves > 0 && (len(e.c.Queues()) > 1 || !q.Implicit)
	default:
		return len(e.c.Queues()) > 1
	}
}

// claim places a step at the cost of the least harmful evictions that it can find.
func (p *phase) claim(step *fw.Step) bool {
	e := p.e
	claim := &fw.Claim{Action: p.action, Step: step, Now: e.now}
	wait := e.admit(step)
	if wait != nil && (wait.Reason != fw.OverLimit || p.action == fw.Consolidate) {
		return false
	}
	e.profileOf(step.Gang).tune()
	// An earlier claim may have freed more than it needed.
	if a := e.attempt(step); wait == nil && e.loosened && e.knownMisfit(step) == nil {
		if a.real = true; a.fit() {
			e.commit(step, nil)
			return true
		}
	}
	failure := e.failureOf(step)
	if p.failuresOf(step).cover(failure) || p.action == fw.Consolidate && !e.clusterHasTotal(step) ||
		slices.ContainsFunc(e.claimFilters, func(f fw.ClaimFilter) bool { return !f.MayClaim(claim) }) || e.beyondHelp(step) {
		return false
	}
	if _, rests := e.resting[step.Pods[0]]; rests && p.action == fw.Consolidate {
		p.failuresOf(step).add(failure)
		return false
	}
	p.searched = true
	s := newSearch(p, claim)
	if s.run(); s.best == nil {
		failure.exact = p.remedied
		if failure.constraint == nil && s.mostSeated > 0 {
			failure.count = min(failure.count, s.mostSeated+1)
		}
		if p.action == fw.Consolidate && s.trials >= costlyTrials {
			e.resting[step.Pods[0]] = e.now
		}
		p.failuresOf(step).add(failure)
		return false
	}
	s.carryOut()
	return true
}

func (p *phase) failuresOf(step *fw.Step) *failures {
	key := p.poolKey(step).queue
	if p.failed[key] == nil {
		p.failed[key] = &failures{}
	}
	return p.failed[key]
}

// beyondHelp reports whether a pod lacks something that no eviction brings, such as its volume claim.
func (e *Engine) beyondHelp(step *fw.Step) bool {
	return slices.ContainsFunc(step.Pods, func(pod *fw.Pod) bool {
		_, wait := e.examine(pod)
		return wait != nil
	})
}

// clusterHasTotal reports whether the free room, all added up, would hold the step.
func (e *Engine) clusterHasTotal(step *fw.Step) bool {
	for dim := range fw.Basic {
		free := 0.0
		for _, pool := range e.c.Pools() {
			free += max(0, pool.Capacity[dim].Float()-pool.Used[dim].Float())
		}
		if fw.Above(dim, step.Charge[dim], free) {
			return false
		}
	}
	return true
}

// rehouseVictims finds a place to restart for the victims that have none. It
// runs last, so that they take only room that no waiting pod could use.
func (e *Engine) rehouseVictims() {
	for _, d := range e.result.Decisions {
		for i, ev := range d.Evictions {
			if ev.StandIn != nil || ev.unit == nil || i > 0 && d.Evictions[i-1].unit == ev.unit {
				continue
			}
			running := slices.DeleteFunc(slices.Clone(ev.unit.Pods), func(pod *fw.Pod) bool { return pod.State != fw.Leaving })
			if ev.unit.Whole && len(running) < ev.unit.Gang.Root.Minimum() {
				continue
			}
			for j, standIn := range e.restart(ev.unit.Gang, running) {
				d.Evictions[i+j].StandIn = standIn
				e.standIns = append(e.standIns, standIn)
			}
			e.c.Commit()
		}
	}
}

// restart places pods that have lost their room elsewhere, all or none. For one
// that is leaving it places a stand-in. It returns what it placed, in order.
func (e *Engine) restart(gang *fw.Gang, pods []*fw.Pod) []*fw.Pod {
	if e.profileOf(gang) == nil || slices.ContainsFunc(pods, func(pod *fw.Pod) bool { return pod.State == fw.Leaving && pod.Controller == "" }) {
		return nil
	}
	pods, moved := slices.Clone(pods), false
	for i, pod := range pods {
		if pod.State == fw.Leaving {
			pods[i], moved = standInOf(pod), true
		}
	}
	step := e.newStep(gang, pods)
	// It must not start to run below its minimum, as surplus does whose gang was stopped later.
	mark := e.c.Mark()
	if e.admit(step) != nil || !e.attempt(step).fit() || !gang.Root.Satisfied() {
		e.c.RollBack(mark)
		return nil
	}
	e.align(step, moved)
	return pods
}

func standInOf(pod *fw.Pod) *fw.Pod {
	standIn := &fw.Pod{PodInfo: pod.PodInfo, Gang: pod.Gang, Group: pod.Group, StandIn: true}
	standIn.UID, standIn.Started = "for-"+pod.UID, time.Time{}
	return standIn
}

// failure is a step of alike pods that found no room.
type failure struct {
	shape      *fw.Shape // nil if nothing can be learnt from it
	count      int
	priority   int32
	constraint *fw.Constraint
	pinned     bool
	// exact says that it tells nothing of other shapes.
	exact bool
}

// failures lets a search skip the steps that are no easier than one that failed.
type failures []failure

const maxFailures = 64

func (e *Engine) failureOf(step *fw.Step) failure {
	gang := step.Gang
	if _, plain := e.signatureOf(step); !plain || !uniform(step.Pods) || e.reservations.of(gang) != nil {
		return failure{}
	}
	return failure{step.Pods[0].Shape, len(step.Pods), gang.Priority, gang.Root.Topology, !gang.Preemptible, false}
}

func (f failure) noEasierThan(o failure) bool {
	return f.count >= o.count && f.priority <= o.priority && (f.pinned || !o.pinned) &&
		(o.constraint == nil || f.constraint == o.constraint) && (f.shape == o.shape || !o.exact && f.shape.NoEasierThan(o.shape))
}

func (fs failures) cover(f failure) bool {
	return f.shape != nil && slices.ContainsFunc(fs, f.noEasierThan)
}

func (fs *failures) add(f failure) {
	if f.shape != nil {
		kept := slices.DeleteFunc(*fs, func(o failure) bool { return o.noEasierThan(f) })
		*fs = append(kept[max(0, len(kept)-maxFailures+1):], f)
	}
}

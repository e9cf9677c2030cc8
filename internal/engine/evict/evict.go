// Package evict decides whether a step may claim room, whose, and whether that is worth it.
package evict

import (
	"maps"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

const (
	// abortAfter is the wall-clock cap on a live search, above its budget of trials.
	abortAfter = 10 * time.Second
	// A pod whose consolidation has failed after costlyTrials does not search again for consolidationRest.
	costlyTrials      = 32
	consolidationRest = 2 * time.Minute
)

// Options configure an Evictor.
type Options struct {
	Batch *v1alpha1.Batch
	// Elapsed, if set, returns the wall time that the present cycle has taken.
	Elapsed       func() time.Duration
	DisableCaches bool
}

// tools is what every part of a search works with.
type tools struct {
	cluster       *cluster.Cluster
	policies      *policyset.Set
	draft         *plan.Draft
	placer        *place.Placer
	batch         *v1alpha1.Batch
	disableCaches bool
}

// Evictor finds victims.
type Evictor struct {
	tools
	elapsed func() time.Duration
	caches  *caches
	resting map[*fw.Pod]time.Time
	// Searched says that a search has run since StartAction.
	Searched bool
}

// New returns an evictor.
func New(c *cluster.Cluster, policies *policyset.Set, draft *plan.Draft, placer *place.Placer, options Options) *Evictor {
	return &Evictor{tools: tools{c, policies, draft, placer, options.Batch, options.DisableCaches}, elapsed: options.Elapsed, resting: map[*fw.Pod]time.Time{}}
}

// StartAction forgets what the searches of another action have learnt.
func (e *Evictor) StartAction() {
	e.caches, e.Searched = newCaches(), false
	maps.DeleteFunc(e.resting, func(_ *fw.Pod, since time.Time) bool { return e.draft.Now.Sub(since).Abs() >= consolidationRest })
}

// CouldClaim rules out, without looking at a node, most gangs that have no one to evict.
func (e *Evictor) CouldClaim(action fw.Action, gang *fw.Gang) bool {
	q := gang.Queue
	if gang.Root.Waiting == 0 || q == nil {
		return false
	}
	switch action {
	case fw.Preempt:
		for priority := range q.Priorities {
			if priority < gang.Priority {
				return true
			}
		}
		return e.cluster.ReservationOf(gang) != nil
	case fw.Consolidate:
		return e.batch.MaxMoves > 0 && (len(e.cluster.Queues()) > 1 || !q.Implicit)
	}
	return len(e.cluster.Queues()) > 1
}

// Claim places a step at the cost of the cheapest evictions that it can find, inside the
// transaction. It returns the victims, and the stand-ins of those that move.
func (e *Evictor) Claim(action fw.Action, step *fw.Step) (victims []*plan.Victim, standIns map[*fw.Pod]*fw.Pod) {
	claim := &fw.Claim{Action: action, Step: step, Now: e.draft.Now}
	rights, failure := e.rightsOf(action, step), e.FailureOf(step)
	if e.caches.failed[rights.queue] == nil {
		e.caches.failed[rights.queue] = &Failures{}
	}
	failed := e.caches.failed[rights.queue]
	if failed.cover(failure) || action == fw.Consolidate && !e.clusterHasTotal(step) || !e.mayClaim(claim) || e.beyondHelp(step) {
		return nil, nil
	}
	if _, rests := e.resting[step.Pods[0]]; rests && action == fw.Consolidate {
		failed.add(failure)
		return nil, nil
	}
	e.Searched = true
	s := e.newSearch(claim, rights)
	s.run()
	if s.best != nil {
		return s.carryOut()
	}
	failure.exact = e.caches.remedied
	if failure.constraint == nil && s.mostPlaced > 0 {
		failure.count = min(failure.count, s.mostPlaced+1)
	}
	if action == fw.Consolidate && s.budget.trials >= costlyTrials {
		e.resting[step.Pods[0]] = e.draft.Now
	}
	failed.add(failure)
	return nil, nil
}

func (e *Evictor) newSearch(claim *fw.Claim, rights rights) *search {
	step := claim.Step
	sc := &scenario{tools: &e.tools, claim: claim, step: step, plain: !e.policies.Examined(step.Pods...), reservation: e.cluster.ReservationOf(step.Gang)}
	s := &search{scenario: sc, candidates: candidates{scenario: sc}, caches: e.caches, rights: rights, base: e.cluster.Mark()}
	if e.elapsed != nil {
		s.budget.elapsed, s.budget.deadline = e.elapsed, e.elapsed()+abortAfter
	}
	return s
}

// carryOut makes the best solution's evictions and placements again.
func (s *search) carryOut() (victims []*plan.Victim, standIns map[*fw.Pod]*fw.Pod) {
	s.takeAll(s.best.units)
	standIns = map[*fw.Pod]*fw.Pod{}
	for _, p := range s.best.places {
		if p.pod == s.placer.Explainer.Pod {
			s.placer.Record(s.draft.StepOf(p.pod))
		}
		s.cluster.Move(p.pod, p.Position)
		if p.pod.StandIn {
			standIns[p.replaces] = p.pod
		}
	}
	for _, u := range s.taken {
		victims = append(victims, u.Victim)
	}
	return victims, standIns
}

func (e *Evictor) mayClaim(claim *fw.Claim) bool {
	return !slices.ContainsFunc(e.policies.ClaimFilters, func(f fw.ClaimFilter) bool { return !f.MayClaim(claim) })
}

// beyondHelp reports whether a pod lacks something that no eviction brings, such as its volume claim.
func (e *Evictor) beyondHelp(step *fw.Step) bool {
	return slices.ContainsFunc(step.Pods, func(pod *fw.Pod) bool {
		_, wait := e.placer.Examine(pod)
		return wait != nil
	})
}

// clusterHasTotal reports whether the free room, all added up, would hold the step.
func (e *Evictor) clusterHasTotal(step *fw.Step) bool {
	for dim := range fw.Basic {
		free := 0.0
		for _, pool := range e.cluster.Pools() {
			free += max(0, pool.Capacity[dim].Float()-pool.Used[dim].Float())
		}
		if fw.Above(dim, step.Charge[dim], free) {
			return false
		}
	}
	return true
}

// Restart places stand-ins for the pods of a victim, and returns them in order. It returns nil if they do not all fit.
func (e *Evictor) Restart(victim *plan.Victim) []*fw.Pod {
	running := slices.DeleteFunc(slices.Clone(victim.Pods), func(pod *fw.Pod) bool { return pod.State != fw.Leaving })
	if victim.Whole && len(running) < victim.Gang.Root.Minimum() {
		return nil
	}
	return e.restart(victim.Gang, running)
}

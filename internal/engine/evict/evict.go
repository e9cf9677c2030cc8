// Package evict decides whether a step may claim room, whose, and whether that is worth it.
package evict

import (
	"slices"
	"time"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// actions are the grounds on which a waiting gang may evict, in the order in which they are tried.
var actions = []fw.Action{fw.Idle, fw.Consolidate, fw.Reclaim, fw.Preempt}

// Options configure an Evictor.
type Options struct {
	Batch v1alpha1.Batch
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
	batch         v1alpha1.Batch
	disableCaches bool
}

// Evictor finds victims.
type Evictor struct {
	tools
	pacer pacer
	// caches is nil until the cycle's first search.
	caches *caches
	// failed has the claims that this cycle has refused.
	// One search a cycle is all that a claim gets, or each eviction would start them all again.
	failed map[plan.ClaimKey]failedClaim
	// nextChange is the first time at which a filter's refusal in this cycle ends.
	nextChange time.Time
	// hurriedAt is when each gang last searched for room that comes sooner than its own.
	hurriedAt map[*fw.Gang]time.Time
}

// New returns an evictor.
func New(c *cluster.Cluster, policies *policyset.Set, draft *plan.Draft, placer *place.Placer, options Options) *Evictor {
	return &Evictor{tools: tools{c, policies, draft, placer, options.Batch, options.DisableCaches},
		pacer: newPacer(options.Elapsed), failed: map[plan.ClaimKey]failedClaim{}, hurriedAt: map[*fw.Gang]time.Time{}}
}

// StartCycle forgets what held for the last cycle only.
func (e *Evictor) StartCycle() {
	e.caches, e.nextChange = nil, time.Time{}
	clear(e.failed)
	e.pacer.startCycle()
}

// NoteDecision is told of each decision, with what it has changed.
func (e *Evictor) NoteDecision(gang *fw.Gang, events cluster.Events) {
	if e.caches != nil {
		e.caches.noteDecision(append(slices.Clip(events.Gangs), gang), events.Freed)
	}
}

// Request is the ways in which a gang could take its next step, none of which fits.
type Request struct {
	Choices []*fw.Step
	// Since are the events since the same request last failed. Grounds that none of them bears on are not tried again.
	Since cluster.EventKinds
	// Spent says that an alike request has had this cycle's search.
	Spent bool
}

// Claim places one of the choices at the cost of the cheapest evictions that it can
// find, inside the transaction. If there are none, it says when to try again.
func (e *Evictor) Claim(request Request) (*fw.Step, []*plan.Victim, plan.Wake) {
	first := request.Choices[0]
	key := e.draft.ClaimKeyOf(first)
	claims, wake := e.openClaims(request)
	last, failed := e.failed[key]
	switch nothingNew := failed && last.decisions == e.draft.Len(); {
	case len(claims) == 0, nothingNew && !e.disableCaches:
		e.failed[key] = failedClaim{e.draft.Len(), last.retryAt}
	case !nothingNew && (failed || request.Spent), !e.pacer.allows(key, first.Gang, request.Since != cluster.AnyEvent):
		e.failed[key] = failedClaim{putOff, e.draft.Now}
	default:
		for _, claim := range claims {
			victims, retryAt := e.search(claim)
			if victims != nil {
				return claim.Step, victims, plan.Wake{}
			}
			last.retryAt = plan.Earliest(last.retryAt, retryAt)
		}
		e.failed[key] = failedClaim{e.draft.Len(), last.retryAt}
		e.pacer.noteFailure(key)
	}
	wake.At = plan.Earliest(wake.At, e.failed[key].retryAt, e.nextChange)
	return nil, nil, wake
}

type failedClaim struct {
	// decisions is how many there were before it, or putOff if it is left to the next cycle.
	decisions int
	retryAt   time.Time
}

const putOff = -1

// openClaims returns those that the policies allow and the events could help, and what to wait for should they fail.
func (e *Evictor) openClaims(request Request) (claims []*fw.Claim, wake plan.Wake) {
	for _, action := range actions {
		helpful := e.helpfulEvents(action, request.Choices[0])
		wake.ClaimOn |= helpful
		if request.Since&(helpful|cluster.PodStarted) == 0 {
			continue
		}
		for _, step := range request.Choices {
			claim, allowed := e.open(action, step)
			if allowed {
				claims = append(claims, claim)
			}
			if claim != nil {
				wake.At = plan.Earliest(wake.At, claim.NextChange)
			}
		}
	}
	return claims, wake
}

// helpfulEvents returns those after which a claim that has failed may succeed.
func (e *Evictor) helpfulEvents(action fw.Action, step *fw.Step) cluster.EventKinds {
	kinds := cluster.RoomFreed | cluster.ObjectChanged
	if e.cluster.AnyStarting() {
		kinds |= cluster.PodStarted
	}
	if action == fw.Reclaim && len(e.cluster.Queues()) > 1 {
		kinds |= cluster.SharesChanged | cluster.PodArrived
	}
	// New shares can put the claimant ahead of a nominated pod, whose room it may then take.
	if e.cluster.Holds(cluster.Nomination).Len() > 0 {
		kinds |= cluster.SharesChanged
	}
	if e.policies.InspectGangs || e.policies.Examined(step.Pods...) {
		kinds |= cluster.PodArrived
	}
	return kinds
}

// CouldClaim rules out, without looking at a node, most steps that have no one to evict.
func (e *Evictor) CouldClaim(step *fw.Step) bool {
	return slices.ContainsFunc(actions, func(action fw.Action) bool {
		claim, allowed := e.open(action, step)
		return allowed || claim != nil && !claim.NextChange.IsZero()
	})
}

// open returns a nil claim if there can be no victim, and else says whether the policies allow it.
func (e *Evictor) open(action fw.Action, step *fw.Step) (claim *fw.Claim, allowed bool) {
	if !e.mayFindVictims(action, step) {
		return nil, false
	}
	claim = e.draft.NewClaim(action, step)
	e.setPatience(claim)
	if action == fw.Reclaim {
		claim.Lacks, claim.Forfeited = e.lacksOf(step), e.forfeitedGPU()
		claim.ForQuota = e.policies.Shares.WithinQuota(step.Gang.Queue, claim)
	}
	if until := e.draft.PausedUntil(step); !until.IsZero() {
		claim.RetryAt(until)
		return claim, false
	}
	if e.tooSoonToMove(claim) || !e.mayClaim(claim) {
		return claim, false
	}
	wait := e.policies.Admit(step)
	return claim, wait == nil || wait.RelievedBy != nil && action != fw.Consolidate
}

func (e *Evictor) mayClaim(claim *fw.Claim) bool {
	return !slices.ContainsFunc(e.policies.ClaimFilters, func(f fw.ClaimFilter) bool { return !f.MayClaim(claim) })
}

func (e *Evictor) mayFindVictims(action fw.Action, step *fw.Step) bool {
	gang, severalQueues := step.Gang, len(e.cluster.Queues()) > 1
	switch action {
	case fw.Idle:
		return len(e.policies.Forfeits) > 0
	case fw.Consolidate:
		return e.batch.MaxMoves > 0 && (severalQueues || !gang.Queue.Implicit) && e.clusterHasTotal(step)
	case fw.Reclaim:
		return severalQueues
	}
	for priority := range gang.Queue.Priorities {
		if priority < step.Priority() {
			return true
		}
	}
	return gang.Queue.NamedPriorities || e.backfilledReservation(gang) != nil || mayTakeOwnSurplus(action, step)
}

// clusterHasTotal reports whether the free room, all added up, would hold the step.
func (e *Evictor) clusterHasTotal(step *fw.Step) bool {
	for dim := range e.cluster.Dimensions().Resources {
		if e.clusterLacks(step, dim) {
			return false
		}
	}
	return true
}

// search returns nil, and changes nothing, if no evictions let the step fit or none are worth it.
// retryAt, if set, is when some may be.
func (e *Evictor) search(claim *fw.Claim) (victims []*plan.Victim, retryAt time.Time) {
	allowance := e.allowanceFor(claim)
	// While turnover is brisk, few moves pay.
	if claim.Brisk() && allowance.rate > 0 && e.movesCostTooMuch(claim.Step, &allowance) {
		return nil, retryAt
	}
	if e.caches == nil || e.disableCaches {
		e.caches = newCaches(&e.tools)
	}
	step, rights, key := claim.Step, e.caches.rightsOf(claim), e.draft.ClaimKeyOf(claim.Step)
	// A filter may keep notes on the last claim that it was asked about.
	if e.caches.knownToFail(rights, &key) || !e.mayClaim(claim) || e.beyondHelp(step) {
		return nil, retryAt
	}
	e.caches.holders.update()
	claim.NextChange = time.Time{} // What victims add to it holds for every claim that shares their estimates.
	sc := &scenario{tools: &e.tools, claim: claim, step: step, plain: !e.policies.Examined(step.Pods...), ownSurplus: rights.ownSurplus,
		reservation: e.backfilledReservation(step.Gang), allowance: allowance, stuck: map[*fw.Pod]bool{}}
	sc.scope = sc.findScope()
	s := &search{scenario: sc, candidates: candidates{scenario: sc, holders: &e.caches.holders, unmovable: e.caches.unmovable}, caches: e.caches, rights: rights,
		profile: e.policies.ProfileFor(step.Pods...), base: e.cluster.Mark(), budget: e.pacer.budget()}
	if len(e.policies.Limiters) > 0 {
		s.relief = &relief{sc, &s.candidates, map[fw.Limit][]candidate{}, map[fw.Limit]bool{}}
	}
	s.run()
	e.nextChange = plan.Earliest(e.nextChange, claim.NextChange)
	if s.best != nil && !s.betterToWait() {
		return s.carryOut(), retryAt
	}
	// A set of victims that a policy refuses as a whole says nothing of a larger step.
	if !s.refused && !s.allowance.exceeded {
		if key.Constraint == nil && s.mostPlaced > 0 {
			key.Count = min(key.Count, s.mostPlaced+1)
		}
		e.caches.addFailure(rights, key)
	}
	return nil, s.allowance.retryAt
}

// beyondHelp reports whether a pod lacks something that no eviction brings, such as its volume claim.
func (e *Evictor) beyondHelp(step *fw.Step) bool {
	return slices.ContainsFunc(step.Pods, func(pod *fw.Pod) bool {
		_, wait := e.placer.Examine(pod)
		return wait != nil
	})
}

// FindRestarts finds places for the victims of claims that have none. It follows
// the last gang's turn, so that they take only room that no waiting pod could use.
func (e *Evictor) FindRestarts() {
	for _, victim := range e.draft.Victims() {
		if victim.Successors != nil || victim.Action != fw.Reclaim && victim.Action != fw.Preempt {
			continue
		}
		running := slices.DeleteFunc(slices.Clone(victim.Pods), func(pod *fw.Pod) bool { return pod.State != fw.Leaving })
		if len(running) == 0 || !comesBack(victim) || victim.Whole && len(running) < victim.Gang.Root.Minimum() {
			continue
		}
		e.draft.Guard(victim.Gang, func() {
			if standIns := e.restart(victim.Gang, running, nil); standIns != nil {
				victim.Successors = map[*fw.Pod]*fw.Pod{}
				for i, pod := range running {
					victim.Successors[pod] = standIns[i]
				}
				e.draft.CommitRestart(victim)
			}
		})
	}
}

func comesBack(victim *plan.Victim) bool {
	return !slices.ContainsFunc(victim.Pods, func(pod *fw.Pod) bool {
		return pod.Controller == "" || pod.Irreplaceable || pod.Owner != nil && pod.Owner.Failing > pod.Owner.Retries
	})
}

// MustYield reports whether a gang must wait for the next cycle, as it could take for good
// the room that a claimant ahead of it has had no time to search for.
func (e *Evictor) MustYield(gang *fw.Gang) bool { return e.pacer.mustYield(gang) }

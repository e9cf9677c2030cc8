package evict

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

// Obstacle is one reason why nobody is evicted for a step.
type Obstacle struct {
	fw.Objection
	// Pods counts the would-be victims that it covers. It is 0 if it bars the claim itself.
	Pods int
	// Until, if set, is when it first ends by itself.
	Until time.Time
}

// The kinds of obstacle that no policy raises.
const (
	// TooFew stands for the pods that may be evicted.
	TooFew = "TooFew"
	// NoVictims says that there are no pods of a lower priority, and none of other queues.
	NoVictims = "NoVictims"
)

// ForTrial returns an evictor with caches of its own, so that a what-if leaves no trace in this one's.
func (e *Evictor) ForTrial(adjust func(*v1alpha1.Batch)) *Evictor {
	batch := e.batch
	adjust(&batch)
	return New(e.cluster, e.policies, e.draft, e.placer, Options{Batch: batch, DisableCaches: e.disableCaches})
}

// Obstacles asks the policies about a step's claims and victims one by one, and changes nothing.
func (e *Evictor) Obstacles(step *fw.Step) []Obstacle {
	var found obstacles
	for _, action := range []fw.Action{fw.Reclaim, fw.Preempt} {
		claim, allowed := e.open(action, step)
		if allowed {
			e.judgeVictims(claim, &found)
		} else if claim != nil {
			e.judgeClaim(claim, &found)
		}
	}
	if len(found) == 0 {
		found.add(fw.Objection{Kind: NoVictims, Message: "no pod in its way is of another queue, or of a lower priority"}, 0, time.Time{})
	}
	slices.SortFunc(found, func(a, b Obstacle) int {
		return cmp.Or(fw.TrueFirst(a.Pods == 0, b.Pods == 0), b.Pods-a.Pods, strings.Compare(a.Message, b.Message))
	})
	return found
}

type obstacles []Obstacle

func (all *obstacles) add(objection fw.Objection, pods int, until time.Time) {
	i := slices.IndexFunc(*all, func(o Obstacle) bool { return o.Objection == objection })
	if i < 0 {
		i, *all = len(*all), append(*all, Obstacle{Objection: objection})
	}
	o := &(*all)[i]
	o.Pods += pods
	o.Until = plan.Earliest(o.Until, until)
}

func (e *Evictor) judgeClaim(claim *fw.Claim, found *obstacles) {
	for _, filter := range e.policies.ClaimFilters {
		claim.NextChange = time.Time{}
		if !filter.MayClaim(claim) {
			found.add(objectionOf(filter.(fw.Policy), claim, nil), 0, claim.NextChange)
			return
		}
	}
}

func (e *Evictor) judgeVictims(claim *fw.Claim, found *obstacles) {
	for _, starter := range e.policies.SearchStarters {
		starter.StartSearch(claim)
	}
	step := claim.Step
	sc := &scenario{tools: &e.tools, claim: claim, step: step, ownSurplus: mayTakeOwnSurplus(claim.Action, step), reservation: e.backfilledReservation(step.Gang)}
	profile, sets := e.policies.ProfileOf(step.Gang), plan.PodSets(step.Pods)
	judged := map[*fw.Pod]bool{}
	for _, node := range e.cluster.Nodes() {
		if !slices.ContainsFunc(sets, func(set plan.PodSet) bool { return e.placer.Ranker.FitsIfEmpty(set.Shape, profile, node) }) {
			continue
		}
		for _, pod := range node.Pods {
			if pod.State != fw.Running || judged[pod] || !sc.reaches(pod) {
				continue
			}
			eviction := e.draft.EvictionOf(pod)
			for _, other := range eviction.Pods {
				judged[other] = true
			}
			eviction.Harm = e.draft.Meter.Of(eviction.Pods, e.draft.Now).Harm
			objection := e.objectionTo(claim, eviction)
			found.add(objection, len(eviction.Pods), claim.NextChange)
		}
	}
}

func (e *Evictor) objectionTo(claim *fw.Claim, eviction fw.Eviction) fw.Objection {
	claim.NextChange = time.Time{}
	for _, filter := range e.policies.VictimFilters {
		if filter.JudgeVictim(claim, eviction) == fw.Forbidden {
			return objectionOf(filter.(fw.Policy), claim, &eviction)
		}
	}
	claim.NextChange = time.Time{}
	return fw.Objection{Kind: TooFew, Message: "evictable, which alone does not make room for it"}
}

func objectionOf(policy fw.Policy, claim *fw.Claim, eviction *fw.Eviction) fw.Objection {
	if objector, is := policy.(fw.Objector); is {
		return objector.Objection(claim, eviction)
	}
	if eviction == nil {
		return fw.Objection{Kind: policy.Name(), Message: "the policy " + policy.Name() + " forbids it"}
	}
	return fw.Objection{Kind: policy.Name(), Message: "protected by the policy " + policy.Name()}
}

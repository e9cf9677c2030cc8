package place

import (
	"cmp"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
	"github.com/berth-scheduler/berth/internal/engine/rank"
)

// profileOf returns the profile that judges some pods of the attempt's step.
func (a *Attempt) profileOf(pods ...*fw.Pod) *policyset.Profile {
	profile := a.placer.policies.ProfileAt(a.At, pods...)
	if a.ignoreClosures {
		profile = profile.Base
	}
	if a.IgnoreLimits {
		return profile.Unlimited()
	}
	return profile
}

// ownProfile returns one pod's, which more closures may bar than the step's as a whole.
func (a *Attempt) ownProfile(pod *fw.Pod) *policyset.Profile {
	if a.uneven {
		return a.profileOf(pod)
	}
	return a.profile
}

// Reopens returns when the first closure that bars one of the step's pods ends, or zero.
func (a *Attempt) Reopens() (first time.Time) {
	for _, pod := range a.Step.Pods {
		for _, closure := range a.ownProfile(pod).Closures {
			first = plan.Earliest(first, closure.Until)
		}
		if !a.uneven {
			break
		}
	}
	return first
}

// limitRefusal returns why a limit keeps a pod off a node that has room for it, or nil.
func (a diagnosis) limitRefusal(pod *fw.Pod, node *fw.Node) *fw.Refusal {
	if len(a.profile.Limiters) == 0 {
		return nil
	}
	if over := a.placer.Ranker.Overdraft(pod.Shape, a.profile, node, rank.Now); over.Binds() {
		return over.Limit.Refusal(over.Adds)
	}
	return nil
}

// closureOrLimitInTheWay returns nil unless the step fits once those are ignored. It then names one that stops it.
func (a diagnosis) closureOrLimitInTheWay() *fw.Wait {
	if policies := a.placer.policies; len(policies.Closures)+len(policies.Limiters) == 0 {
		return nil
	}
	mark := a.cluster.Mark()
	defer a.cluster.RollBack(mark)
	free := a.placer.Attempt(Request{Step: a.Step, IgnoreReservations: true, IgnoreLimits: true, ignoreClosures: true})
	if !free.Place() {
		return nil
	}
	places := make([]fw.Position, len(a.Step.Pods))
	for i, pod := range a.Step.Pods {
		places[i] = pod.Position
	}
	a.cluster.RollBack(mark)
	for i, pod := range a.Step.Pods {
		if refusal := cmp.Or(a.ownProfile(pod).Closed(places[i].Node), a.limitRefusal(pod, places[i].Node)); refusal != nil {
			return refusal.Wait
		}
		a.cluster.Move(pod, places[i])
	}
	return nil
}

// rememberFullDomains has the attempt pass over the domains in which a limit has stopped an alike step, since room was last freed.
// They have room to spare, and so would be tried again by every gang.
func (a *Attempt) rememberFullDomains() {
	p := a.placer
	if len(a.profile.Limiters) == 0 || p.options.DisableCaches || !p.policies.Constrained(a.Step) {
		return
	}
	if key, ok := plan.FitKeyOf(p.policies, a.Step); ok {
		if p.fullDomains[key] == nil {
			p.fullDomains[key] = map[*fw.NodeSet]bool{}
		}
		a.fullDomains = p.fullDomains[key]
	}
}

// noteFull follows a failure in a domain. limited is the ranker's count from before.
func (a domainSearch) noteFull(domain *fw.NodeSet, limited uint64) {
	if a.fullDomains != nil && a.placer.Ranker.Limited != limited && !a.NowOnly && !a.metReservation {
		a.fullDomains[domain] = true
	}
}

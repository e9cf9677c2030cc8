// Package protect holds what gangs and queues say about evicting and being
// evicted: preemptibility, minimum runtimes, movability and preemption delays.
package protect

import (
	"slices"
	"time"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
)

// Policy is a ClaimFilter and a VictimFilter.
type Policy struct{ batch v1alpha1.Batch }

// New returns the policy.
func New(batch v1alpha1.Batch) *Policy { return &Policy{batch} }

// Name implements framework.Policy.
func (*Policy) Name() string { return "Protect" }

// MayClaim implements framework.ClaimFilter.
func (*Policy) MayClaim(claim *fw.Claim) bool {
	gang := claim.Step.Gang
	delayed := func(since time.Time) bool {
		return gang.PreemptionDelay > 0 && claim.Now.Sub(since) < gang.PreemptionDelay
	}
	return !gang.NeverEvicts && !delayed(gang.Created) && !delayed(gang.LastEviction)
}

// JudgeVictim implements framework.VictimFilter.
func (p *Policy) JudgeVictim(claim *fw.Claim, eviction fw.Eviction) fw.Verdict {
	gang := eviction.Gang
	// Pods that use no queue behave as under kube-scheduler, where any priority yields to a higher one.
	yields := gang.Preemptible || claim.Action == fw.Preempt && gang.Queue.Implicit && !gang.Protected
	switch {
	case claim.Action == fw.StaleGang, claim.Action == fw.Failover:
		return fw.Allowed
	case !yields, (claim.Action == fw.Consolidate || claim.Action == fw.Reoptimize) && slices.ContainsFunc(eviction.Pods, pinned):
		return fw.Forbidden
	case eviction.Whole && slices.ContainsFunc(eviction.Pods, running):
		if least := p.minRuntime(claim.Step.Gang.Queue, gang.Queue); least > 0 && claim.Now.Sub(started(gang)) < least {
			return fw.Forbidden
		}
	}
	return fw.Allowed
}

func running(pod *fw.Pod) bool { return pod.State == fw.Running }

func pinned(pod *fw.Pod) bool { return running(pod) && (pod.Immovable || pod.Controller == "") }

// minRuntime looks upward from the victim's branch, so a leaf's own value
// shields it only from its siblings.
func (p *Policy) minRuntime(claimant, victim *fw.Queue) time.Duration {
	least, own := p.batch.PreemptMinRuntime.Duration, func(q *fw.Queue) *time.Duration { return q.PreemptMinRuntime }
	if claimant != victim {
		least, own = p.batch.ReclaimMinRuntime.Duration, func(q *fw.Queue) *time.Duration { return q.ReclaimMinRuntime }
		_, victim = fw.Branches(claimant, victim)
	}
	for q := victim; q != nil; q = q.Parent {
		if d := own(q); d != nil {
			return *d
		}
	}
	return least
}

func started(gang *fw.Gang) (start time.Time) {
	if !gang.Started.IsZero() {
		return gang.Started
	}
	for _, pod := range gang.Pods {
		since := pod.Started
		if since.IsZero() {
			since = pod.Created
		}
		if running(pod) && (start.IsZero() || since.Before(start)) {
			start = since
		}
	}
	return start
}

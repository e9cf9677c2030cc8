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
	if gang.NeverEvicts || queueForbids(claim) {
		return false
	}
	since := gang.Created
	if gang.LastEviction.After(since) {
		since = gang.LastEviction
	}
	return !within(claim, since, gang.PreemptionDelay)
}

// within reports whether a period has yet to pass, and notes when it will.
func within(claim *fw.Claim, start time.Time, period time.Duration) bool {
	running := period > 0 && claim.Now.Sub(start) < period
	if running {
		claim.RetryAt(start.Add(period))
	}
	return running
}

// JudgeVictim implements framework.VictimFilter.
func (p *Policy) JudgeVictim(claim *fw.Claim, eviction fw.Eviction) fw.Verdict {
	gang := eviction.Gang
	switch {
	case claim.Action == fw.StaleGang, claim.Action == fw.Failover, claim.Action == fw.Drain, claim.Action == fw.Idle:
		return fw.Allowed
	case gang.Uncertain, !yields(gang, claim), (claim.Action == fw.Consolidate || claim.Action == fw.Reoptimize) && !mayMove(eviction):
		return fw.Forbidden
	case podsObject(claim, eviction), tooHighToReclaim(claim, eviction):
		return fw.Forbidden
	case claim.Step == nil:
		// A minimum runtime shields a gang only from other gangs.
	case (eviction.Whole || eviction.EndsOwner) && slices.ContainsFunc(eviction.Pods, running):
		if least := p.minRuntime(claim.Step.Gang.Queue, gang.Queue); least > 0 && within(claim, started(gang), least) {
			return fw.Forbidden
		}
	}
	return fw.Allowed
}

// yields reports whether a gang's priority and marks let a claim take its room.
func yields(gang *fw.Gang, claim *fw.Claim) bool {
	q := gang.Queue
	switch {
	case gang.Preemptible:
		return true
	case claim.ForQuota:
		// No quota stands behind these pods, so all that they hold is borrowed.
		return q.Implicit || q.Undeclared
	}
	// Pods that use no queue behave as under kube-scheduler, where any priority yields to a higher one.
	return claim.Action == fw.Preempt && q.Implicit && !gang.Protected
}

func running(pod *fw.Pod) bool { return pod.State == fw.Running }

// mayMove reports whether the pods are sure to restart, and have not asked to stay.
func mayMove(eviction fw.Eviction) bool {
	return !eviction.Disruptive && !eviction.EndsOwner && !slices.ContainsFunc(eviction.Pods, func(pod *fw.Pod) bool { return running(pod) && pod.Immovable })
}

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

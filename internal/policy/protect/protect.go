// Package protect holds what gangs and queues say about evicting and being
// evicted: preemptibility, minimum runtimes, movability and preemption delays.
package protect

import (
	"math"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
)

// Policy is a ClaimFilter and a VictimFilter.
type Policy struct {
	cluster fw.Cluster
	batch   v1alpha1.Batch
}

// New returns the policy.
func New(cluster fw.Cluster, batch v1alpha1.Batch) *Policy { return &Policy{cluster, batch} }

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
	gang, verdict := eviction.Gang, max(p.yields(eviction, claim), shields(claim, eviction))
	switch {
	case claim.Action == fw.StaleGang, claim.Action == fw.Failover, claim.Action == fw.Drain, claim.Action == fw.Idle:
		return fw.Allowed
	case gang.Uncertain, (claim.Action == fw.Consolidate || claim.Action == fw.Reoptimize) && !mayMove(eviction):
		return fw.Forbidden
	case podsObject(claim, eviction), tooHighToReclaim(claim, eviction):
		return fw.Forbidden
	case verdict == fw.Forbidden, claim.Step == nil:
		// A minimum runtime shields a gang only from other gangs.
	case tooDearForSurge(claim, eviction), endsClaimant(claim, eviction):
		return fw.Forbidden
	case (eviction.Whole || eviction.EndsOwner) && slices.ContainsFunc(eviction.Pods, running):
		if least := p.minRuntime(claim.Step.Gang.Queue, gang.Queue); least > 0 && within(claim, started(gang, claim.Now), least) {
			return fw.Forbidden
		}
	}
	if !slices.ContainsFunc(eviction.Pods, slowToStop) {
		return verdict
	}
	if claim.Hurried {
		return fw.Forbidden
	}
	return max(verdict, fw.LastResort)
}

func slowToStop(pod *fw.Pod) bool { return pod.Grace > fw.SlowToStop && running(pod) }

// fillsNode reports whether a queue's pods on one node hold most of the CPU or memory that a claimant
// lacks for its GPU quota, and at least twice the part that they hold of its GPUs. Only then does a mark not shield them.
func fillsNode(claim *fw.Claim, pod *fw.Pod) bool {
	node, q := pod.Node, pod.Gang.Queue
	if !claim.Strands(pod) {
		return false
	}
	var held fw.Resources
	var gpus float64
	for _, other := range node.Pods {
		if other.Gang != nil && other.Gang.Queue == q && other.State.InNow() {
			held.Add(&other.Shape.Requests)
			gpus += float64(other.HeldGPUs())
		}
	}
	for dim, resource := range map[int]string{fw.DimCPU: fw.CPU, fw.DimMemory: fw.Memory} {
		part := float64(held.Get(resource)) / float64(max(1, node.Allocatable.Get(resource)))
		if part > 0.5 && part >= 2*gpus/float64(node.GPUs()) && q.OmitsQuota(dim) && claim.Lacks(dim) {
			return true
		}
	}
	return false
}

// pinsTooMany reports whether a pod is one of the non-preemptible sharers that keep more whole GPUs to themselves than their
// queue's quota. They were admitted beside other queues' sharers, which have since left.
func (p *Policy) pinsTooMany(pod *fw.Pod) bool {
	q := pod.Gang.Queue
	if len(pod.GPUs) == 0 || !pod.Gang.Admitted {
		return false
	}
	account := &q.Accounts[fw.DimGPU]
	pinned, whole := account.NonPreemptible.Float()+float64(p.cluster.Stranded(q).NonPreemptible), account.Dimension.Unit()
	return account.Dimension.Above(pinned, math.Ceil(account.Quota/whole)*whole) && !q.Overcommitted()
}

// yields says whether a gang's priority and marks let a claim take its room.
func (p *Policy) yields(eviction fw.Eviction, claim *fw.Claim) fw.Verdict {
	gang, q := eviction.Gang, eviction.Gang.Queue
	switch {
	case gang.Preemptible:
		return fw.Allowed
	// No quota stands behind these pods, so what they hold is borrowed.
	case claim.ForQuota && (q.Implicit || q.Problem != "" || gang.Borrowed && q.Overcommitted()):
		return fw.Allowed
	case claim.ForQuota && slices.ContainsFunc(eviction.Pods, func(pod *fw.Pod) bool { return fillsNode(claim, pod) || p.pinsTooMany(pod) }):
		return fw.LastResort
	// Pods that use no queue behave as under kube-scheduler, where any priority yields to a higher one.
	case claim.Action == fw.Preempt && q.Implicit && !gang.Protected:
		return fw.Allowed
	}
	return fw.Forbidden
}

// tooDearForSurge keeps a pod that only replaces a running one from taking more of another queue than
// one pod of its own size, until it has waited long. Its Deployment serves all the while.
func tooDearForSurge(claim *fw.Claim, eviction fw.Eviction) bool {
	if claim.Action != fw.Reclaim || !claim.Step.Pods[0].Owner.Surges() || !claim.Now.Before(claim.PatienceEnds) {
		return false
	}
	dear := len(eviction.Pods) > 1 || eviction.EndsOwner || float64(eviction.Pods[0].HeldGPUs()) > claim.Step.Charge[fw.DimGPU]
	if dear {
		claim.RetryAt(claim.PatienceEnds)
	}
	return dear
}

// endsClaimant is true of a gang's own surplus pod whose eviction would end the job that is to gain.
func endsClaimant(claim *fw.Claim, eviction fw.Eviction) bool {
	return claim.Action == fw.Preempt && eviction.Gang == claim.Step.Gang && eviction.EndsOwner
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

// started believes no stamp that lies in the future, as the gang's owner can write it.
func started(gang *fw.Gang, now time.Time) (start time.Time) {
	if !gang.Started.IsZero() && !gang.Started.After(now) {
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

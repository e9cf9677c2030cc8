// Package quota keeps each queue within its limits, and its non-preemptible pods within its quota.
package quota

import (
	"fmt"
	"math"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/humanize"
)

// Policy is an Admitter, a ClaimFilter, and an Examiner of the pods whose charge depends on their node.
type Policy struct{ cluster fw.Cluster }

// New returns the policy.
func New(cluster fw.Cluster) *Policy { return &Policy{cluster} }

// Name implements framework.Policy.
func (*Policy) Name() string { return "Quota" }

// Admit implements framework.Admitter.
func (p *Policy) Admit(step *fw.Step) *fw.Wait {
	gang, first := step.Gang, step.Pods[0]
	switch {
	case gang.Closed != nil && !onlyReplaces(step):
		return gang.Closed
	case gang.Queue.Problem != "":
		return nil
	case gang.Queue.Implicit && gang.Queue.Contested && first.Daemon && step.Charge[fw.DimGPU] > 0:
		return fw.Waitf(fw.OverQuota, "a DaemonSet's pod cannot be evicted, so its GPUs need a queue with a quota")
	case gang.Queue.Implicit:
		return nil
	}
	for q := gang.Queue; q != nil && gang.Holding == 0; q = q.Parent {
		if q.MaxGangs != nil && q.Gangs >= *q.MaxGangs {
			return fw.Waitf(fw.OverLimit, "queue %s runs %s, and its maxRunningGangs is %d", q.Name, humanize.Count(q.Gangs, "gang"), *q.MaxGangs)
		}
	}
	wait := check(gang, step.Charge, nil)
	if wait != nil && wait.Reason == fw.OverQuota {
		wait = check(gang, step.Charge, p.cluster.Replaced(first))
	}
	if wait == nil && step.Charge[fw.DimGPU] > 0 && first.Shape.Slice.Devices == 0 {
		_, wait = p.wholeGPUsLeft(first, step.Charge[fw.DimGPU])
	}
	return wait
}

// onlyReplaces reports whether a step brings a running gang back to the size that it started with.
func onlyReplaces(step *fw.Step) bool {
	gang := step.Gang
	return gang.Holding > 0 && !gang.Root.Satisfied() && (gang.StartedWith == 0 || gang.Holding+len(step.Pods) <= gang.StartedWith)
}

// MayClaim lets a surge pod pass its quota only in room that is free.
func (*Policy) MayClaim(claim *fw.Claim) bool {
	if claim.Action != fw.Reclaim || claim.Step.Pods[0].Owner.Older() == 0 {
		return true
	}
	wait := check(claim.Step.Gang, claim.Step.Charge, nil)
	return wait == nil || wait.Reason != fw.OverQuota
}

// Remark implements policyset.Remarker.
func (*Policy) Remark(step *fw.Step, wait *fw.Wait) string {
	if !wait.MoreNodesHelp && wait.Reason != fw.OverLimit && wait.Reason != fw.OverQuota || !step.Pods[0].Owner.Surges() {
		return ""
	}
	return "it is a surge pod, and with maxSurge: 0 its Deployment would roll in the room that it has"
}

// check leaves out of the non-preemptible pods what is replaced, which may be nil.
func check(gang *fw.Gang, charge, replaced []float64) (overQuota *fw.Wait) {
	for q := gang.Queue; q != nil; q = q.Parent {
		for dim, more := range charge {
			account := &q.Accounts[dim]
			if more == 0 || !account.Bounded {
				continue
			}
			if wait := checkLimit(q, account, more); wait != nil {
				return wait
			}
			if gang.Preemptible || overQuota != nil {
				continue
			}
			held, staying := account.NonPreemptible.Float(), account.NonPreemptible.Float()
			if replaced != nil {
				staying -= replaced[dim]
			}
			if account.Dimension.Above(staying+more, account.Quota) {
				overQuota = refuse(fw.OverQuota, "non-preemptible pods of queue %s hold %s of its quota of %s, and this needs %s", q, account, held, account.Quota, more)
			}
		}
	}
	return overQuota
}

func checkLimit(q *fw.Queue, account *fw.Account, more float64) *fw.Wait {
	d, held, lingering := &account.Dimension, account.Allocated.Float(), account.Lingering.Float()
	switch {
	case !d.Above(held+lingering+more, account.Limit):
		return nil
	case !d.Above(held+more, account.Limit):
		// Nothing is evicted to make up for pods that are leaving anyway.
		return refuse(fw.OverLimit, "with pods that are slow to stop, queue %s holds %s of its limit of %s, and this needs %s", q, account, held+lingering, account.Limit, more)
	}
	wait := refuse(fw.OverLimit, "queue %s holds %s of its limit of %s, and this needs %s", q, account, held, account.Limit, more)
	wait.RelievedBy = holdersIn(q, d)
	return wait
}

func holdersIn(q *fw.Queue, d *fw.Dimension) func(*fw.Pod) bool {
	return func(pod *fw.Pod) bool { return q.Contains(pod.Gang.Queue) && d.HeldBy(pod) }
}

func refuse(reason fw.Reason, format string, q *fw.Queue, account *fw.Account, held, bound, more float64) *fw.Wait {
	d := account.Dimension
	return &fw.Wait{Reason: reason, Detail: fw.Words(func() string {
		return fmt.Sprintf(format, q.Name, humanize.In(d, held), humanize.WithNoun(d, bound), humanize.In(d, more))
	})}
}

// wholeGPUsLeft counts in full each GPU that a queue's sharers have to themselves. It returns how
// much more a pod's queues may hold by that count, and a Wait if that is less than it needs.
func (p *Policy) wholeGPUsLeft(pod *fw.Pod, needs float64) (left float64, wait *fw.Wait) {
	const whole = float64(fw.WholeGPU)
	gang := pod.Gang
	left = fw.Unlimited
	for q := gang.Queue; q != nil && !q.Implicit && q.Problem == ""; q = q.Parent {
		account := &q.Accounts[fw.DimGPU]
		bound := func(reason fw.Reason, held fw.Sum, stranded fw.Share, most float64) {
			pinned := held.Float() + float64(stranded)
			left = min(left, math.Ceil(most/whole)*whole-pinned)
			if wait == nil && account.Dimension.Above(needs, left) {
				wait = refuse(reason, "with the GPUs that only its sharers use, queue %s holds %s where it may hold %s, and this needs %s", q, account, pinned, most, needs)
			}
		}
		if account.Limit != fw.Unlimited {
			bound(fw.OverLimit, account.Allocated, p.cluster.Stranded(q).All, account.Limit)
			if wait != nil && wait.Reason == fw.OverLimit && wait.RelievedBy == nil {
				wait.RelievedBy = holdersIn(q, &account.Dimension)
			}
		}
		if !gang.Preemptible && account.Quota != fw.Unlimited && pod.Owner.Older() == 0 {
			bound(fw.OverQuota, account.NonPreemptible, p.cluster.Stranded(q).NonPreemptible, account.Quota)
		}
	}
	return left, wait
}

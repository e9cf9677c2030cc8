package budget

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	policyv1 "k8s.io/api/policy/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/humanize"
)

func (p *Policy) setPromise(b *budget, pdb *policyv1.PodDisruptionBudget) {
	next := promiseOf(pdb)
	p.eased = p.eased || p.refused && !reflect.DeepEqual(next, b.promise)
	if p.pinned.version != p.index.version {
		b.promise = next
		return
	}
	p.pinned.post(b, -1)
	b.promise = next
	p.pinned.post(b, +1)
}

// StartCycle implements framework.CycleStarter.
func (p *Policy) StartCycle(time.Time) (helps bool) {
	// New selectors also change which gangs are alike.
	helps = p.eased || p.seenVersion != p.index.version
	p.eased, p.refused, p.seenVersion = false, p.refused && !helps, p.index.version
	if len(p.pinned.dirty) > len(p.pinned.byPod)+maxDirty {
		p.pinned = pinned{}
	}
	return helps
}

// maxDirty is how many changed pods are remembered for a question that may never come.
const maxDirty = 10_000

// Class implements policyset.Classifier.
func (p *Policy) Class(pod *fw.Pod) string {
	budgets := p.index.selecting(pod)
	if len(budgets) == 0 {
		return ""
	}
	return fmt.Sprintf("%p %d %s", budgets[0], len(budgets), pod.Controller)
}

// guarded reports whether the pods that cannot be evicted must stay within an account's quota.
func guarded(q *fw.Queue, dim int) bool {
	if q.Implicit {
		return q.Contested && dim == fw.DimGPU
	}
	return q.Accounts[dim].Bounded && q.Problem == ""
}

// unevictable returns what a queue holds that no claimant could take back.
func unevictable(q *fw.Queue, dim int, pinned map[*fw.Queue][]int64) (all, byBudgets float64) {
	if amounts := pinned[q]; amounts != nil {
		byBudgets = float64(amounts[dim])
	}
	if q.Implicit {
		return byBudgets, byBudgets
	}
	return byBudgets + q.Accounts[dim].NonPreemptible.Float(), byBudgets
}

// Admit counts pinned pods as non-preemptible. A queue that they have taken past its quota starts nothing more.
func (p *Policy) Admit(step *fw.Step) *fw.Wait {
	gang := step.Gang
	if len(p.index.byName) == 0 || gang.Holding > 0 && !gang.Root.Satisfied() {
		return nil
	}
	part := -1.0
	for q := gang.Queue; q != nil; q = q.Parent {
		for dim, more := range step.Charge {
			account := &q.Accounts[dim]
			if more == 0 || !guarded(q, dim) || !account.Dimension.Above(account.Allocated.Float()+more, account.Quota) {
				continue
			}
			held, byBudgets := unevictable(q, dim, p.catchUp())
			if part < 0 {
				part = p.pinnedPart(step)
			}
			// The implicit queue is everybody's, so one namespace's budget must not stop it.
			concerned := part > 0 && !counted(gang) || byBudgets > 0 && !q.Implicit
			if concerned && account.Dimension.Above(held+part*more, account.Quota) {
				p.refused = true
				return refusal(q, account, held, part*more)
			}
		}
	}
	return nil
}

func refusal(q *fw.Queue, account *fw.Account, held, more float64) *fw.Wait {
	d, quota := account.Dimension, account.Quota
	return &fw.Wait{Reason: fw.OverQuota, Detail: fw.Words(func() string {
		text := fmt.Sprintf("pods that a disruption budget would never let go count as non-preemptible, and so queue %s holds %s of its quota of %s",
			q.Name, humanize.In(d, held), humanize.WithNoun(d, quota))
		if more == 0 {
			return text + "; it borrows nothing more until they could be reclaimed"
		}
		return text + ", and this needs " + humanize.In(d, more)
	})}
}

// pinnedPart returns the part of a step that no claimant could take back.
func (p *Policy) pinnedPart(step *fw.Step) float64 {
	if counted(step.Gang) {
		return 1
	}
	joining := map[*budget][]*fw.Pod{}
	for _, pod := range step.Pods {
		if b := p.budgetOf(pod); b != nil {
			joining[b] = append(joining[b], pod)
		}
	}
	more := 0
	for b, pods := range joining {
		before := b.podCounts()
		if owner := pods[0].Owner; owner != nil {
			before.wanted = owner.Wants
		}
		after := podCounts{before.running + len(pods), before.wanted, max(before.gang, step.Gang.Root.Minimum()), before.scalable && isScalable(pods[0])}
		more += max(0, b.pins(after)-b.pins(before))
	}
	return float64(more) / float64(len(step.Pods))
}

// Shield is borrowed room that budgets keep a queue from giving back.
type Shield struct {
	Queue  *fw.Queue
	Dim    int
	Amount float64
}

// Shields returns those of the leaves, by queue and dimension.
func (p *Policy) Shields() (all []Shield) {
	if len(p.index.byName) == 0 || len(p.cluster.Queues()) == 1 {
		return nil
	}
	pinned := p.catchUp()
	for q := range pinned {
		for dim := 0; dim < len(q.Accounts) && len(q.Children) == 0; dim++ {
			held, byBudgets := unevictable(q, dim, pinned)
			if account := &q.Accounts[dim]; byBudgets > 0 && (guarded(q, dim) || q.Problem != "" && dim == fw.DimGPU) && account.Dimension.Above(held, account.Quota) {
				all = append(all, Shield{q, dim, min(byBudgets, held-account.Quota)})
			}
		}
	}
	slices.SortFunc(all, func(a, b Shield) int { return cmp.Or(a.Queue.Index-b.Queue.Index, a.Dim-b.Dim) })
	return all
}

// Remark tells a step that is within its quota, and lacks room, of a budget that is in the way.
func (p *Policy) Remark(step *fw.Step, wait *fw.Wait) string {
	own := step.Gang.Queue
	if !wait.MoreNodesHelp || len(p.index.byName) == 0 {
		return ""
	}
	for dim, more := range step.Charge {
		if account := &own.Accounts[dim]; more > 0 && guarded(own, dim) && account.Dimension.Above(account.Allocated.Float()+more, account.Quota) {
			return ""
		}
	}
	for _, shield := range p.Shields() {
		if shield.Queue != own && step.Charge[shield.Dim] > 0 {
			return fmt.Sprintf("a disruption budget keeps queue %s from giving back %s", shield.Queue.Name, humanize.WithNoun(own.Accounts[shield.Dim].Dimension, shield.Amount))
		}
	}
	return ""
}

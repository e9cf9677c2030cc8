// Package budget keeps evictions within every PodDisruptionBudget, as the Eviction API reads them.
package budget

import (
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	fw "github.com/berth-scheduler/berth/framework"
)

// Policy is a VictimFilter, and an Admitter that keeps the pods that no budget would let go within their quota.
type Policy struct {
	cluster fw.Cluster
	index   index
	// charged has the pods that berth has evicted and the API server does not yet show as terminating.
	charged map[*fw.Pod]*budget
	pinned  pinned
	// refused says that a step has been refused, and eased that a budget has changed since in a way that may end that.
	refused, eased bool
	seenVersion    int
}

type budget struct {
	selector
	// allowed is how many pods may go, and spent how many of those berth has evicted.
	allowed, spent int
	// unreadyGoFree says that a pod that is not Ready may go, and does not count.
	unreadyGoFree bool
	promise
	members
}

// New returns the policy.
func New(cluster fw.Cluster) *Policy {
	return &Policy{cluster: cluster, index: newIndex(), charged: map[*fw.Pod]*budget{}}
}

// Name implements framework.Policy.
func (*Policy) Name() string { return "DisruptionBudget" }

// ObjectChanged implements framework.ObjectObserver.
func (p *Policy) ObjectChanged(before, after runtime.Object) {
	pdb, exists := after.(*policyv1.PodDisruptionBudget)
	if !exists {
		if old, was := before.(*policyv1.PodDisruptionBudget); was {
			p.index.remove(old)
		}
		return
	}
	b, status := p.index.set(pdb), &pdb.Status
	defer p.setPromise(b, pdb)
	b.allowed = int(status.DisruptionsAllowed)
	// The API server refuses evictions under a status that is out of date.
	if status.ObservedGeneration < pdb.Generation {
		b.allowed = 0
	}
	b.unreadyGoFree = ptr.Deref(pdb.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow ||
		status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy
}

// PodMoved implements framework.PodObserver.
func (p *Policy) PodMoved(pod *fw.Pod, _ fw.Position) {
	if len(p.index.byName) > 0 {
		p.pinned.note(pod)
	}
	evicted := pod.State == fw.Leaving && pod.Deleted.IsZero()
	if b := p.charged[pod]; b != nil && !evicted {
		b.spent--
		delete(p.charged, pod)
	} else if b == nil && evicted {
		if budgets := p.index.selecting(pod); len(budgets) > 0 && budgets[0].counts(pod) {
			budgets[0].spent++
			p.charged[pod] = budgets[0]
		}
	}
	if pod.Node == nil {
		p.index.forget(pod)
	}
}

// counts reports whether a pod's eviction comes out of the budget.
func (b *budget) counts(pod *fw.Pod) bool {
	unready := pod.Readiness == fw.NotReady || pod.Node.Failed()
	return pod.Readiness != fw.Starting && (!unready || !b.unreadyGoFree)
}

// JudgeVictim implements framework.VictimFilter.
func (p *Policy) JudgeVictim(_ *fw.Claim, eviction fw.Eviction) fw.Verdict {
	var wanted map[*budget]int
	for _, pod := range eviction.Pods {
		// The API server does not look for the budgets of a pod that is still Pending.
		if pod.State != fw.Running || pod.Readiness == fw.Starting {
			continue
		}
		budgets := p.index.selecting(pod)
		if len(budgets) > 1 {
			p.cluster.Warn("Pod/"+pod.Key(), "more than one PodDisruptionBudget selects it, so the API server would refuse to evict it")
			return fw.Forbidden
		}
		if len(budgets) == 0 || !budgets[0].counts(pod) {
			continue
		}
		b := budgets[0]
		if b.spent+wanted[b] >= b.allowed {
			return fw.Forbidden
		}
		if len(eviction.Pods) > 1 {
			if wanted == nil {
				wanted = map[*budget]int{}
			}
			wanted[b]++
		}
	}
	return fw.Allowed
}

// Package budget keeps evictions within every PodDisruptionBudget.
package budget

import (
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	fw "github.com/berth-scheduler/berth/framework"
)

// Policy is a VictimFilter.
type Policy struct {
	cluster     fw.Cluster
	byNamespace map[string][]*budget
	// charged has the pods that berth has evicted and the API server does not yet show as terminating.
	charged map[*fw.Pod]*budget
}

type budget struct {
	name           string
	selector       labels.Selector
	allowed, spent int
}

// New returns the policy.
func New(cluster fw.Cluster) *Policy {
	return &Policy{cluster, map[string][]*budget{}, map[*fw.Pod]*budget{}}
}

// Name implements framework.Policy.
func (*Policy) Name() string { return "DisruptionBudget" }

// ObjectChanged implements framework.ObjectObserver.
func (p *Policy) ObjectChanged(before, after runtime.Object) {
	pdb, exists := after.(*policyv1.PodDisruptionBudget)
	if !exists {
		if pdb, _ = before.(*policyv1.PodDisruptionBudget); pdb == nil {
			return
		}
	}
	budgets := p.byNamespace[pdb.Namespace]
	i := slices.IndexFunc(budgets, func(b *budget) bool { return b.name == pdb.Name })
	if i < 0 {
		i, budgets = len(budgets), append(budgets, &budget{name: pdb.Name})
	}
	b := budgets[i]
	var err error
	if b.selector, err = metav1.LabelSelectorAsSelector(pdb.Spec.Selector); err != nil || !exists {
		budgets = slices.Delete(budgets, i, i+1)
	}
	// The API server refuses evictions under a status that is out of date.
	if b.allowed = int(pdb.Status.DisruptionsAllowed); pdb.Status.ObservedGeneration < pdb.Generation {
		b.allowed = 0
	}
	if p.byNamespace[pdb.Namespace] = budgets; len(budgets) == 0 {
		delete(p.byNamespace, pdb.Namespace)
	}
}

// PodMoved implements framework.PodObserver.
func (p *Policy) PodMoved(pod *fw.Pod, _ fw.Position) {
	evicted := pod.State == fw.Leaving && pod.Deleted.IsZero()
	if b := p.charged[pod]; b != nil && !evicted {
		b.spent--
		delete(p.charged, pod)
	} else if b == nil && evicted {
		if b, _ = p.budgetOf(pod); b != nil {
			b.spent++
			p.charged[pod] = b
		}
	}
}

func (p *Policy) budgetOf(pod *fw.Pod) (found *budget, several bool) {
	for _, b := range p.byNamespace[pod.Namespace] {
		if b.selector.Matches(labels.Set(pod.Labels)) {
			if found != nil {
				return found, true
			}
			found = b
		}
	}
	return found, false
}

// JudgeVictim implements framework.VictimFilter.
func (p *Policy) JudgeVictim(_ *fw.Claim, eviction fw.Eviction) fw.Verdict {
	if len(p.byNamespace[eviction.Gang.Namespace]) == 0 {
		return fw.Allowed
	}
	wanted := map[*budget]int{}
	for _, pod := range eviction.Pods {
		b, several := p.budgetOf(pod)
		if b == nil || pod.State != fw.Running {
			continue
		}
		if several {
			p.cluster.Warn("Pod/"+pod.Key(), "more than one PodDisruptionBudget selects it, so the API server would refuse to evict it")
			return fw.Forbidden
		}
		if wanted[b]++; b.spent+wanted[b] > b.allowed {
			return fw.Forbidden
		}
	}
	return fw.Allowed
}

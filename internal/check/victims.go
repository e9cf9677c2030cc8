package check

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/api/v1alpha1"
)

// checkVictims verifies that each victim may be evicted on the grounds given.
func (a *audit) checkVictims() {
	queues := a.readQueues()
	// An eviction names a placed pod, or a gang that has one.
	claimants := map[string]*gang{}
	for _, p := range a.arrivals {
		if p.placed {
			claimants[p.gang.key()] = p.gang
		}
	}
	for _, p := range a.arrivals {
		if p.placed {
			claimants[p.key] = p.gang
		}
	}
	for _, p := range a.pods {
		if !p.evicted() {
			continue
		}
		path, usable := pathOf(queues, queueOf(p))
		if objection := objectionTo(p, claimants[p.eviction.For], usable && len(path) > 0 && !a.fillsNode(p)); objection != "" {
			a.fault("%s cannot be a victim of %s: %s", p.key, p.eviction.Reason, objection)
		}
	}
}

// fillsNode is true of a reclaimed pod whose queue holds most of its node's CPU or memory, with at most half that part of its GPUs.
func (a *audit) fillsNode(p *pod) bool {
	if p.eviction.Reason != "Reclaim" {
		return false
	}
	node, held := a.nodes[p.before.node], map[string]float64{}
	for _, t := range a.atOnce.byNode[p.before.node] {
		if queueOf(t.pod) == queueOf(p) {
			for resource, amount := range chargeOf(t.pod, node, false) {
				held[resource] += amount
			}
		}
	}
	has := inQueueUnits(node.Status.Allocatable)
	part := max(held[queueCPU]/has[queueCPU], held[queueMemory]/has[queueMemory])
	return part > 0.5 && part+slack >= 2*held[queueGPU]/max(1, has[queueGPU])
}

func queueOf(p *pod) string {
	if p.gang == nil {
		return ""
	}
	return p.gang.queue
}

// objectionTo returns "" if there is none. claimant is nil unless the pod or gang that gains is placed.
func objectionTo(p *pod, claimant *gang, inDeclaredQueue bool) string {
	reason := string(p.eviction.Reason)
	isMove := reason == "Consolidate" || reason == "Reoptimize"
	switch {
	case !p.ours:
		return "it is another scheduler's"
	case p.belongsToNode():
		return "it belongs to its node"
	case p.eviction.To != "" && p.controller() == "":
		return "no controller would restart it"
	case reason == "StaleGang" || reason == "Failover" || reason == "Drain" || reason == "PowerBudget":
		return ""
	case reason == "Idle":
		return objectionToClaim(p, claimant)
	// Outside a declared queue no quota bounds such pods, so nothing protects them from reclaim, and a high priority from nothing.
	case p.gang.preemptibility == "non-preemptible" && reason != "Reclaim", inDeclaredQueue && !p.gang.preemptible():
		return "it is not preemptible"
	case p.shielded():
		return "it is marked volcano.sh/preemptable: false"
	case isMove && p.eviction.To == "":
		return "it has no place to go"
	case isMove && strings.EqualFold(p.Annotations[v1alpha1.AnnotationMovable], "false"):
		return "it is not movable"
	case reason == "Reoptimize":
		return ""
	}
	return objectionToClaim(p, claimant)
}

func objectionToClaim(p *pod, claimant *gang) string {
	reason := string(p.eviction.Reason)
	// A backfiller that outruns its estimate may be preempted, whatever its queue and priority.
	mayHaveBackfilled := slices.ContainsFunc(p.gang.members, func(member *pod) bool {
		return member.Spec.ActiveDeadlineSeconds != nil || member.Annotations[v1alpha1.AnnotationExpectedRuntime] != ""
	})
	switch {
	case claimant == nil:
		return p.eviction.For + ", which is to gain, is not placed"
	case claimant.neverEvicts:
		return p.eviction.For + " has the preemptionPolicy Never"
	case reason == "Consolidate" && p.priority > claimant.priority:
		return "its priority is above that of " + p.eviction.For
	case reason == "Reclaim" && p.gang.queue == claimant.queue:
		return "it is in the queue of " + p.eviction.For
	case reason == "Preempt" && !mayHaveBackfilled && (p.gang.queue != claimant.queue || p.priority >= claimant.priority):
		return "it is not of a lower priority in the queue of " + p.eviction.For
	}
	return ""
}

func isUnready(p *pod) bool {
	return slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status != corev1.ConditionTrue })
}

// checkBudgets follows the Eviction API. It leaves out lost pods, which are not healthy.
func (a *audit) checkBudgets() {
	victims := slices.DeleteFunc(slices.Clone(a.pods), func(p *pod) bool { return !p.evicted() || p.lost || p.Status.Phase == corev1.PodPending })
	byNamespace := groupBy(victims, func(p *pod) string { return p.Namespace })
	covered := map[*pod]bool{}
	for _, budget := range all[*policyv1.PodDisruptionBudget](a.Checker) {
		selector, left := selectorOf(budget.Spec.Selector), budget.Status.DisruptionsAllowed
		// The API server refuses evictions under a status that is out of date.
		if budget.Status.ObservedGeneration < budget.Generation {
			left = 0
		}
		for _, p := range byNamespace[budget.Namespace] {
			if !selector.Matches(labels.Set(p.Labels)) {
				continue
			}
			if covered[p] {
				a.fault("%s cannot be a victim: two disruption budgets select it", p.key)
			}
			covered[p] = true
			healthy := budget.Status.DesiredHealthy > 0 && budget.Status.CurrentHealthy >= budget.Status.DesiredHealthy
			if (isUnready(p) || a.failed(p.before.node)) && (healthy || ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow) {
				continue
			}
			left--
			if left < 0 {
				a.fault("the disruption budget %s/%s is broken", budget.Namespace, budget.Name)
			}
		}
	}
}

package check

import (
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// checkVictims verifies that each victim may be evicted on the grounds given.
func checkVictims(a *audit) {
	exposed := exposedToQuota(a)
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
		claimant := claimants[p.eviction.For]
		if objection := objectionTo(a, p, claimant, p.eviction.Reason == "Reclaim" && p.gang != nil && exposed(p)); objection != "" {
			a.fault("%s cannot be a victim of %s: %s", p.key, p.eviction.Reason, objection)
		}
	}
}

// exposedToQuota returns a function that is true of a pod that may be reclaimed even if it is not preemptible.
func exposedToQuota(a *audit) func(*pod) bool {
	firstRecord := a.firstRecord()
	var balances map[account]*balance
	overcommitted := func(q *queue) bool {
		if balances == nil {
			tenants := a.atStart()
			maps.Copy(tenants, a.settled.byPod)
			balances = a.balancesOf(tenants)
		}
		for resource, t := range q.terms {
			if balances[account{q, resource, true}].total() > t.quota {
				return true
			}
		}
		return false
	}
	return func(p *pod) bool {
		path := a.usablePathOf(p)
		borrowed := p.gang.skippedQuota(firstRecord) && (a.ignoresPriority(p.gang.Queue) || slices.ContainsFunc(path, overcommitted))
		return p.gang.Preemptible || len(path) == 0 || borrowed || slices.ContainsFunc(p.gang.members, func(member *pod) bool {
			return member.evicted() && (fillsNode(a, member) || pinsPastQuota(a, member, path[0]))
		})
	}
}

// fillsNode is true of a pod whose queue holds most of its node's CPU or memory, with at most half that part of its GPUs.
func fillsNode(a *audit, p *pod) bool {
	node := a.nodes[p.before.node]
	if node == nil {
		return false
	}
	held := a.loadOf(slices.DeleteFunc(slices.Clone(a.atOnce.byNode[node.Name]), func(t tenant) bool { return queueOf(t.pod) != queueOf(p) }))
	has := a.offersOf(node)
	part := max(held[queueCPU]/has[queueCPU], held[queueMemory]/has[queueMemory])
	return part > 0.5 && part+slack >= 2*held[queueGPU]/max(1, has[queueGPU])
}

// pinsPastQuota is true of a sharer whose queue's non-preemptible pods have a part of more whole GPUs than its quota.
func pinsPastQuota(a *audit, p *pod, q *queue) bool {
	if p.sharedGPUs() == 0 {
		return false
	}
	var whole []tenant
	shared := map[sharedGPU]bool{}
	for _, other := range a.pods {
		at := other.before
		if other.placed {
			at = other.after
		}
		if queueOf(other) != q.name || other.gang.Preemptible || at.node == "" {
			continue
		}
		if other.sharedGPUs() == 0 {
			whole = append(whole, tenant{other, at, false})
		}
		for _, index := range at.gpus {
			shared[sharedGPU{at.node, index}] = true
		}
	}
	return a.loadOf(whole)[queueGPU]+float64(len(shared)) > math.Ceil(q.terms[queueGPU].quota)
}

func queueOf(p *pod) string {
	if p.gang == nil {
		return ""
	}
	return p.gang.Queue
}

// objectionTo returns "" if there is none. claimant is nil unless the pod or gang that gains is placed.
// exposed says that the pod is reclaimed, and no quota protects it from that.
func objectionTo(a *audit, p *pod, claimant *gang, exposed bool) string {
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
		return objectionToClaim(a, p, claimant)
	// Outside a declared queue a high priority protects a pod from nothing.
	case !exposed && (p.gang.Protected || !p.gang.Preemptible && len(a.usablePathOf(p)) > 0):
		return "it is not preemptible"
	case p.shielded() && (reason != "Reclaim" || isVolcanos(a, p.gang.Queue)):
		return "it is marked volcano.sh/preemptable: false"
	case isMove && p.eviction.To == "":
		return "it has no place to go"
	case isMove && strings.EqualFold(p.Annotations[v1alpha1.AnnotationMovable], "false"):
		return "it is not movable"
	case reason == "Reoptimize":
		return ""
	}
	return objectionToClaim(a, p, claimant)
}

func isVolcanos(a *audit, queue string) bool {
	_, is := a.get("", queue, objects.Queue, objects.KAIQueue, objects.VolcanoQueue).(*objects.PeerQueue)
	return is
}

// outranks goes by the pods' own priorities between the namespaces of the implicit queue.
func outranks(a *audit, claimant *gang, p *pod) bool {
	if claimant.Namespace != p.Namespace && a.queues[claimant.Queue] == nil {
		return slices.ContainsFunc(claimant.members, func(member *pod) bool { return member.ownPriority > p.ownPriority })
	}
	return claimant.Priority > p.priority
}

func objectionToClaim(a *audit, p *pod, claimant *gang) string {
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
	case reason == "Consolidate" && p.priority > claimant.Priority:
		return "its priority is above that of " + p.eviction.For
	case reason == "Reclaim" && p.gang.Queue == claimant.Queue:
		return "it is in the queue of " + p.eviction.For
	case reason == "Preempt" && p.gang == claimant && !a.treeOf(claimant).reaches((*pod).runs):
		return ""
	case reason == "Preempt" && !mayHaveBackfilled && (p.gang.Queue != claimant.Queue || !outranks(a, claimant, p)):
		return "it is not of a lower priority in the queue of " + p.eviction.For
	}
	return ""
}

func isUnready(p *pod) bool {
	return slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status != corev1.ConditionTrue })
}

// checkBudgets follows the Eviction API. It leaves out lost pods, which are not healthy.
func checkBudgets(a *audit) {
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

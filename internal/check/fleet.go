package check

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster/power"
)

// nodesOf returns the names of those that a selector selects, and nil is every node. It reports false if that is invalid.
func nodesOf(a *audit, selector *metav1.LabelSelector) (names map[string]bool, valid bool) {
	parsed, err := metav1.LabelSelectorAsSelector(cmp.Or(selector, &metav1.LabelSelector{}))
	if err != nil {
		return nil, false
	}
	names = map[string]bool{}
	for name, node := range a.nodes {
		if parsed.Matches(labels.Set(node.Labels)) {
			names[name] = true
		}
	}
	return names, true
}

// estimateOf returns 0 for a pod that has none.
func estimateOf(p *pod) (estimate time.Duration) {
	if expected, err := time.ParseDuration(strings.TrimSpace(p.Annotations[v1alpha1.AnnotationExpectedRuntime])); err == nil && expected > 0 {
		estimate = expected
	}
	if seconds := ptr.Deref(p.Spec.ActiveDeadlineSeconds, 0); seconds > 0 && (estimate == 0 || float64(seconds) < estimate.Seconds()) {
		estimate = time.Duration(min(seconds, math.MaxInt32)) * time.Second
	}
	return estimate
}

// checkWindows verifies that no pod goes to a node that closes before it would end. It returns the nodes that are being drained.
func checkWindows(a *audit) (drained map[string]bool) {
	drained = map[string]bool{}
	for _, window := range all[*v1alpha1.Maintenance](a.Checker) {
		spec := &window.Spec
		nodes, valid := nodesOf(a, spec.NodeSelector)
		notice := ptr.Deref(spec.Notice, metav1.Duration{Duration: 24 * time.Hour}).Duration
		over := spec.End != nil && (!spec.End.After(a.Now) || !spec.End.After(spec.Start.Time))
		if !valid || spec.Start.IsZero() || notice < 0 || over {
			continue
		}
		left := spec.Start.Sub(a.Now)
		if spec.Drain && left <= 0 {
			maps.Copy(drained, nodes)
		}
		for _, p := range a.arrivals {
			if estimate := estimateOf(p); nodes[p.after.node] && (estimate > left || estimate == 0 && left <= notice) {
				a.fault("%s goes to %s, and would not end before the maintenance %s", p.key, p.after.node, window.Name)
			}
		}
	}
	return drained
}

// wattsOf takes a node's curve from the table of hardware, which is data, and adds up its load anew.
func wattsOf(a *audit, name string, tenants []tenant) float64 {
	node := a.nodes[name]
	boards := fw.Share(math.Ceil(a.gpus.boardsOf(node) - slack))
	host := fw.Resources{CPU: node.Status.Allocatable.Cpu().MilliValue()}
	model, _ := power.Of(&fw.NodeInfo{Object: node, Allocatable: host, ClaimableGPUs: boards * fw.WholeGPU, GPUModel: a.gpus.modelOf(node)})
	used, _ := use(tenants)
	// A GPU with one sharer is as busy as a full one.
	busy := used.Name(gpu, "").AsApproximateFloat64() * a.gpus.unit(gpu, node)
	busy += a.loadOf(slices.DeleteFunc(slices.Clone(tenants), func(t tenant) bool { return t.holdsNVIDIAs() }))[queueGPU]
	return model.Watts(power.Load{Millicores: used.Cpu().MilliValue(), BusyGPUs: int64(math.Ceil(busy - slack))}, false)
}

// wattSlack allows for rounding.
const wattSlack = 0.01

// checkPowerBudgets verifies that no arrival adds to a group that ends up past its budget.
// It returns the nodes of the groups that were past one that evicts.
func checkPowerBudgets(a *audit) (overdrawn map[string]bool) {
	overdrawn = map[string]bool{}
	budgets := all[*v1alpha1.PowerBudget](a.Checker)
	if len(budgets) == 0 {
		return overdrawn
	}
	present := newMoment()
	for _, p := range a.pods {
		if p.before.node != "" {
			present.add(tenant{p, p.before, false})
		}
	}
	for _, budget := range budgets {
		for value, nodes := range groupsOf(a, &budget.Spec) {
			for _, m := range a.moments() {
				with, without := totalWatts(a, nodes, m, true), totalWatts(a, nodes, m, false)
				if with > max(budget.Spec.Watts, without)+wattSlack {
					a.fault("the group %q of the power budget %s draws %.0f W, past its %.0f W", value, budget.Name, with, budget.Spec.Watts)
				}
			}
			if budget.Spec.Evict && totalWatts(a, nodes, present, true) > budget.Spec.Watts {
				for _, name := range nodes {
					overdrawn[name] = true
				}
			}
		}
	}
	return overdrawn
}

func groupsOf(a *audit, spec *v1alpha1.PowerBudgetSpec) map[string][]string {
	groups := map[string][]string{}
	nodes, _ := nodesOf(a, spec.NodeSelector)
	for name := range nodes {
		if value, labelled := a.nodes[name].Labels[spec.Per]; spec.Watts > 0 && (labelled || spec.Per == "") {
			groups[value] = append(groups[value], name)
		}
	}
	return groups
}

func totalWatts(a *audit, nodes []string, m moment, arrivals bool) (watts float64) {
	for _, name := range nodes {
		watts += wattsOf(a, name, slices.DeleteFunc(slices.Clone(m.byNode[name]), func(t tenant) bool { return t.comes && !arrivals }))
	}
	return watts
}

// checkFleet verifies windows and power budgets, and the grounds of the evictions that need no quota or priority.
func checkFleet(a *audit) {
	drained, overdrawn, queues := checkWindows(a), checkPowerBudgets(a), a.queues
	for _, p := range a.pods {
		if !p.evicted() || p.gang == nil {
			continue
		}
		touches := func(nodes map[string]bool) bool {
			return nodes[p.before.node] || slices.ContainsFunc(p.gang.members, func(member *pod) bool { return member.evicted() && nodes[member.before.node] })
		}
		switch reason := p.eviction.Reason; {
		case reason == "Drain" && !touches(drained) && a.stateOf(queues, p.gang.Queue) != v1alpha1.QueueDraining:
			a.fault("%s is drained, but neither a node of its gang nor its queue is", p.key)
		case reason == "PowerBudget" && !touches(overdrawn):
			a.fault("%s is evicted for a power budget, but none that evicts is passed on its gang's nodes", p.key)
		case reason == "PowerBudget" && !p.gang.Preemptible:
			a.fault("%s is evicted for a power budget, but is not preemptible", p.key)
		case reason == "Idle" && !hasForfeited(a, queues, p.gang):
			a.fault("%s is evicted as idle, but its gang has not been so for its queue's idleReclaimAfter", p.key)
		}
	}
}

func hasForfeited(a *audit, queues map[string]*queue, g *gang) bool {
	var after *metav1.Duration
	for _, spec := range a.specsAbove(queues, g.Queue) {
		after = cmp.Or(after, spec.IdleReclaimAfter)
	}
	if after == nil || after.Duration <= 0 {
		return false
	}
	idle := func(c corev1.PodCondition) bool {
		return c.Type == v1alpha1.ConditionIdle && c.Status == corev1.ConditionTrue && !c.LastTransitionTime.IsZero() && a.Now.Sub(c.LastTransitionTime.Time) >= after.Duration
	}
	return !slices.ContainsFunc(g.members, func(p *pod) bool {
		return p.runs() && p.holdsNVIDIAs() && !slices.ContainsFunc(p.Status.Conditions, idle)
	})
}

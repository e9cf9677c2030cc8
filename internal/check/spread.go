package check

import (
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"
)

// spreadRule is a DoNotSchedule constraint with the arriving pods that have it, and that count the same nodes.
type spreadRule struct {
	constraint *corev1.TopologySpreadConstraint
	scope      *spreadScope
	pods       []*pod
}

// spreadScope is the nodes that a constraint counts, and their domains.
type spreadScope struct {
	nodes   map[string]bool
	domains map[label]bool
}

func checkSpread(a *audit) {
	scopes, rules := map[string]*spreadScope{}, map[string]*spreadRule{}
	for _, p := range a.arrivals {
		hard := slices.DeleteFunc(slices.Clone(p.Spec.TopologySpreadConstraints), func(c corev1.TopologySpreadConstraint) bool {
			return c.WhenUnsatisfiable != corev1.DoNotSchedule
		})
		for i := range hard {
			scopeKey := spreadScopeKey(p, &hard[i], hard)
			if scopes[scopeKey] == nil {
				scopes[scopeKey] = newSpreadScope(a, p, &hard[i], hard)
			}
			key := p.Namespace + " " + hard[i].String() + scopeKey
			if rules[key] == nil {
				rules[key] = &spreadRule{constraint: &hard[i], scope: scopes[scopeKey]}
			}
			rules[key].pods = append(rules[key].pods, p)
		}
	}
	for _, rule := range rules {
		checkSkew(a, rule)
	}
}

func honours(policy *corev1.NodeInclusionPolicy, byDefault corev1.NodeInclusionPolicy) bool {
	return ptr.Deref(policy, byDefault) == corev1.NodeInclusionPolicyHonor
}

func spreadScopeKey(p *pod, c *corev1.TopologySpreadConstraint, hard []corev1.TopologySpreadConstraint) string {
	key := c.TopologyKey
	for _, other := range hard {
		key += " " + other.TopologyKey
	}
	if honours(c.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor) {
		key += fmt.Sprint(" ", p.Spec.NodeSelector, ptr.Deref(p.Spec.Affinity, corev1.Affinity{}).NodeAffinity)
	}
	if honours(c.NodeTaintsPolicy, corev1.NodeInclusionPolicyIgnore) {
		key += " tolerating"
		for _, toleration := range p.Spec.Tolerations {
			key += toleration.String()
		}
	}
	return key
}

func newSpreadScope(a *audit, p *pod, c *corev1.TopologySpreadConstraint, hard []corev1.TopologySpreadConstraint) *spreadScope {
	scope := &spreadScope{map[string]bool{}, map[label]bool{}}
	affinity := nodeaffinity.GetRequiredNodeAffinity(p.Pod)
	for name, node := range a.nodes {
		selected, _ := affinity.Match(node)
		switch {
		case slices.ContainsFunc(hard, func(c corev1.TopologySpreadConstraint) bool { return !labels.Set(node.Labels).Has(c.TopologyKey) }):
		case honours(c.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor) && !selected:
		case honours(c.NodeTaintsPolicy, corev1.NodeInclusionPolicyIgnore) && untolerated(p, node.Spec.Taints) != "":
		default:
			scope.nodes[name] = true
			scope.domains[label{c.TopologyKey, node.Labels[c.TopologyKey]}] = true
		}
	}
	return scope
}

// checkSkew judges the last of the rule's pods to come to each domain, in the order that is kindest to it:
// the victims of its own domain have gone, those of the others have not, and every other arrival there has come.
func checkSkew(a *audit, rule *spreadRule) {
	c := rule.constraint
	least, most := map[label]int{}, map[label]int{}
	tally := func(counts map[label]int, node string) {
		if rule.scope.nodes[node] {
			counts[label{c.TopologyKey, a.nodes[node].Labels[c.TopologyKey]}]++
		}
	}
	selector := selectorOf(c.LabelSelector)
	// kube-scheduler counts no pod for an empty selector.
	if selector.Empty() {
		selector = labels.Nothing()
	}
	for _, p := range a.podIndex().selected(selector) {
		if p.Namespace != rule.pods[0].Namespace {
			continue
		}
		if p.stays() {
			tally(least, p.before.node)
		}
		if p.runs() {
			tally(most, p.before.node)
		}
		if p.arrives() {
			tally(most, p.after.node)
		}
	}
	lowest := 0
	if len(most) == len(rule.scope.domains) && len(most) >= int(ptr.Deref(c.MinDomains, 1)) {
		lowest = math.MaxInt
		for _, n := range most {
			lowest = min(lowest, n)
		}
	}
	// Pods that the selector does not match may come first, and so go first here.
	for _, matches := range []bool{false, true} {
		for _, p := range rule.pods {
			if selector.Matches(labels.Set(p.Labels)) != matches {
				continue
			}
			if matches {
				tally(least, p.after.node)
			}
			domain, has := a.domainOf(p.after.node, c.TopologyKey)
			if !has || least[domain]-lowest > int(c.MaxSkew) {
				a.fault("%s on %s breaks its spread over %s", p.key, p.after.node, c.TopologyKey)
			}
		}
	}
}

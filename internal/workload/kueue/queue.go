package kueue

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

const labelPriority = prefix + "priority-class"

// isKueuesOwn reports whether Kueue has admitted a gang, and so has charged it.
func isKueuesOwn(g *workload.Gang) bool {
	return slices.ContainsFunc(g.Members, func(m workload.Member) bool { return m.GetLabels()[labelPodSet] != "" })
}

// enqueue does Kueue's part for a gang that has reached berth without it.
func (p *project) enqueue(g *workload.Gang) {
	name := g.Label(labelQueue)
	if name == "" || g.QueueName != "" || isKueuesOwn(g) {
		return
	}
	local, known := g.Catalog.Get(objects.LocalQueue.Ref(g.Namespace, name)).(*objects.KueueLocalQueue)
	switch {
	case !known && g.Queues(name).Kind != nil:
		g.QueueName = name
		return
	case !known && p.hasQueues:
		g.Block(fw.NoQueue, "its LocalQueue %s/%s does not exist", g.Namespace, name)
		return
	case !known:
		return
	}
	g.QueueName = queueName(local.Spec.ClusterQueue)
	if policy := local.Spec.StopPolicy; cmp.Or(policy, "None") != "None" {
		g.Block(fw.QueueHeld, "its LocalQueue %s has the stopPolicy %s, and starts nothing", name, policy)
		if policy != "Hold" {
			g.Warn("the stopPolicy of LocalQueue %s evicts nothing; that of a ClusterQueue does", name)
		}
	}
	if class, known := g.Catalog.Get(objects.WorkloadPriorityClass.Ref("", g.Label(labelPriority))).(*objects.KueuePriority); known {
		g.FixedPriority = &class.Value
	}
	if q, known := g.Catalog.Get(objects.ClusterQueue.Ref("", local.Spec.ClusterQueue)).(*objects.KueueQueue); known && g.Queues(g.QueueName).Kind == nil {
		readPreemption(g, q)
		readFlavors(g, q)
	}
}

func readPreemption(g *workload.Gang, q *objects.KueueQueue) {
	policies := q.Spec.Preemption
	g.AnyPriority = true
	g.NeverPreempts, g.NeverReclaims = cmp.Or(policies.Within, "Never") == "Never", cmp.Or(policies.Reclaim, "Never") == "Never"
	g.ReclaimsLowerOnly = policies.Reclaim == "LowerPriority"
	g.NeverEvicts = g.NeverEvicts || g.NeverPreempts && g.NeverReclaims
	warn := func(when bool, message string) {
		if when {
			g.Catalog.Warn("ClusterQueue/"+q.Name, message)
		}
	}
	warn(policies.Within == "LowerOrNewerEqualPriority", "spec.preemption.withinClusterQueue counts as LowerPriority")
	warn(cmp.Or(policies.Borrow.Policy, "Never") != "Never", "spec.preemption.borrowWithinCohort is not honoured")
	warn(len(q.Spec.Checks)+len(q.Spec.ChecksStrategy.Checks) > 0, "its admission checks are not honoured")
}

// readFlavors keeps a gang to the flavors that can give what it asks for, and has it prefer them in their order.
func readFlavors(g *workload.Gang, q *objects.KueueQueue) {
	asks := func(resource string) bool {
		return slices.ContainsFunc(g.Members, func(m workload.Member) bool {
			return m.Shape.Requests.Get(resource) > 0 || resource == fw.GPU && m.Shape.WantsGPU()
		})
	}
	lacks := func(given objects.KueueQuota) bool {
		borrows := cohortOf(q) != "" && (given.Borrowing == nil || !given.Borrowing.IsZero())
		return asks(given.Name) && given.Nominal.IsZero() && !borrows
	}
	for _, group := range q.Spec.ResourceGroups {
		if !slices.ContainsFunc(group.Covered, asks) {
			continue
		}
		var flavors []*objects.KueueFlavor
		var choices []workload.Flavor
		for _, given := range group.Flavors {
			flavor, known := g.Catalog.Get(objects.ResourceFlavor.Ref("", given.Name)).(*objects.KueueFlavor)
			if known && !slices.ContainsFunc(given.Resources, lacks) && (len(group.Flavors) == 1 || !selectsAgainst(g, flavor)) {
				flavors, choices = append(flavors, flavor), append(choices, choiceOf(flavor, given.Resources))
			}
		}
		switch {
		case len(group.Flavors) < 2:
		case g.Flavors != nil:
			g.Catalog.Warn("ClusterQueue/"+q.Name, "the flavors' quotas are added up in all but the first resource group that has several")
		default:
			g.Flavors = choices
			if i := slices.IndexFunc(flavors, func(f *objects.KueueFlavor) bool { return f.Name == g.Flavor }); i >= 0 {
				flavors = flavors[i : i+1]
			}
		}
		addFlavors(&g.NodeRules, flavors)
	}
}

func choiceOf(flavor *objects.KueueFlavor, quotas []objects.KueueQuota) workload.Flavor {
	choice := workload.Flavor{Name: flavor.Name, NodeLabels: flavor.Spec.NodeLabels, Quota: map[string]float64{}}
	for _, given := range quotas {
		choice.Quota[given.Name] = workload.Amount(fw.Dimension{Resource: given.Name}, given.Nominal)
	}
	return choice
}

// selectsAgainst reports whether a pod's own nodeSelector rules a flavor out.
func selectsAgainst(g *workload.Gang, flavor *objects.KueueFlavor) bool {
	return slices.ContainsFunc(g.Members, func(m workload.Member) bool {
		return m.Shape.Rules != nil && labels.Conflicts(m.Shape.Rules.Selector, flavor.Spec.NodeLabels)
	})
}

func addFlavors(rules *workload.NodeRules, flavors []*objects.KueueFlavor) {
	var terms []corev1.NodeSelectorTerm
	for i, flavor := range flavors {
		rules.Tolerations = append(rules.Tolerations, flavor.Spec.Tolerations...)
		var term corev1.NodeSelectorTerm
		for _, key := range slices.Sorted(maps.Keys(flavor.Spec.NodeLabels)) {
			term.MatchExpressions = append(term.MatchExpressions, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{flavor.Spec.NodeLabels[key]}})
		}
		if term.MatchExpressions == nil {
			continue
		}
		if terms = append(terms, term); len(flavors) > 1 {
			rules.Preferred = append(rules.Preferred, corev1.PreferredSchedulingTerm{Weight: int32(max(1, 100-i)), Preference: term})
		}
	}
	switch {
	case len(terms) == 0 || len(terms) < len(flavors):
	case rules.Required == nil:
		rules.Required = terms
	default:
		rules.Required = workload.Both(rules.Required, terms)
	}
}

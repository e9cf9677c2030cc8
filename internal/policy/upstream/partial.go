package upstream

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"
	"k8s.io/utils/ptr"

	fw "github.com/berth-scheduler/berth/framework"
)

// affinitySnapshot returns the existing pods that the pod's terms match, and
// those with a term in the index that matches the pod.
func (p *Policy) affinitySnapshot(pod *fw.Pod, termsOf func(*framework.PodInfo) []fwk.AffinityTerm, existing *termIndex) *partialSnapshot {
	found := p.podsMatching(pod, termsOf)
	// A pod that is long overdue to leave still repels others, but is no company for one that needs it.
	maps.DeleteFunc(found, func(other *fw.Pod, _ sets.Empty) bool { return other.State == fw.Stuck && !p.repels(pod, other) })
	for _, t := range existing.matching(pod) {
		maps.Copy(found, t.pods)
	}
	return p.snapshot.withOnly(found)
}

// podsMatching returns the placed pods that some terms of a pod match, and maybe more.
func (p *Policy) podsMatching(pod *fw.Pod, termsOf func(*framework.PodInfo) []fwk.AffinityTerm) sets.Set[*fw.Pod] {
	found := sets.New[*fw.Pod]()
	if !hasPodAffinity(pod.Object) {
		return found
	}
	for _, t := range termsOf(p.snapshot.podInfo(pod)) {
		namespaces := t.Namespaces
		if _, selects := t.NamespaceSelector.Requirements(); selects {
			namespaces = nil
		}
		p.labels.addMatches(found, t.Selector, namespaces)
	}
	return found
}

func requiredTerms(info *framework.PodInfo) []fwk.AffinityTerm {
	return slices.Concat(info.RequiredAffinityTerms, info.RequiredAntiAffinityTerms)
}

func constraintsOf(pod *corev1.Pod, action corev1.UnsatisfiableConstraintAction) []corev1.TopologySpreadConstraint {
	return slices.DeleteFunc(slices.Clone(pod.Spec.TopologySpreadConstraints), func(c corev1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable != action })
}

// spreadSnapshot returns the existing pods that the given constraints of the pod count.
func (p *Policy) spreadSnapshot(pod *fw.Pod, constraints []corev1.TopologySpreadConstraint) *partialSnapshot {
	found := sets.New[*fw.Pod]()
	for _, c := range constraints {
		// An empty selector counts nothing, and the plugin itself reports a bad one.
		if selector, err := metav1.LabelSelectorAsSelector(c.LabelSelector); err == nil && !selector.Empty() {
			p.labels.addMatches(found, selector, sets.New(pod.Namespace))
		}
	}
	return p.snapshot.withOnly(found)
}

// hardSpreadSnapshot is spreadSnapshot for the DoNotSchedule constraints, and also returns a node of each of their
// domains. Of many it takes enough to include one with no matching pod: that makes the global minimum 0, and more change nothing.
func (p *Policy) hardSpreadSnapshot(pod *fw.Pod) (s *partialSnapshot, all []*fw.Node) {
	constraints := constraintsOf(pod.Object, corev1.DoNotSchedule)
	s = p.spreadSnapshot(pod, constraints)
	enough := max(len(s.nodes)+1, maxCountedDomains+1)
	for i := range constraints {
		domains := p.domains.of(pod, constraints, i)
		domains = domains[:min(len(domains), enough)]
		for _, node := range domains {
			s.add(node)
		}
		all = append(all, domains...)
	}
	return s, all
}

// domainCache lists one node of each eligible domain of a spread constraint.
type domainCache struct {
	cluster fw.Cluster
	// compareTolerations is the feature gate for the operators Gt and Lt.
	compareTolerations bool
	epoch              uint64
	byKey              map[domainKey][]*fw.Node
}

type domainKey struct {
	rules, key, allKeys          string
	honorsAffinity, honorsTaints bool
}

const maxDomainLists = 256

func (d *domainCache) of(pod *fw.Pod, all []corev1.TopologySpreadConstraint, i int) []*fw.Node {
	key := domainKey{rules: pod.Shape.Rules.ID(), key: all[i].TopologyKey,
		honorsAffinity: ptr.Deref(all[i].NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor) == corev1.NodeInclusionPolicyHonor,
		honorsTaints:   ptr.Deref(all[i].NodeTaintsPolicy, "") == corev1.NodeInclusionPolicyHonor}
	for _, c := range all {
		key.allKeys += c.TopologyKey + " "
	}
	if d.byKey == nil || d.epoch != d.cluster.NodeEpoch() || len(d.byKey) > maxDomainLists {
		d.byKey, d.epoch = map[domainKey][]*fw.Node{}, d.cluster.NodeEpoch()
	}
	nodes, known := d.byKey[key]
	if known {
		return nodes
	}
	seen, required := sets.New[string](), nodeaffinity.GetRequiredNodeAffinity(pod.Object)
	for _, node := range d.cluster.Nodes() {
		if node.Object == nil || seen.Has(node.Object.Labels[key.key]) ||
			slices.ContainsFunc(all, func(c corev1.TopologySpreadConstraint) bool {
				return !metav1.HasLabel(node.Object.ObjectMeta, c.TopologyKey)
			}) {
			continue
		}
		allowed, _ := required.Match(node.Object)
		_, tainted := corehelpers.FindMatchingUntoleratedTaint(klog.Logger{}, node.Object.Spec.Taints, pod.Object.Spec.Tolerations, helper.DoNotScheduleTaintsFilterFunc(), d.compareTolerations)
		if (allowed || !key.honorsAffinity) && (!tainted || !key.honorsTaints) {
			seen.Insert(node.Object.Labels[key.key])
			nodes = append(nodes, node)
		}
	}
	d.byKey[key] = nodes
	return nodes
}

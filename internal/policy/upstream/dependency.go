package upstream

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	fw "github.com/berth-scheduler/berth/framework"
)

// DependsOnPods implements policyset.Dependency.
func (*Policy) DependsOnPods(pod *fw.Pod) bool {
	return pod.Object != nil && pod.Object.Spec.Affinity != nil && pod.Object.Spec.Affinity.PodAffinity != nil
}

// Needs implements policyset.Dependency. For each required affinity term it returns
// one matching pod of the same domain: the one that is least likely to be a victim.
func (p *Policy) Needs(pod *fw.Pod) (needed []*fw.Pod) {
	terms := p.snapshot.podInfo(pod).RequiredAffinityTerms
	if len(terms) == 0 {
		return nil
	}
	needed = make([]*fw.Pod, len(terms))
	for other := range p.podsMatching(pod, func(*framework.PodInfo) []fwk.AffinityTerm { return terms }) {
		if other == pod || !soon.counts(other) || other.State == fw.Stuck || !p.matchesAll(terms, other) {
			continue
		}
		for i, term := range terms {
			sameDomain := other.Node.Object.Labels[term.TopologyKey] == pod.Node.Object.Labels[term.TopologyKey]
			if sameDomain && (needed[i] == nil || saferFirst(other, needed[i]) < 0) {
				needed[i] = other
			}
		}
	}
	return slices.DeleteFunc(needed, func(other *fw.Pod) bool { return other == nil })
}

// matchesAll follows the plugin, which counts only pods that match every affinity term.
func (p *Policy) matchesAll(terms []fwk.AffinityTerm, pod *fw.Pod) bool {
	object, namespace := p.snapshot.podInfo(pod).Pod, labels.Set(p.cluster.NamespaceLabels(pod.Namespace))
	return !slices.ContainsFunc(terms, func(term fwk.AffinityTerm) bool { return !term.Matches(object, namespace) })
}

func saferFirst(a, b *fw.Pod) int {
	safe := func(pod *fw.Pod) bool {
		return pod.Gang == nil || pod.Daemon || !pod.Gang.Preemptible || pod.State == fw.Placed
	}
	return cmp.Or(fw.TrueFirst(a.State != fw.Promised, b.State != fw.Promised), fw.TrueFirst(safe(a), safe(b)),
		a.Created.Compare(b.Created), strings.Compare(a.Key(), b.Key()), cmp.Compare(a.UID, b.UID))
}

func (p *Policy) repels(pod, other *fw.Pod) bool {
	object, namespace := p.snapshot.podInfo(other).Pod, labels.Set(p.cluster.NamespaceLabels(other.Namespace))
	return slices.ContainsFunc(p.snapshot.podInfo(pod).RequiredAntiAffinityTerms, func(term fwk.AffinityTerm) bool { return term.Matches(object, namespace) })
}

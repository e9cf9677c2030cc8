package upstream

import (
	"iter"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/interpodaffinity"

	fw "github.com/berth-scheduler/berth/framework"
)

// TooMany implements policyset.Crowd: pods that all repel each other need a domain each.
func (e *examination) TooMany(pods []*fw.Pod, nodes iter.Seq[*fw.Node]) bool {
	p, first := e.soon.Policy, e.soon.model
	if !hasPodAffinity(first.Object) {
		return false
	}
	namespace := labels.Set(p.cluster.NamespaceLabels(first.Namespace))
	return slices.ContainsFunc(p.snapshot.podInfo(first).RequiredAntiAffinityTerms, func(term fwk.AffinityTerm) bool {
		values, domains := p.labelValues.of(term.TopologyKey), map[int32]bool{}
		for node := range nodes {
			if values[node.ID] == noValue {
				return false
			}
			if e.repelledFrom(node) {
				continue
			}
			if domains[values[node.ID]] = true; len(domains) == len(pods) {
				return false
			}
		}
		return !slices.ContainsFunc(pods, func(pod *fw.Pod) bool {
			return pod.Object == nil || !term.Matches(pod.Object, namespace) || !reflect.DeepEqual(pod.Object.Spec.Affinity, first.Object.Spec.Affinity)
		})
	})
}

// repelledFrom reports whether the pod's own anti-affinity keeps it off a node, which no arrival changes.
func (e *examination) repelledFrom(node *fw.Node) bool {
	status := e.soon.filter(node)
	return status != nil && status.Message() == interpodaffinity.ErrReasonAntiAffinityRulesNotMatch
}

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

// Repelled implements policyset.Repeller.
func (e *examination) Repelled() *fw.NodeSet {
	for _, f := range e.soon.filters {
		if f.plugin == e.soon.affinity && f.counts.repelled != nil && len(f.counts.repelled.Nodes) > 0 {
			return &f.counts.repelled.NodeSet
		}
		if f.exhausted != nil {
			return &f.exhausted.NodeSet
		}
	}
	return nil
}

// Fingerprint implements policyset.Fingerprinter, for a pod that only anti-affinity touches.
func (p *Policy) Fingerprint(pod *fw.Pod) (string, bool) {
	if plugins := p.pluginsFor(pod); len(plugins) != 1 || plugins[0] != p.affinity {
		return "", false
	}
	var terms []byte
	if hasPodAffinity(pod.Object) {
		a := pod.Object.Spec.Affinity
		if a.PodAffinity != nil {
			return "", false
		}
		terms, _ = a.PodAntiAffinity.Marshal()
	}
	return pod.Namespace + " " + labels.Set(pod.Labels).String() + " " + string(terms), true
}

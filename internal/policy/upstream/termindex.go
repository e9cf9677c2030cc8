package upstream

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	fw "github.com/berth-scheduler/berth/framework"
)

// termIndex holds some of the inter-pod terms of the pods on nodes, and finds
// those that match another pod. It is filled when it is first asked.
type termIndex struct {
	cluster fw.Cluster
	termsOf func(*framework.PodInfo) []fwk.AffinityTerm

	byPod map[*fw.Pod][]*term
	byKey map[string]*term
	// byLabel indexes each term under the labels of which a pod must have one to match it.
	byLabel map[label]sets.Set[*term]
	// keys are the pod labels that any term has read.
	keys []string
}

// term is shared by the pods that have it.
type term struct {
	fwk.AffinityTerm
	key  string
	pods sets.Set[*fw.Pod]
}

// requiredAntiAffinityTerms are the terms of an existing pod that can reject a pod with no terms of its own.
func requiredAntiAffinityTerms(info *framework.PodInfo) []fwk.AffinityTerm {
	return info.RequiredAntiAffinityTerms
}

// scoringTerms are the terms of an existing pod that add to the score of a pod with preferred terms.
func scoringTerms(info *framework.PodInfo) []fwk.AffinityTerm {
	return slices.Concat(info.RequiredAffinityTerms, preferredTerms(info))
}

func preferredTerms(info *framework.PodInfo) (terms []fwk.AffinityTerm) {
	for _, weighted := range slices.Concat(info.PreferredAffinityTerms, info.PreferredAntiAffinityTerms) {
		terms = append(terms, weighted.AffinityTerm)
	}
	return terms
}

func hasPodAffinity(pod *corev1.Pod) bool {
	return pod != nil && pod.Spec.Affinity != nil && (pod.Spec.Affinity.PodAffinity != nil || pod.Spec.Affinity.PodAntiAffinity != nil)
}

func (x *termIndex) podMoved(pod *fw.Pod) {
	if x.byPod == nil || !hasPodAffinity(pod.Object) {
		return
	}
	switch terms, indexed := x.byPod[pod]; {
	case pod.Node != nil && !indexed:
		x.add(pod)
	case pod.Node == nil && indexed:
		delete(x.byPod, pod)
		for _, t := range terms {
			x.release(t, pod)
		}
	}
}

func (x *termIndex) add(pod *fw.Pod) {
	info, _ := framework.NewPodInfo(pod.Object)
	x.byPod[pod] = nil
	for _, parsed := range x.termsOf(info) {
		key := fmt.Sprintf("%q %q %t %q %q %t", parsed.TopologyKey, parsed.Selector, parsed.Selector.Empty(), sets.List(parsed.Namespaces), parsed.NamespaceSelector, parsed.NamespaceSelector.Empty())
		t := x.byKey[key]
		if t == nil {
			t = &term{parsed, key, sets.New[*fw.Pod]()}
			x.byKey[key] = t
			requirements, _ := t.Selector.Requirements()
			for _, r := range requirements {
				if !slices.Contains(x.keys, r.Key()) {
					x.keys = append(x.keys, r.Key())
				}
			}
			for _, l := range indexLabels(t.Selector) {
				if x.byLabel[l] == nil {
					x.byLabel[l] = sets.New[*term]()
				}
				x.byLabel[l].Insert(t)
			}
		}
		t.pods.Insert(pod)
		x.byPod[pod] = append(x.byPod[pod], t)
	}
}

func (x *termIndex) release(t *term, pod *fw.Pod) {
	t.pods.Delete(pod)
	if t.pods.Len() > 0 {
		return
	}
	delete(x.byKey, t.key)
	for _, l := range indexLabels(t.Selector) {
		x.byLabel[l].Delete(t)
		if x.byLabel[l].Len() == 0 {
			delete(x.byLabel, l)
		}
	}
}

// matching returns the terms that match a pod.
func (x *termIndex) matching(pod *fw.Pod) (terms []*term) {
	if x.byPod == nil {
		x.byPod, x.byKey, x.byLabel = map[*fw.Pod][]*term{}, map[string]*term{}, map[label]sets.Set[*term]{}
		for placed := range placedPods(x.cluster) {
			x.podMoved(placed)
		}
	}
	if len(x.byLabel) == 0 {
		return nil
	}
	addUnder := func(l label) {
		for t := range x.byLabel[l] {
			if t.Selector.Matches(labels.Set(pod.Labels)) &&
				(t.Namespaces.Has(pod.Namespace) || t.NamespaceSelector.Matches(labels.Set(x.cluster.NamespaceLabels(pod.Namespace)))) {
				terms = append(terms, t)
			}
		}
	}
	for key, value := range pod.Labels {
		addUnder(label{key, value})
	}
	addUnder(label{})
	return terms
}

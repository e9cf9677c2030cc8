package upstream

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	fw "github.com/berth-scheduler/berth/framework"
)

// repelIndex holds the required anti-affinity terms of the pods on nodes, which
// bind even pods that have none. It tells quickly that a pod matches no term.
type repelIndex struct {
	byPod map[*fw.Pod][]*repelTerm
	byKey map[string]*repelTerm
	// byLabel files each term under a label that a pod must have to match it, or under the zero label.
	byLabel map[label]sets.Set[*repelTerm]
}

type label struct{ key, value string }

type repelTerm struct {
	fwk.AffinityTerm
	key    string
	labels []label
	pods   int
}

func (x *repelIndex) podMoved(pod *fw.Pod) {
	terms, filed := x.byPod[pod]
	affinity := pod.Object.Spec.Affinity
	switch {
	case affinity == nil || affinity.PodAntiAffinity == nil:
	case pod.Node != nil && !filed:
		x.add(pod, pod.Object)
	case pod.Node == nil && filed:
		delete(x.byPod, pod)
		for _, term := range terms {
			x.release(term)
		}
	}
}

func (x *repelIndex) add(pod *fw.Pod, object *corev1.Pod) {
	if x.byPod == nil {
		x.byPod, x.byKey, x.byLabel = map[*fw.Pod][]*repelTerm{}, map[string]*repelTerm{}, map[label]sets.Set[*repelTerm]{}
	}
	info, _ := framework.NewPodInfo(object)
	x.byPod[pod] = nil
	for _, parsed := range info.RequiredAntiAffinityTerms {
		requirements, selects := parsed.Selector.Requirements()
		if !selects {
			continue
		}
		key := fmt.Sprintf("%q %q %q %t", parsed.Selector, sets.List(parsed.Namespaces), parsed.NamespaceSelector, parsed.NamespaceSelector.Empty())
		term := x.byKey[key]
		if term == nil {
			term = &repelTerm{AffinityTerm: parsed, key: key, labels: oneOf(requirements)}
			x.byKey[key] = term
			for _, l := range term.labels {
				if x.byLabel[l] == nil {
					x.byLabel[l] = sets.New[*repelTerm]()
				}
				x.byLabel[l].Insert(term)
			}
		}
		term.pods++
		x.byPod[pod] = append(x.byPod[pod], term)
	}
}

func oneOf(requirements labels.Requirements) (some []label) {
	for _, r := range requirements {
		if r.Operator() == selection.In || r.Operator() == selection.Equals {
			for _, value := range r.ValuesUnsorted() {
				some = append(some, label{r.Key(), value})
			}
			return some
		}
	}
	return []label{{}}
}

func (x *repelIndex) release(term *repelTerm) {
	if term.pods--; term.pods > 0 {
		return
	}
	delete(x.byKey, term.key)
	for _, l := range term.labels {
		if x.byLabel[l].Delete(term).Len() == 0 {
			delete(x.byLabel, l)
		}
	}
}

func (x *repelIndex) matches(pod *fw.Pod, cluster fw.Cluster) bool {
	if len(x.byKey) == 0 {
		return false
	}
	matchesUnder := func(l label) bool {
		for term := range x.byLabel[l] {
			if term.Selector.Matches(labels.Set(pod.Labels)) &&
				(term.Namespaces.Has(pod.Namespace) || term.NamespaceSelector.Matches(labels.Set(cluster.NamespaceLabels(pod.Namespace)))) {
				return true
			}
		}
		return false
	}
	for key, value := range pod.Labels {
		if matchesUnder(label{key, value}) {
			return true
		}
	}
	return matchesUnder(label{})
}

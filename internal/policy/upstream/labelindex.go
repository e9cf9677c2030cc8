package upstream

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"

	fw "github.com/berth-scheduler/berth/framework"
)

// label is a pod's label. Every pod is taken to have the zero label.
type label struct{ key, value string }

// indexLabels returns labels of which a pod must have at least one to match the selector.
func indexLabels(selector labels.Selector) (candidates []label) {
	requirements, selects := selector.Requirements()
	if !selects {
		return nil
	}
	for _, r := range requirements {
		if r.Operator() == selection.In || r.Operator() == selection.Equals {
			for _, value := range r.ValuesUnsorted() {
				candidates = append(candidates, label{r.Key(), value})
			}
			return candidates
		}
	}
	return []label{{}}
}

// placedPods yields the pods that are on nodes.
func placedPods(cluster fw.Cluster) func(yield func(*fw.Pod) bool) {
	return func(yield func(*fw.Pod) bool) {
		for _, node := range cluster.Nodes() {
			for _, pod := range node.Pods {
				if !yield(pod) {
					return
				}
			}
		}
	}
}

// labelIndex finds the pods on nodes that a selector matches. It indexes a
// label key only after a selector has used it.
type labelIndex struct {
	cluster fw.Cluster
	keys    []string
	// byLabel holds pods by label, and then by namespace.
	byLabel map[label]map[string]sets.Set[*fw.Pod]
	// indexed has the labels that each pod had when it was indexed.
	indexed map[*fw.Pod]map[string]string
}

func (x *labelIndex) podMoved(pod *fw.Pod) {
	if x.keys == nil {
		return
	}
	old, indexed := x.indexed[pod]
	if indexed && (pod.Node == nil || !maps.Equal(old, pod.Labels)) {
		for _, key := range x.keys {
			x.remove(pod, label{key, old[key]})
		}
		delete(x.indexed, pod)
		indexed = false
	}
	if !indexed && pod.Node != nil {
		x.add(pod, x.keys...)
	}
}

func (x *labelIndex) add(pod *fw.Pod, keys ...string) {
	for _, key := range keys {
		value, has := pod.Labels[key]
		if !has && key != "" {
			continue
		}
		l := label{key, value}
		if x.byLabel[l] == nil {
			x.byLabel[l] = map[string]sets.Set[*fw.Pod]{}
		}
		if x.byLabel[l][pod.Namespace] == nil {
			x.byLabel[l][pod.Namespace] = sets.New[*fw.Pod]()
		}
		x.byLabel[l][pod.Namespace].Insert(pod)
		x.indexed[pod] = pod.Labels
	}
}

func (x *labelIndex) remove(pod *fw.Pod, l label) {
	pods := x.byLabel[l][pod.Namespace]
	pods.Delete(pod)
	if pods.Len() == 0 {
		delete(x.byLabel[l], pod.Namespace)
		if len(x.byLabel[l]) == 0 {
			delete(x.byLabel, l)
		}
	}
}

// addMatches adds the pods that a selector matches in the namespaces, or in all if that is nil.
func (x *labelIndex) addMatches(found sets.Set[*fw.Pod], selector labels.Selector, namespaces sets.Set[string]) {
	add := func(pods sets.Set[*fw.Pod]) {
		for pod := range pods {
			if selector.Matches(labels.Set(pod.Labels)) {
				found.Insert(pod)
			}
		}
	}
	for _, l := range indexLabels(selector) {
		x.indexKey(l.key)
		for namespace := range namespaces {
			add(x.byLabel[l][namespace])
		}
		if namespaces == nil {
			for _, pods := range x.byLabel[l] {
				add(pods)
			}
		}
	}
}

func (x *labelIndex) indexKey(key string) {
	if slices.Contains(x.keys, key) {
		return
	}
	if x.keys == nil {
		x.byLabel, x.indexed = map[label]map[string]sets.Set[*fw.Pod]{}, map[*fw.Pod]map[string]string{}
	}
	x.keys = append(x.keys, key)
	for pod := range placedPods(x.cluster) {
		x.add(pod, key)
	}
}

package upstream

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"

	fw "github.com/berth-scheduler/berth/framework"
)

// label is one of a pod's. Every pod has the zero label.
type label struct{ key, value string }

// oneOf returns some labels of which a pod must have one to match.
func oneOf(selector labels.Selector) (some []label) {
	requirements, selects := selector.Requirements()
	if !selects {
		return nil
	}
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

// placedPods yields those on nodes.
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

// labelIndex finds the pods on nodes that a selector matches. It files them
// under a key only once a selector has used that key.
type labelIndex struct {
	cluster fw.Cluster
	keys    []string
	// byLabel is by namespace below that.
	byLabel map[label]map[string]sets.Set[*fw.Pod]
	// filed has the labels that each pod had then.
	filed map[*fw.Pod]map[string]string
}

func (x *labelIndex) podMoved(pod *fw.Pod) {
	if x.keys == nil {
		return
	}
	old, filed := x.filed[pod]
	if filed && (pod.Node == nil || !maps.Equal(old, pod.Labels)) {
		for _, key := range x.keys {
			x.drop(pod, label{key, old[key]})
		}
		delete(x.filed, pod)
		filed = false
	}
	if !filed && pod.Node != nil {
		x.file(pod, x.keys...)
	}
}

func (x *labelIndex) file(pod *fw.Pod, keys ...string) {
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
		x.filed[pod] = pod.Labels
	}
}

func (x *labelIndex) drop(pod *fw.Pod, l label) {
	if x.byLabel[l][pod.Namespace].Delete(pod).Len() == 0 {
		if delete(x.byLabel[l], pod.Namespace); len(x.byLabel[l]) == 0 {
			delete(x.byLabel, l)
		}
	}
}

// addMatches adds the pods that a selector matches in some namespaces, or with nil in all.
func (x *labelIndex) addMatches(found sets.Set[*fw.Pod], selector labels.Selector, namespaces sets.Set[string]) {
	add := func(pods sets.Set[*fw.Pod]) {
		for pod := range pods {
			if selector.Matches(labels.Set(pod.Labels)) {
				found.Insert(pod)
			}
		}
	}
	for _, l := range oneOf(selector) {
		x.cover(l.key)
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

func (x *labelIndex) cover(key string) {
	if slices.Contains(x.keys, key) {
		return
	}
	if x.keys == nil {
		x.byLabel, x.filed = map[label]map[string]sets.Set[*fw.Pod]{}, map[*fw.Pod]map[string]string{}
	}
	x.keys = append(x.keys, key)
	for pod := range placedPods(x.cluster) {
		x.file(pod, key)
	}
}

package check

import (
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// label is a key with its value. As a node's label, it names a topology domain.
type label struct{ key, value string }

// domainOf returns false if the node is gone or lacks the label.
func (a *audit) domainOf(node, key string) (label, bool) {
	if a.nodes[node] == nil {
		return label{}, false
	}
	value, has := a.nodes[node].Labels[key]
	return label{key, value}, has
}

// labelIndex finds pods by a selector without a look at each. It has those that are, or will be, on a node.
type labelIndex struct {
	pods    []*pod
	byLabel map[label][]*pod
}

func (a *audit) podIndex() *labelIndex {
	if a.labels != nil {
		return a.labels
	}
	a.labels = &labelIndex{byLabel: map[label][]*pod{}}
	for _, p := range a.pods {
		if p.before.node == "" && p.after.node == "" {
			continue
		}
		a.labels.pods = append(a.labels.pods, p)
		for key, value := range p.Labels {
			a.labels.byLabel[label{key, value}] = append(a.labels.byLabel[label{key, value}], p)
		}
	}
	return a.labels
}

// selected returns the pods, of any namespace, that match.
func (index *labelIndex) selected(selector labels.Selector) (pods []*pod) {
	requirements, selectable := selector.Requirements()
	if !selectable {
		return nil
	}
	shortest, fewest := [][]*pod{index.pods}, len(index.pods)
	for _, r := range requirements {
		if r.Operator() != selection.Equals && r.Operator() != selection.In {
			continue
		}
		var lists [][]*pod
		total := 0
		for value := range r.Values() {
			lists = append(lists, index.byLabel[label{r.Key(), value}])
			total += len(index.byLabel[label{r.Key(), value}])
		}
		if total < fewest {
			shortest, fewest = lists, total
		}
	}
	for _, list := range shortest {
		for _, p := range list {
			if selector.Matches(labels.Set(p.Labels)) {
				pods = append(pods, p)
			}
		}
	}
	return pods
}

package budget

import (
	"maps"
	"reflect"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
)

// index finds the budgets that select a pod, without trying each of its namespace.
type index struct {
	byName map[types.NamespacedName]*budget
	// byLabel has each budget under one label that its pods must have, or under none.
	byLabel map[label][]*budget
	// known remembers the answers, until a selector changes.
	known map[*fw.Pod]answer
	// version changes with the selectors.
	version int
}

type label struct{ namespace, key, value string }

type selector struct {
	labels.Selector
	under label
}

type answer struct {
	labels  map[string]string
	budgets []*budget
}

func newIndex() index {
	return index{byName: map[types.NamespacedName]*budget{}, byLabel: map[label][]*budget{}, known: map[*fw.Pod]answer{}}
}

func selectorOf(pdb *policyv1.PodDisruptionBudget) selector {
	s := selector{under: label{namespace: pdb.Namespace}}
	var err error
	if s.Selector, err = metav1.LabelSelectorAsSelector(pdb.Spec.Selector); err != nil || pdb.Spec.Selector == nil {
		s.Selector = labels.Nothing()
	} else if required := pdb.Spec.Selector.MatchLabels; len(required) > 0 {
		key := slices.Min(slices.Collect(maps.Keys(required)))
		s.under.key, s.under.value = key, required[key]
	}
	return s
}

// set returns the budget of that name, which keeps its count of evictions if it existed.
func (x *index) set(pdb *policyv1.PodDisruptionBudget) *budget {
	name, s := types.NamespacedName{Namespace: pdb.Namespace, Name: pdb.Name}, selectorOf(pdb)
	b := x.byName[name]
	if b != nil && b.String() == s.String() && b.Empty() == s.Empty() {
		return b
	}
	x.remove(pdb)
	if b == nil {
		b = &budget{}
	}
	b.selector = s
	x.byName[name], x.byLabel[s.under] = b, append(x.byLabel[s.under], b)
	return b
}

func (x *index) remove(pdb *policyv1.PodDisruptionBudget) {
	clear(x.known)
	x.version++
	name := types.NamespacedName{Namespace: pdb.Namespace, Name: pdb.Name}
	b := x.byName[name]
	if b == nil {
		return
	}
	delete(x.byName, name)
	x.byLabel[b.under] = slices.DeleteFunc(x.byLabel[b.under], func(other *budget) bool { return other == b })
	if len(x.byLabel[b.under]) == 0 {
		delete(x.byLabel, b.under)
	}
}

func (x *index) selecting(pod *fw.Pod) (budgets []*budget) {
	if len(x.byName) == 0 {
		return nil
	}
	// An update gives a pod new labels, and never changes the old ones.
	if known, ok := x.known[pod]; ok && reflect.ValueOf(known.labels).UnsafePointer() == reflect.ValueOf(pod.Labels).UnsafePointer() {
		return known.budgets
	}
	try := func(under label) {
		for _, b := range x.byLabel[under] {
			if b.Matches(labels.Set(pod.Labels)) {
				budgets = append(budgets, b)
			}
		}
	}
	try(label{namespace: pod.Namespace})
	for key, value := range pod.Labels {
		try(label{pod.Namespace, key, value})
	}
	x.known[pod] = answer{pod.Labels, budgets}
	return budgets
}

func (x *index) forget(pod *fw.Pod) {
	if len(x.known) > 0 {
		delete(x.known, pod)
	}
}

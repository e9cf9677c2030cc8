package workload

import (
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// Queues returns the Queue object that has a name, of whichever group. Its Kind is nil if there is none.
type Queues func(name string) objects.Object

// QueuePriority is that of a queue that states none.
const QueuePriority = 100

// OpenQueue returns a queue with no limits, and no quota of GPUs.
func OpenQueue(name string) fw.QueueSpec {
	open := fw.Terms{Quota: fw.Unlimited, Limit: fw.Unlimited, Weight: 1, QuotaOmitted: true}
	return fw.QueueSpec{Name: name, Priority: QueuePriority, Terms: map[fw.Dimension]fw.Terms{
		{Resource: fw.GPU}: {Limit: fw.Unlimited, Weight: 1}, {Resource: fw.CPU}: open, {Resource: fw.Memory}: open,
	}}
}

// Amount converts a quantity to a dimension's own count.
func Amount(d fw.Dimension, quantity resource.Quantity) float64 {
	if d.Resource == fw.GPU {
		return math.Round(min(max(0, quantity.AsApproximateFloat64()), 1e12) * d.Unit())
	}
	return float64(objects.Amount(corev1.ResourceName(d.Resource), quantity))
}

// Flavor is a kind of node in which a queue has a quota of its own.
type Flavor struct {
	Name       string
	NodeLabels map[string]string
	// Quota is by resource, in the count of its dimension.
	Quota map[string]float64
}

// NodeRules are what a queue adds to those of its pods.
type NodeRules struct {
	// Selector is the nodeSelector of a Queue and of those above it, or nil.
	Selector labels.Selector
	// Required has the kinds of node that will do. It is nil if any will.
	Required    []corev1.NodeSelectorTerm
	Preferred   []corev1.PreferredSchedulingTerm
	Tolerations []corev1.Toleration
}

// Key is equal for equal rules, and empty for none.
func (r *NodeRules) Key() string {
	key := ""
	if r.Selector != nil {
		key = " in " + r.Selector.String()
	}
	for _, term := range r.Required {
		key += term.String()
	}
	for _, term := range r.Preferred {
		key += term.String()
	}
	for _, toleration := range r.Tolerations {
		key += fmt.Sprint(toleration.Key, toleration.Operator, toleration.Value, toleration.Effect, ";")
	}
	return key
}

// AddTo returns a pod's own rules, which may be nil, together with these. The caller is to set the Key.
func (r *NodeRules) AddTo(own *fw.NodeRules) *fw.NodeRules {
	var all fw.NodeRules
	if own != nil {
		all = *own
	}
	all.Queue = r.Selector
	all.Tolerations, all.Affinity = slices.Concat(all.Tolerations, r.Tolerations), all.Affinity.DeepCopy()
	if all.Affinity == nil {
		all.Affinity = &corev1.NodeAffinity{}
	}
	affinity := all.Affinity
	affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution, r.Preferred...)
	if required := &affinity.RequiredDuringSchedulingIgnoredDuringExecution; r.Required != nil && *required == nil {
		*required = &corev1.NodeSelector{NodeSelectorTerms: r.Required}
	} else if r.Required != nil {
		(*required).NodeSelectorTerms = Both((*required).NodeSelectorTerms, r.Required)
	}
	return &all
}

// Both returns the terms that match the nodes which some term of each list matches.
func Both(first, second []corev1.NodeSelectorTerm) (both []corev1.NodeSelectorTerm) {
	for _, a := range first {
		for _, b := range second {
			if len(a.MatchExpressions)+len(a.MatchFields) > 0 {
				both = append(both, corev1.NodeSelectorTerm{MatchExpressions: slices.Concat(a.MatchExpressions, b.MatchExpressions), MatchFields: a.MatchFields})
			}
		}
	}
	return both
}

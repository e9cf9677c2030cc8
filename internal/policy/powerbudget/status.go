package powerbudget

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/cluster/power"
	"github.com/berth-scheduler/berth/internal/humanize"
)

// maxListed keeps a status small.
const maxListed = 20

// tolerance is by how much GPUs may be measured above the model before it counts as too low.
const tolerance = 1.05

// Usage is a PowerBudget as it stands. Its conditions have no times.
type Usage struct {
	Name  string  `json:"name"`
	Per   string  `json:"per,omitempty"`
	Watts float64 `json:"watts"`

	v1alpha1.PowerBudgetStatus `json:",inline"`

	// All has every group, of which the status lists the first.
	All []v1alpha1.PowerGroup `json:"-"`
}

// Usages returns the budgets as of the last cycle, by name. measured has the watts of each node's GPUs, by its name, where those are known.
func (p *Policy) Usages(measured map[string]float64) (all []Usage) {
	m := p.meter.update()
	for _, b := range p.budgets() {
		u := Usage{Name: b.name, Per: b.spec.Per, Watts: b.spec.Watts}
		switch {
		case b.problem != "":
			u.PowerBudgetStatus = InvalidStatus(b.problem)
		case b.groups == nil:
			continue // No cycle has seen it yet.
		default:
			m.describe(&u, b, measured)
		}
		all = append(all, u)
	}
	return all
}

// InvalidStatus is that of a budget that is ignored.
func InvalidStatus(problem string) v1alpha1.PowerBudgetStatus {
	return v1alpha1.PowerBudgetStatus{Conditions: []metav1.Condition{
		{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: "Invalid", Message: problem},
	}}
}

func (m *meter) describe(u *Usage, b *budget, measured map[string]float64) {
	for _, g := range b.groups {
		u.Nodes += len(g.nodes)
		u.All = append(u.All, m.describeGroup(g, measured))
	}
	slices.SortFunc(u.All, func(x, y v1alpha1.PowerGroup) int {
		return cmp.Or(cmp.Compare(y.ModelledWatts, x.ModelledWatts), strings.Compare(x.Name, y.Name))
	})
	u.Groups = u.All[:min(len(u.All), maxListed)]
	holds := metav1.Condition{Type: v1alpha1.ConditionHolds, Status: metav1.ConditionTrue, Reason: "WithinBudget"}
	if passed := b.passed(); len(passed) > 0 {
		holds.Status, holds.Reason = metav1.ConditionFalse, "OverBudget"
		holds.Message = fmt.Sprintf("%d of %s past the budget", len(passed), humanize.Count(len(b.groups), "group"))
	}
	u.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: "Valid"}, holds, judgeModel(u.All)}
}

func (m *meter) describeGroup(g *group, measured map[string]float64) v1alpha1.PowerGroup {
	described := v1alpha1.PowerGroup{Name: g.name, Nodes: len(g.nodes), ModelledWatts: math.Round(g.draws[soon].watts())}
	var real, modelled float64
	known := false
	for _, node := range g.nodes {
		if watts, has := measured[node.Name]; has {
			n, load := &m.nodes[node.ID], power.LoadIn(node, &node.Now)
			real, modelled, known = real+watts, modelled+n.drawAt(load).watts()-n.model.Host(load.Millicores), true
		}
	}
	if known {
		described.MeasuredGPUWatts, described.ModelledGPUWatts = new(math.Round(real)), new(math.Round(modelled))
	}
	return described
}

func judgeModel(groups []v1alpha1.PowerGroup) metav1.Condition {
	condition := metav1.Condition{Type: v1alpha1.ConditionModelTooLow, Status: metav1.ConditionUnknown, Reason: "NotMeasured"}
	var low []string
	for _, g := range groups {
		if g.MeasuredGPUWatts == nil {
			continue
		}
		condition.Status, condition.Reason = metav1.ConditionFalse, "MeasuredWithinModel"
		if *g.MeasuredGPUWatts > tolerance**g.ModelledGPUWatts {
			low = append(low, cmp.Or(g.Name, "the selected nodes"))
		}
	}
	if len(low) > 0 {
		slices.Sort(low)
		condition.Status, condition.Reason = metav1.ConditionTrue, "MeasuredAboveModel"
		condition.Message = "the GPUs of " + humanize.Some(low, 5) + " draw more than modelled; set the annotation " + v1alpha1.AnnotationGPUWatts + " on their nodes"
	}
	return condition
}

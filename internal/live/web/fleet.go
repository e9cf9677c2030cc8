package web

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/humanize"
	"github.com/berth-scheduler/berth/internal/policy/maintenance"
	"github.com/berth-scheduler/berth/internal/policy/powerbudget"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// fleetRow is a window, a group of a budget, a closed queue, or a queue's idle GPUs.
type fleetRow struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	Text string `json:"text"`
}

// addFleet follows addConcerns.
func (st *state) addFleet(s *scheduler.Scheduler, measured map[string]float64) {
	var concerns []concern
	for _, w := range s.Maintenance.Windows() {
		st.Fleet = append(st.Fleet, fleetRow{"Maintenance", w.Name, describeWindow(w)})
		if w.Phase == v1alpha1.MaintenanceInvalid || w.Phase == v1alpha1.MaintenanceActive && w.PodsInTheWay > 0 {
			concerns = append(concerns, concern{"Maintenance " + w.Name + ": " + describeWindow(w), "fleet", w.Name})
		}
	}
	for _, q := range s.Cluster.Queues() {
		if q.State != fw.QueueIsOpen {
			st.Fleet = append(st.Fleet, fleetRow{"Queue", q.Name, q.State.String()})
		}
	}
	idle := s.Idle.GPUs(st.At)
	for _, q := range slices.SortedFunc(maps.Keys(idle), func(a, b *fw.Queue) int { return cmp.Or(cmp.Compare(idle[b], idle[a]), a.Index-b.Index) }) {
		st.Fleet = append(st.Fleet, fleetRow{"Idle GPUs", q.Name, gpuCount(idle[q]) + " held and idle"})
	}
	for _, u := range s.PowerBudgets.Usages(measured) {
		st.addBudget(u)
		for _, c := range u.Conditions {
			if (c.Status == metav1.ConditionTrue) == (c.Type == v1alpha1.ConditionModelTooLow) && c.Status != metav1.ConditionUnknown {
				concerns = append(concerns, concern{"Power budget " + u.Name + ": " + c.Message, "fleet", u.Name})
			}
		}
	}
	st.Concerns = append(st.Concerns, first(concerns)...)
}

func describeWindow(w maintenance.Window) string {
	if w.Phase == v1alpha1.MaintenanceInvalid {
		return "it is ignored: " + meta.FindStatusCondition(w.Conditions, v1alpha1.ConditionReady).Message
	}
	text := fmt.Sprintf("%s, on %s from %s", w.Phase, humanize.Count(w.Nodes, "node"), w.Start.Format(time.RFC3339))
	if !w.End.IsZero() {
		text += " to " + w.End.Format(time.RFC3339)
	}
	var names []string
	for _, o := range w.InTheWay {
		names = append(names, o.Object+" ("+o.Reason+")")
	}
	if names != nil {
		text += fmt.Sprintf("; %s in the way: %s", humanize.Count(w.PodsInTheWay, "pod"), humanize.Some(names, 3))
	}
	return text
}

func (st *state) addBudget(u powerbudget.Usage) {
	if len(u.All) == 0 {
		st.Fleet = append(st.Fleet, fleetRow{"PowerBudget", u.Name, "It bounds no node."})
	}
	for _, g := range u.All {
		row := fleetRow{"PowerBudget", u.Name, fmt.Sprintf("%.0f of %.0f W on %s", g.ModelledWatts, u.Watts, humanize.Count(g.Nodes, "node"))}
		if g.Name != "" {
			row.Name += " " + g.Name
		}
		if g.MeasuredGPUWatts != nil {
			row.Text += fmt.Sprintf("; their GPUs are measured at %.0f W and modelled at %.0f W", *g.MeasuredGPUWatts, *g.ModelledGPUWatts)
		}
		st.Fleet = append(st.Fleet, row)
	}
}
